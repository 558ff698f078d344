//! Asks devices for the solvers' kernels, so that tests can look at their WGSL.

use super::driver::Workspace;
use super::estimate::SmoothedBound;
use super::multigrid::{Marching, Multigrid, Settings};
use super::precondition::SingleSystem;
use super::system::System;
use super::tuning::Family;
use super::tuning::candidates::usable;
use super::*;
use crate::{Axis, Effort, Gpus, Grid, Precision, Sides, Tuner};

pub(super) const PRECONDITIONERS: [Preconditioner; 3] =
    [Preconditioner::None, Preconditioner::Diagonal, Preconditioner::Block];

/// Every method and preconditioner on every form of operator, and every candidate on the first form.
pub(crate) fn ask_for_diffusion_kernels(gpus: &Gpus, precision: Precision) {
    let forms = [
        (&[300, 200][..], Condition::Dirichlet(1.0), false),
        (&[300, 200], Condition::Periodic, true),
        (&[40, 32, 20], Condition::Neumann(1.0), false),
        (&[40, 32, 20], Condition::Periodic, true),
    ];
    let operators = forms.map(|(extent, side, has_shift_field)| {
        let grid = Grid::with_extent(gpus, extent).unwrap().precision(precision);
        let grid = grid.cuts_on(&[1, 4, 1][..extent.len()]).unwrap();
        let k: Vec<_> = (0..grid.cells()).map(|cell| (cell % 7) as f64).collect();
        let shift = if has_shift_field { Coefficient::from(&k) } else { 0.0.into() };
        Diffusion::new(&grid).conductivity(&k).shift(shift).sides(Sides::all(side)).build().unwrap()
    });
    let line = Grid::new(gpus, [9]).unwrap().precision(precision);
    Diffusion::new(&line).face_conductivity([&[1.0; 10]]).build().unwrap();
    Diffusion::new(operators[2].grid())
        .resistivity(1.0)
        .conductivity_along(Axis::Y, 2.0)
        .build()
        .unwrap();
    Diffusion::new(&line).resistivity(1.0).face_mean(FaceMean::Arithmetic).build().unwrap();

    gpus.first().with_empty_kernels(|| {
        for (form, operator) in operators.iter().enumerate() {
            let (input, mut output) =
                (operator.grid().noise().unwrap(), operator.grid().zeros().unwrap());
            operator.apply(&input, &mut output).unwrap();
            operator.fluxes(&input, Axis::Y).unwrap();
            output.sum().unwrap();
            let system = System::new(operator, Preconditioner::None, None).unwrap();
            SmoothedBound::new(&system).unwrap();
            let shape = usable(&system, Family::Multigrid)[0].marching(&system);
            let multigrid =
                Multigrid::new(&system, Settings::new(&system, Cycle::Algebraic, shape));
            multigrid.unwrap().ask_for_algebraic_kernels(operator);
            ask_for_tiles(&system, shape);
            for (method, family) in [
                (Method::Jacobi, Family::Jacobi),
                (Method::Cg, Family::Cg),
                (Method::Chebyshev, Family::Chebyshev),
                (Method::Ppcg, Family::Chebyshev),
                (Method::Multigrid, Family::Multigrid),
            ] {
                for preconditioner in PRECONDITIONERS {
                    let is_thorough =
                        method == Method::Multigrid || form == 0 && method != Method::Ppcg;
                    let options = SolverOptions::new(method)
                        .preconditioner(preconditioner)
                        .cycle(Cycle::Geometric);
                    ask_for_solver(operator, &options, family, is_thorough);
                }
            }
        }
    });
}

/// Widths, Robin sides, held cells and a velocity: all at once, and a flow or a closed box by itself.
pub(crate) fn ask_for_general_kernels(gpus: &Gpus, precision: Precision) {
    let plain = Grid::new(gpus, [40, 30]).unwrap().precision(precision);
    let uneven = Grid::new(gpus, [40, 5, 3]).unwrap().precision(precision);
    let uneven = uneven.widths(Axis::Z, [1.0, 2.0, 3.0]).unwrap();
    let mask: Vec<_> = (0..uneven.cells()).map(|cell| cell == 7).collect();
    let k: Vec<_> = (0..uneven.cells()).map(|cell| (cell % 7) as f64).collect();
    let cooled = Sides::all(Condition::Robin { transfer: 1.0, ambient: 1.0 });
    let held = Diffusion::new(&uneven).conductivity(&k).sides(cooled).held(&mask, 1.0);
    let walled = Diffusion::new(&plain).sides(Sides::all(Condition::Dirichlet(1.0)));
    let builders = [
        held.clone().velocity(Axis::X, 1.0).sides(cooled.low(Axis::X, Condition::Dirichlet(0.0))),
        held,
        walled.velocity(Axis::Y, 1.0).advection(Advection::Upwind),
        Diffusion::new(&uneven),
    ];
    let operators = builders.map(|builder| builder.build().unwrap());
    uneven.zeros().unwrap().mean().unwrap();
    gpus.first().with_empty_kernels(|| {
        for operator in &operators {
            let (input, mut output) =
                (operator.grid().zeros().unwrap(), operator.grid().zeros().unwrap());
            operator.apply(&input, &mut output).unwrap();
            operator.fluxes(&input, Axis::Y).and_then(|_| operator.flow(&input)).unwrap();
            Solver::new(operator, &SolverOptions::new(Method::Jacobi)).unwrap();
            let work =
                Workspace::new(System::new(operator, Preconditioner::None, None).unwrap()).unwrap();
            let (system, variant) = (&work.system, usable(&work.system, Family::Multigrid)[0]);
            SmoothedBound::new(system).unwrap();
            let cycle = if operator.is_symmetric() { Cycle::Geometric } else { Cycle::Auto };
            let options = SolverOptions::new(Method::Bicgstab).cycle(cycle);
            work.precompile(&*method::new(&work, None, &options, variant.into()).unwrap()).unwrap();
            let settings = Settings::new(system, Cycle::Algebraic, variant.marching(system));
            Multigrid::new(system, settings).unwrap().ask_for_algebraic_kernels(operator);
            ask_for_tiles(system, variant.marching(system));
        }
    });
}

/// The tiled smoothers, which software adapters never choose.
fn ask_for_tiles(system: &System, shape: Marching) {
    let cycle = if system.operator.is_symmetric() { Cycle::Geometric } else { Cycle::Algebraic };
    for stages in [2, 4] {
        let settings = Settings::new(system, cycle, Marching { stages, ..shape });
        if system.grid().axes() < 3 {
            let multigrid = Multigrid::new(system, Settings { most_tiled: u64::MAX, ..settings });
            multigrid.unwrap().ask_for_algebraic_kernels(&system.operator);
        }
    }
}

/// CG with one reduction, which takes several devices.
pub(crate) fn ask_for_merged_cg(gpus: &Gpus, precision: Precision) {
    let [flat, deep] = [&[40, 32][..], &[8, 8, 8]]
        .map(|it| Grid::with_extent(gpus, it).unwrap().precision(precision));
    let custom =
        CustomOperator::new("fn apply() -> Real { return at(0, 0); }").build(&flat).unwrap();
    let [flat, deep] = [&flat, &deep].map(|grid| Diffusion::new(grid).shift(1.0).build().unwrap());
    gpus.first().with_empty_kernels(|| {
        let operators = PRECONDITIONERS.into_iter().zip([&*deep, &*flat, &*flat]);
        for (preconditioner, operator) in operators.chain([(Preconditioner::None, custom.as_ref())])
        {
            Solver::new(operator, &SolverOptions::new(Method::Cg).preconditioner(preconditioner))
                .unwrap();
        }
    });
}

fn ask_for_solver(operator: &Operator, options: &SolverOptions, family: Family, is_thorough: bool) {
    let system = || System::new(operator, options.preconditioner_in_use(), None).unwrap();
    let mut variants = usable(&system(), family);
    // Rows and groups change no WGSL.
    let mut shapes = std::collections::HashSet::new();
    variants.retain(|variant| {
        shapes.insert(variant.to_string().rsplit_once(',').unwrap().0.to_owned())
    });
    for variant in variants.into_iter().take(if is_thorough { usize::MAX } else { 1 }) {
        let system = system();
        let single = SingleSystem::of(&system, options.method).unwrap();
        Solver::assemble(system, single, options, variant.into()).unwrap();
    }
}

pub(crate) fn ask_for_custom_kernels(gpus: &Gpus, precision: Precision) {
    let grid = Grid::new(gpus, [40, 30]).unwrap().precision(precision);
    let operator = CustomOperator::new("fn apply() -> Real { return mul(params.mass, at(0, 0)); }");
    let operator = operator.parameter("mass", 2.0).build(&grid).unwrap();
    let options = SolverOptions::new(Method::Ppcg).tuner(Tuner::new(Effort::Off));
    gpus.first().with_empty_kernels(|| {
        drop(Solver::new(&operator, &options.preconditioner(Preconditioner::Diagonal)).unwrap());
        drop(Solver::new(&operator, &SolverOptions::new(Method::Bicgstab)).unwrap());
    });
}
