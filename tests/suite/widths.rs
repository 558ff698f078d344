//! What fields, kernels and stencils know of their cells' widths.

use halocline::stencil::{Scheme, ShallowWater, Stencil};
use halocline::{
    Axis, Boundary, CellKernel, Diffusion, Grid, Method, Precision, Preconditioner, Sides, Solver,
};

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::first_or_all;
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS};

#[test]
fn the_end_faces_count_half_in_an_integral() {
    let even = Grid::new(&GPUS, [3, 2]).unwrap().spacing([2.0, 0.5]);
    let uneven = even.clone().widths(Axis::X, [1.0, 2.0, 5.0]).unwrap();
    for (grid, length) in [(even, 6.0), (uneven, 8.0)] {
        // The trapezoidal rule is exact for 1 + x.
        let faces = grid.faces(Axis::X).unwrap();
        let row: Vec<_> = grid.edges(Axis::X).iter().map(|x| 1.0 + x).collect();
        let (field, mean) = (faces.upload(&row.repeat(2)).unwrap(), 1.0 + length / 2.0);
        let got = [field.mean().unwrap(), field.integral().unwrap()];
        assert_close(&got, &[mean, mean * length], 1e-13);
    }
}

#[test]
fn fields_and_solvers_belong_to_the_widths_that_they_were_made_with() {
    let even = Grid::new(&GPUS, [3, 2]).unwrap();
    let with = |widths: [f64; 3]| even.clone().widths(Axis::X, widths).unwrap();
    let operator_on = |grid: &Grid| Diffusion::new(grid).shift(1.0).build().unwrap();
    let (uneven, early) = (with([0.5, 1.0, 1.5]), even.zeros().unwrap());
    let (operator, mut product) = (operator_on(&uneven), uneven.zeros().unwrap());
    assert_invalid(operator.apply(&early, &mut product), "another grid");
    assert_invalid(with([2.0; 3]).zeros().unwrap().copy_from(&early), "another grid");
    operator.apply(&with([0.5, 1.0, 1.5]).zeros().unwrap(), &mut product).unwrap();
    even.clone().spacing([2.0, 3.0]).zeros().unwrap().copy_from(&early).unwrap();

    let cg = options(Method::Cg, Preconditioner::None);
    for [first, second] in [[&uneven, &even], [&even, &uneven]] {
        let mut solver = Solver::new(&operator_on(first), &cg).unwrap();
        assert_invalid(solver.set_operator(&operator_on(second)), "another grid");
    }
    let mut solver = Solver::new(&operator, &cg).unwrap();
    assert_invalid(solver.set_operator(&operator_on(&uneven.spacing([1.0, 2.0]))), "its widths");
}

#[test]
fn kernels_and_stencils_know_the_widths() {
    let (dy, sides) = ([0.5, 1.0, 4.0, 0.25], Sides::all(Boundary::Neumann));
    for precision in first_or_all(1, [Precision::Emulated, Precision::Double, Precision::Single]) {
        let grid =
            Grid::new(&TWO_GPUS, [2, 4]).unwrap().precision(precision).widths(Axis::Y, dy).unwrap();
        let grid = grid.spacing([3.0, 7.0]).subdomains([1, 2]).unwrap();
        assert_eq!(grid.parts()[1].bounds[..2], [[0.0, 6.0], [1.5, 5.75]]);
        let wgsl = "fn update() -> Outputs { return Outputs(position.y, spacing.y, spacing_at(0, 1).y * spacing.x); }";
        let kernel = CellKernel::new(wgsl).output("centre").output("width").output("next");
        let faces = grid.faces(Axis::Y).unwrap();
        for (grid, expected) in [
            (&grid, [&[0.25, 1.0, 3.5, 5.625][..], &dy, &[3.0, 12.0, 0.75, 0.75]]),
            (
                &faces,
                [
                    &[0.0, 0.5, 1.5, 5.5, 5.75],
                    &[0.5, 0.75, 2.5, 2.125, 0.25],
                    &[2.25, 7.5, 6.375, 0.75, 0.75],
                ],
            ),
        ] {
            let mut outputs = [(); 3].map(|()| grid.zeros().unwrap());
            kernel.build(grid).unwrap().run(&[], &mut outputs.each_mut()).unwrap();
            let columns = outputs
                .map(|field| field.download().unwrap().into_iter().step_by(2).collect::<Vec<_>>());
            assert_eq!(columns, expected);
            assert_eq!(grid.centres(Axis::Y), expected[0]);
        }

        let depth = CellKernel::new(
            "fn update() -> Real { return u(0, 1) * spacing_at(0, 1).y + spacing_at(0, 2).y; }",
        );
        let whole = grid.clone().subdomains([2, 1]).unwrap();
        let (surface, u) = (whole.surface().unwrap(), whole.upload(&[2.0; 8]).unwrap());
        let mut sums = surface.zeros().unwrap();
        depth
            .input_on("u", &whole, sides)
            .build(&surface)
            .unwrap()
            .run(&[&u], &mut [&mut sums])
            .unwrap();
        assert_eq!(sums.download().unwrap(), [6.0; 2]);

        let stencil =
            Stencil::new("fn update() -> State { return position.y + spacing_at(0, -1).y; }")
                .variable("q", sides);
        let mut simulator = stencil.build(&grid).unwrap();
        simulator.step(1.0).unwrap();
        assert_eq!(
            simulator.download("q").unwrap(),
            [0.75, 0.75, 1.5, 1.5, 4.5, 4.5, 9.625, 9.625]
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        simulator
            .save_checkpoint(file.path())
            .and_then(|()| simulator.load_checkpoint(file.path()))
            .unwrap();
        let mut swapped =
            stencil.build(&grid.clone().widths(Axis::Y, [1.0, 0.5, 4.0, 0.25]).unwrap()).unwrap();
        assert_invalid(swapped.load_checkpoint(file.path()), "other widths");
        assert_invalid(
            ShallowWater::new(Scheme::Hll).stencil().unwrap().build(&grid),
            "cells of one size",
        );
        assert_invalid(Diffusion::new(&faces).build(), "widths vary");
    }
}
