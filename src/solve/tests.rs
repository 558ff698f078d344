//! The kernels against their twins.

use super::control::Control;
use super::multigrid::{Multigrid, Settings};
use super::system::System;
use super::testing::{PRECONDITIONERS, ask_for_custom_kernels};
use super::tuning::{Family, SolverTrial};
use super::variant::{Blocking, Variant};
use super::*;
use crate::gpu::round_trips_of;
use crate::gpu::testing::{assert_calls_are_hidden, test_gpus};
use crate::grid::{Grid, Tiling};
use crate::needs::{first_or_all, usual_or_thorough};
use crate::tune::{Effort, Trial, Tuner, fitting};
use crate::{Axis, Gpus, Precision, Sides};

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
    for (precision, shift_field) in
        first_or_all(1, [(Precision::Double, false), (Precision::Single, true)])
    {
        let split = if shift_field { [2, 2] } else { [1, 1] };
        let grid = Grid::new(test_gpus(), [300, 200]).unwrap().subdomains(split).unwrap();
        let operator = operator_on(grid.precision(precision), shift_field);
        let krylov =
            PRECONDITIONERS.into_iter().flat_map(|p| [(Family::Cg, p), (Family::Chebyshev, p)]);
        for (family, preconditioner) in krylov.chain([(Family::Jacobi, Preconditioner::Diagonal)]) {
            let system = System::new(&operator, preconditioner, None).unwrap();
            let mut trial = SolverTrial::new(&system, family);
            let candidates = fitting(system.gpus(), trial.candidates());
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
fn multigrid_candidates_agree_with_the_twin() {
    let tried =
        if test_gpus().first().adapter.is_software() { usual_or_thorough(1, 2) } else { 30 };
    for (extent, shift_field) in first_or_all(1, [(&[300, 200][..], true), (&[40, 30, 20], false)])
    {
        let operator = operator_on(Grid::with_extent(test_gpus(), extent).unwrap(), shift_field);
        let system = System::new(&operator, Preconditioner::None, None).unwrap();
        let mut trial = SolverTrial::new(&system, Family::Multigrid);
        for variant in fitting(system.gpus(), trial.candidates()).into_iter().rev().take(tried) {
            assert!(trial.verify(variant).unwrap(), "{extent:?}: {variant}");
        }
    }
}

/// One device would gather every level but the finest, and small levels are not overlapped, so this asks for all that.
#[test]
fn a_cycle_is_the_same_on_any_split_and_schedule() {
    let two = test_gpus().and(&Gpus::best().unwrap()).unwrap();
    let cases =
        [(&[211, 150][..], &[3, 4][..], &[5, 1][..]), (&[37, 41, 30], &[2, 3, 2], &[2, 1, 2])];
    for (extent, split, along_walls) in first_or_all(1, cases) {
        let values: Vec<_> =
            (0..extent.iter().product()).map(|i: usize| 1.1 + (i as f64).cos()).collect();
        let sides = Sides::all(Condition::Dirichlet(0.0)).both(Axis::Y, Condition::Periodic);
        let cycle = |gpus: &Gpus, split: &[usize], most_gathered, most_tiled| {
            let grid = Grid::with_extent(gpus, extent).unwrap().subdomains(split).unwrap();
            let operator =
                Diffusion::new(&grid).conductivity(&values).sides(sides).build().unwrap();
            let system = System::new(&operator, Preconditioner::None, None).unwrap();
            system.set_control(&Control::endless(Precision::Double, 1.0)).unwrap();
            let shape = Variant::Tiled(system.default_tiling()).marching(&system);
            let settings = Settings::new(&system, Cycle::Geometric, shape);
            let settings = Settings { most_gathered, most_tiled, least_overlapped: 0, ..settings };
            let mut multigrid = Multigrid::new(&system, settings).unwrap();
            assert!(multigrid.prepare(&operator, u64::MAX).unwrap());
            let (b, x) = (grid.upload(&values).unwrap(), grid.zeros().unwrap());
            let program = multigrid.preconditioner().program(&b, &x, &x).unwrap();
            let (outcome, round_trips) = round_trips_of(|| gpus.submit(&program));
            (outcome.and_then(|()| x.download()).unwrap(), round_trips)
        };
        let (whole, _) = cycle(test_gpus(), &[1; 3][..extent.len()], f64::MAX, 0);
        assert!(whole.iter().all(|x| *x > 0.0));
        for most_gathered in [0.0, 3000.0] {
            assert!(cycle(test_gpus(), split, most_gathered, 0).0 == whole);
            assert!(cycle(&two, split, most_gathered, 0).0 == whole);
            let (deep, round_trips) = cycle(&two, along_walls, most_gathered, 0);
            assert!(deep == whole && (2..=3).contains(&round_trips), "{round_trips}");
        }
        let (tiled, _) = cycle(&two, along_walls, 0.0, u64::MAX);
        assert!(tiled.iter().zip(&whole).all(|(tiled, whole)| (tiled / whole - 1.0).abs() < 1e-4));
    }
}

/// On a software adapter no default is blocked in time, so this asks for that outright.
#[test]
fn blocking_and_splitting_change_no_iteration_count_or_answer() {
    let two = test_gpus().and(&Gpus::best().unwrap()).unwrap();
    // Emulated doubles are never blocked.
    let (precision, tolerance) =
        if two.adapters()[0].f64 { (Precision::Double, 1e-12) } else { (Precision::Single, 1e-5) };
    for (size, split, preconditioner) in first_or_all(
        1,
        [([131, 47], [3, 2], Preconditioner::None), ([3, 70], [1, 4], Preconditioner::Diagonal)],
    ) {
        let values: Vec<_> = (0..size[0] * size[1]).map(|i| (i as f64).cos().abs()).collect();
        for method in [Method::Chebyshev, Method::Ppcg] {
            let solve = |grid: &Grid, variant| {
                let grid = &grid.clone().precision(precision);
                let operator =
                    Diffusion::new(grid).conductivity(&values).shift(0.05).build().unwrap();
                let system = System::new(&operator, preconditioner, None).unwrap();
                let mut solver = Solver::assemble(
                    system,
                    None,
                    &SolverOptions::new(method),
                    Variant::into(variant),
                )
                .unwrap();
                let (rhs, mut u) = (grid.upload(&values).unwrap(), grid.zeros().unwrap());
                let report =
                    solver.solve(&rhs, &mut u, Stop::relative_to_rhs(10.0 * tolerance)).unwrap();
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
                    u.iter()
                        .zip(&expected)
                        .all(|(u, expected)| (u / expected - 1.0).abs() < tolerance)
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

#[test]
fn a_user_can_shadow_no_built_in_that_the_kernels_call() {
    let gpus = Gpus::best().unwrap();
    ask_for_custom_kernels(&gpus, Precision::Single);
    let sources = gpus.first().compiled_shaders().into_iter().map(|shader| shader.source());
    let sources: Vec<_> = sources.filter(|source| source.contains("stencil_value")).collect();
    assert!(sources.len() > 4);
    assert_calls_are_hidden(
        &sources,
        &[crate::kernel::ARITHMETIC, &["Real", "apply", "at"]].concat(),
    );
}

/// Metal reports work that failed as finished.
#[test]
fn work_that_a_device_drops_in_silence_is_an_error() {
    let one = Gpus::best().unwrap();
    let two = Gpus::best().unwrap().and(&one).unwrap();
    for (gpus, method) in [(&one, Method::Multigrid), (&one, Method::Chebyshev), (&two, Method::Cg)]
    {
        let operator = operator(gpus, [12, 9], Precision::Single, false);
        let (grid, options) =
            (operator.grid(), SolverOptions::new(method).tuner(Tuner::new(Effort::Off)));
        let solve = || {
            let (b, mut u) = (grid.upload(&[1.0; 108])?, grid.zeros()?);
            Solver::new(&operator, &options)?.solve(&b, &mut u, Stop::relative_to_rhs(1e-2))?;
            u.download()
        };
        // Each pass in turn, though not all of a long solve's.
        for pass in (0..12).chain((12..).step_by(7)) {
            match one.first().dropping_pass(pass, solve) {
                (Err(crate::Error::Device(message)), true) if message.contains("dropped work") => {}
                (Ok(u), false) => {
                    assert!(pass > 3 && u.iter().all(|u| (u - 20.0).abs() < 1.0), "{pass}: {u:?}");
                    break;
                }
                other => panic!("{method}, pass {pass}: {other:?}"),
            }
        }
    }
}

#[test]
fn bicgstab_starts_again_if_the_residual_is_at_right_angles_to_its_shadow() {
    let grid = Grid::new(test_gpus(), [5]).unwrap();
    // The first two values of shaders/solve/method/bicgstab_shadow.wgsl.
    let shadow = [0_u32, 1].map(|cell| {
        let mut bits = cell.wrapping_mul(0x9e37_79b9);
        bits = (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b);
        f64::from((bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35) >> 8) / f64::from(1 << 24)
    });
    let b = [shadow[1], -shadow[0], 0.0, 0.0, 0.0];
    let sums = crate::CustomOperator::new("fn apply() -> Real { return at(0) - at(-1); }");
    let mut solver = Solver::auto(&sums.non_symmetric().build(&grid).unwrap()).unwrap();
    let mut u = grid.zeros().unwrap();
    let report =
        solver.solve(&grid.upload(&b).unwrap(), &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
    assert!(report.restarts > 0);
    for (cell, u) in u.download().unwrap().into_iter().enumerate() {
        assert!((u - b[..=cell].iter().sum::<f64>()).abs() < 1e-12);
    }
}

#[cfg(feature = "tealeaf")]
#[test]
fn a_deck_compiles_no_kernel_that_it_does_not_run() {
    use crate::tealeaf::{Deck, RunOptions, Simulation};

    let text = "*tea\nstate 1 density=100 energy=0.1\nstate 2 density=0.1 energy=9 geometry=rectangle xmin=0 xmax=5 ymin=1 \
        ymax=2\nx_cells=70 y_cells=60 xmin=0 xmax=10 ymin=0 ymax=10\ninitial_timestep=0.04 end_step=3 tl_eps=1e-15\n*endtea";
    let gpus = Gpus::best().unwrap();
    let options = RunOptions::default().method(Method::Multigrid);
    let mut simulation =
        Simulation::new(&gpus, &Deck::parse(text.as_bytes()).unwrap(), &options).unwrap();
    while !simulation.is_finished() {
        simulation.advance().unwrap();
    }
    simulation.summary().unwrap();
    assert_eq!(gpus.first().idle_kernels(), [""; 0]);
}

#[test]
fn a_kernel_that_fails_on_another_thread_is_an_error_and_can_be_tried_again() {
    let stand_ins: [crate::gpu::testing::StandIn; 2] = [
        |_| "@compute @workgroup_size(1) fn misnamed() {}".to_owned(),
        |_| panic!("the driver gave up"),
    ];
    let gpus = Gpus::best().unwrap();
    let (operator, options) =
        (operator(&gpus, [12, 9], Precision::Single, false), SolverOptions::new(Method::Cg));
    for (stand_in, threads) in stand_ins.into_iter().flat_map(|it| [(it, 1), (it, 4)]) {
        gpus.limit_threads(threads.try_into().unwrap());
        gpus.first().miscompiling(stand_in, || {
            assert!(matches!(Solver::new(&operator, &options), Err(crate::Error::Device(_))));
        });
    }
    let (b, mut u) =
        (operator.grid().upload(&[1.0; 108]).unwrap(), operator.grid().zeros().unwrap());
    Solver::new(&operator, &options)
        .unwrap()
        .solve(&b, &mut u, Stop::relative_to_rhs(1e-4))
        .unwrap();
    assert!(u.download().unwrap().iter().all(|u| (u - 20.0).abs() < 0.1));
}
