//! The kernels against their twins, and their WGSL against each backend's writer.

use std::mem::offset_of;

use super::control::Control;
use super::multigrid::{Coarsening, Multigrid, PassRecord, Scales, Smoothing};
use super::operator::{Along, SHOWN};
use super::system::System;
use super::tuning::{Family, SolverTrial};
use super::variant::{Blocking, Variant};
use super::*;
use crate::gpu::{Shader, assert_calls_are_hidden, assert_translates, test_gpus};
use crate::grid::{Grid, Tiling};
use crate::tune::{Effort, Trial, Tuner};
use crate::{Axis, Gpus, Precision, Sides};

const PRECONDITIONERS: [Preconditioner; 3] =
    [Preconditioner::None, Preconditioner::Diagonal, Preconditioner::Block];

fn operator(gpus: &Gpus, size: [usize; 2], precision: Precision, shift_field: bool) -> Diffusion {
    operator_on(Grid::new(gpus, size).unwrap().precision(precision), shift_field)
}

fn operator_on(grid: Grid, shift_field: bool) -> Diffusion {
    let noise = grid.noise().unwrap();
    let shift = if shift_field { Coefficient::from(&noise) } else { 0.05.into() };
    Diffusion::new(&grid).conductivity(&noise).shift(shift).build().unwrap()
}

#[test]
fn candidates_agree_with_the_twins() {
    // A GPU compiles fast enough to try far more of them.
    let tried = if test_gpus().first().adapter.is_software() { 1 } else { 12 };
    let mut turn = 0;
    for (precision, shift_field) in [(Precision::Double, false), (Precision::Single, true)] {
        let split = if shift_field { [2, 2] } else { [1, 1] };
        let grid = Grid::new(test_gpus(), [300, 200]).unwrap().subdomains(split).unwrap();
        let operator = operator_on(grid.precision(precision), shift_field);
        let krylov =
            PRECONDITIONERS.into_iter().flat_map(|p| [(Family::Cg, p), (Family::Chebyshev, p)]);
        for (family, preconditioner) in krylov.chain([(Family::Jacobi, Preconditioner::Diagonal)]) {
            let system = System::new(&operator, preconditioner, None).unwrap();
            let mut trial = SolverTrial::new(&system, family);
            let candidates = trial.candidates();
            for _ in 0..tried {
                turn += 37;
                let variant = candidates[turn % candidates.len()];
                assert!(
                    trial.verify(variant).unwrap(),
                    "{family:?}, {preconditioner:?}, {precision}: {variant}"
                );
            }
        }
    }
}

#[test]
fn multigrid_s_candidates_agree_with_its_twin() {
    let tried = if test_gpus().first().adapter.is_software() { 2 } else { 30 };
    for (extent, shift_field) in [(&[300, 200][..], true), (&[40, 30, 20], false)] {
        let operator = operator_on(Grid::with_extent(test_gpus(), extent).unwrap(), shift_field);
        let system = System::new(&operator, Preconditioner::None, None).unwrap();
        let mut trial = SolverTrial::new(&system, Family::Multigrid);
        for variant in trial.candidates().into_iter().rev().take(tried) {
            assert!(trial.verify(variant).unwrap(), "{extent:?}: {variant}");
        }
    }
}

/// One device would gather every level but the finest, so this says how small they must be.
#[test]
fn a_cycle_is_the_same_on_any_split() {
    for (extent, split) in [(&[211, 150][..], &[3, 4][..]), (&[37, 41, 30], &[2, 3, 2])] {
        let values: Vec<_> =
            (0..extent.iter().product()).map(|i: usize| 1.1 + (i as f64).cos()).collect();
        let sides = Sides::all(Condition::Dirichlet(0.0)).both(Axis::Y, Condition::Periodic);
        let cycle = |split: &[usize], most_gathered| {
            let grid = Grid::with_extent(test_gpus(), extent).unwrap().subdomains(split).unwrap();
            let operator =
                Diffusion::new(&grid).conductivity(&values).sides(sides).build().unwrap();
            let system = System::new(&operator, Preconditioner::None, None).unwrap();
            system.set_control(&Control::endless(Precision::Double, 1.0)).unwrap();
            let shape = Variant::Tiled(system.default_tiling()).marching(&system);
            let cycle =
                Multigrid::with(&system, shape, Smoothing::ForWalls, most_gathered).unwrap();
            cycle.form_levels(&operator).unwrap();
            let (b, x) = (grid.upload(&values).unwrap(), grid.zeros().unwrap());
            grid.gpus().submit(&cycle.program(&b, &x, &x).unwrap()).unwrap();
            x.download().unwrap()
        };
        let whole = cycle(&[1; 3][..extent.len()], f64::MAX);
        assert!(whole.iter().all(|x| *x > 0.0));
        assert!([0.0, 3000.0].iter().all(|&most_gathered| cycle(split, most_gathered) == whole));
    }
}

/// On a software adapter no default is blocked in time, so this asks for that outright.
#[test]
fn blocking_and_splitting_change_no_iteration_count_or_answer() {
    let two = test_gpus().and(&Gpus::best().unwrap()).unwrap();
    for (size, split, preconditioner) in
        [([131, 47], [3, 2], Preconditioner::None), ([3, 70], [1, 4], Preconditioner::Diagonal)]
    {
        let values: Vec<_> = (0..size[0] * size[1]).map(|i| (i as f64).cos().abs()).collect();
        for method in [Method::Chebyshev, Method::Ppcg] {
            let solve = |grid: &Grid, variant| {
                let operator =
                    Diffusion::new(grid).conductivity(&values).shift(0.05).build().unwrap();
                let system = System::new(&operator, preconditioner, None).unwrap();
                let mut solver =
                    Solver::assemble(system, &SolverOptions::new(method), method, variant).unwrap();
                let (rhs, mut u) = (grid.upload(&values).unwrap(), grid.zeros().unwrap());
                let report = solver.solve(&rhs, &mut u, Stop::relative_to_rhs(1e-11)).unwrap();
                ((report.iterations, report.inner_iterations), u.download().unwrap())
            };
            let whole = Grid::new(test_gpus(), size).unwrap();
            let (counts, expected) =
                solve(&whole, Variant::Tiled(Tiling { width: 32, height: 1, rows: 8 }));
            // Halos of one pass, and of two and a bit.
            let parted = [(test_gpus(), 6), (&two, 13)].map(|(gpus, depth)| {
                Grid::new(gpus, size).unwrap().subdomains(split).unwrap().halo_depth(depth).unwrap()
            });
            for grid in [whole].iter().chain(&parted) {
                let (blocked_counts, u) =
                    solve(grid, Variant::Blocked(Blocking { width: 64, depth: 6, groups: 9 }));
                assert_eq!(blocked_counts, counts);
                assert!(
                    u.iter().zip(&expected).all(|(u, expected)| (u / expected - 1.0).abs() < 1e-12)
                );
            }
        }
    }
}

#[test]
fn a_tuned_solver_finds_its_choice_again() {
    let cache = tempfile::tempdir().unwrap();
    let operator = operator(test_gpus(), [64, 64], Precision::Single, false);
    let tuner = Tuner::new(Effort::Quick).cache_dir(Some(cache.path().to_owned()));
    let options = SolverOptions::new(Method::Cg).tuner(tuner);
    let tuned = Solver::new(&operator, &options.clone().expected_solves(u64::MAX)).unwrap();
    let stored = std::fs::read_to_string(cache.path().join("tuning.json")).unwrap();
    assert!(stored.contains("cg/none"), "{stored}");
    assert_eq!(
        Solver::new(&operator, &options.expected_solves(1)).unwrap().variant(),
        tuned.variant()
    );
}

/// Every kernel as the solvers specialise it, on devices of its own.
fn all_shaders(precision: Precision) -> Vec<Shader> {
    let gpus = Gpus::best().unwrap().and(&Gpus::best().unwrap()).unwrap();
    for (preconditioner, shift_field) in PRECONDITIONERS.into_iter().zip([false, true, false]) {
        let operator = operator(&gpus, [300, 200], precision, shift_field);
        let (input, mut output) =
            (operator.grid().zeros().unwrap(), operator.grid().zeros().unwrap());
        operator.apply(&input, &mut output).unwrap();
        output.sum().unwrap();
        for method in [Method::Jacobi, Method::Chebyshev, Method::Ppcg] {
            let options = SolverOptions::new(method).preconditioner(preconditioner);
            let system = System::new(&operator, options.preconditioner_of(method), None).unwrap();
            let variant = match preconditioner {
                Preconditioner::Block => Variant::Tiled(system.default_tiling()),
                _ => Variant::Blocked(Blocking { width: 128, depth: 4, groups: 9 }),
            };
            Solver::assemble(system, &options, method, variant).unwrap();
        }
    }
    for (extent, side) in
        [(&[40, 30][..], Condition::Neumann(1.0)), (&[20, 9, 8], Condition::Periodic)]
    {
        let grid = Grid::with_extent(&gpus, extent).unwrap().precision(precision);
        let k: Vec<_> = (0..grid.cells()).map(|cell| (cell % 7) as f64).collect();
        let operator =
            Diffusion::new(&grid).conductivity(&k).sides(Sides::all(side)).build().unwrap();
        operator.fluxes(&grid.zeros().unwrap(), Axis::X).unwrap();
        Solver::new(&operator, &untuned(Method::Multigrid)).unwrap();
    }
    let grid = Grid::new(&gpus, [40, 30]).unwrap().precision(precision);
    let custom =
        CustomOperator::new("fn apply() -> Real { return at(0, 0); }").build(&grid).unwrap();
    Solver::new(&custom, &untuned(Method::Ppcg).preconditioner(Preconditioner::Diagonal)).unwrap();
    gpus.first().compiled_shaders()
}

fn untuned(method: Method) -> SolverOptions {
    SolverOptions::new(method).tuner(Tuner::new(Effort::Off))
}

#[test]
fn a_user_can_shadow_no_built_in_that_the_kernels_call() {
    let shaders = all_shaders(Precision::Double);
    let sources =
        shaders.iter().map(Shader::source).filter(|source| source.contains("user_s_apply"));
    let sources: Vec<_> = sources.collect();
    assert!(sources.len() > 8);
    assert_calls_are_hidden(&sources, &[SHOWN, &["apply", "at"]].concat());
}

#[test]
fn single_precision_kernels_translate_for_every_backend() {
    let shaders = all_shaders(Precision::Single);
    assert!(shaders.len() > 30);
    shaders.iter().for_each(assert_translates);
}

#[test]
fn shared_structs_have_naga_s_layout() {
    macro_rules! offsets {
        ($($field:ident),+) => { vec![$((stringify!($field), offset_of!(Control, $field))),+] };
    }
    let control = offsets!(
        status,
        iteration,
        limit,
        applications,
        residual_period,
        open_least,
        open_most,
        unused,
        scale,
        unscale,
        measure_goal,
        residual_goal,
        open_goal,
        measure,
        residual,
        rz,
        alpha,
        beta,
        stride,
        stride_before,
        checkpoint,
        per_norm
    );
    for precision in [Precision::Double, Precision::Single] {
        let parsed = |shader: &Shader| naga::front::wgsl::parse_str(&shader.source()).unwrap();
        let modules: Vec<_> = all_shaders(precision).iter().map(parsed).collect();
        let layout = |name: &str| {
            let mut types = modules.iter().flat_map(|module| module.types.iter());
            match &types.find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap().1.inner {
                naga::TypeInner::Struct { members, span } => {
                    let offsets =
                        members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize));
                    (offsets.collect::<Vec<_>>(), *span as usize)
                }
                other => panic!("{other:?}"),
            }
        };
        assert_eq!(layout("Control"), (control.clone(), size_of::<Control>()));
        assert_eq!(
            layout("Step"),
            (vec![("keep", 0), ("gain", 8), ("advance", 16)], size_of::<polynomial::StepRecord>())
        );
        assert_eq!(
            ["Along", "Scales", "Coarsening", "Pass"].map(|name| layout(name).1),
            [
                size_of::<Along>(),
                size_of::<Scales>(),
                size_of::<Coarsening>(),
                size_of::<PassRecord>()
            ]
        );
        assert_eq!(layout("Block").0, [("fresh", 0), ("steps", polynomial::BLOCK_HEADER_BYTES)]);
    }
}
