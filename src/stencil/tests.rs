//! The stencil kernels against each other, and what their WGSL hides.

use super::kernels::Kernels;
use super::tuning::StencilTrial;
use super::*;
use crate::gpu::testing::{assert_calls_are_hidden, test_gpus};
use crate::needs::needs;
use crate::tune::{Trial, fitting};
use crate::{Boundary, Gpus, Grid, Precision, Sides};

#[test]
fn every_tiling_gives_the_default_s_bits() {
    let wgsl = "fn update() -> State { return at(-1, 1) * at(1, 0) + Real(cell.x + 3 * cell.y); }";
    let stencil = Stencil::new(wgsl).variable("u", Sides::all(Boundary::Periodic));
    let grid = Grid::new(test_gpus(), [277, 75])
        .unwrap()
        .subdomains([1, 2])
        .unwrap()
        .precision(Precision::Single);
    let kernels = Kernels::new(stencil, &grid.cut_for(8, [1, 1, 0]).unwrap()).unwrap();
    let fill = |[x, y, _]: [usize; 3], row: &mut [f64]| {
        (x..).zip(row).for_each(|(x, value)| *value = ((x * y) as f64).sin());
    };
    kernels.states[0].write_plane_rows(0, fill).unwrap();
    let mut trial = StencilTrial::new(&kernels, 0);
    let candidates = fitting(test_gpus(), trial.candidates());
    assert!(candidates.len() > 8);
    assert!(candidates.iter().all(|&tiling| trial.verify(tiling).unwrap()));

    kernels.states[0].write_plane_rows(0, |_, row| row.fill(1.0)).unwrap();
    assert!(!trial.verify(candidates[1]).unwrap(), "other values must not pass");
}

#[test]
fn a_user_can_shadow_no_built_in_that_the_kernels_call() {
    needs!(F64);
    let gpus = Gpus::best().unwrap();
    for precision in [Precision::Single, Precision::Double] {
        let stencil = Stencil::new("fn update() -> State { return start(); }").substeps(2);
        let grid = Grid::new(&gpus, [8, 8]).unwrap().precision(precision);
        stencil.variable("u", Sides::all(Boundary::Neumann)).build(&grid).unwrap();
    }
    let shaders = gpus.first().compiled_shaders();
    let sources: Vec<_> = shaders
        .iter()
        .filter(|shader| shader.name() == "stencil/interface")
        .map(|shader| shader.source())
        .collect();
    assert_eq!(sources.len(), 6);
    assert_calls_are_hidden(
        &sources,
        &[
            super::source::SHOWN,
            crate::kernel::ARITHMETIC,
            &["Real", "update", "at", "u", "named", "spacing_at"],
        ]
        .concat(),
    );
}
