//! Rough materials: the algebraic cycle, the choice of it, and the estimate of the error.

use std::time::Duration;

use halocline::{
    Axis, Cycle, Diffusion, Error, Gpus, Grid, Method, Precision, Preconditioner, Report, Solver,
    Status, Stop,
};

use crate::command::assert_close;
use crate::materials::{driven, grains, material, random};
use crate::needs::{first_or_all, needs, usual_or_thorough};
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::problem::Problem;
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS, devices, noise};

fn stop() -> Stop {
    Stop::relative_to_rhs(1e-10)
}

/// A channel that winds round walls one cell thick.
fn baffles() -> Problem {
    let is_wall =
        |cell: &[usize]| cell[0] % 6 == 3 && (cell[1] + 3 * (cell[0] / 6 % 2)).wrapping_sub(3) < 47;
    driven(material(&[67, 50], Neumann, |cell, _| f64::from(!is_wall(cell))))
}

fn solver(problem: &Problem, grid: &Grid, cycle: Cycle) -> Solver {
    let options = options(Method::Auto, Preconditioner::None).cycle(cycle);
    Solver::new(&problem.builder(grid).build().unwrap(), &options).unwrap()
}

fn solved(
    problem: &Problem,
    grid: &Grid,
    solver: &mut Solver,
    stop: Stop,
) -> halocline::Result<(Report, Vec<f64>)> {
    let mut u = grid.zeros()?;
    Ok((solver.solve(&grid.upload(&problem.f)?, &mut u, stop)?, u.download()?))
}

/// The promise of docs/solvers.md, for this `tolerance`.
#[track_caller]
fn assert_right(problem: &Problem, (report, u): &(Report, Vec<f64>), tolerance: f64) {
    let (answer, floor) = (problem.answer(), 1e-8);
    assert_close(u, &answer, (100.0 * tolerance).max(floor));
    assert_close(u, &answer, 30.0 * report.error_estimate.unwrap() + 1e-12);
}

#[track_caller]
fn assert_quick(name: &str, problem: &Problem, grid: &Grid, cycle: Cycle) -> Report {
    let outcome = solved(problem, grid, &mut solver(problem, grid, cycle), stop());
    let outcome = outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
    println!("{name}: {:?}", outcome.0);
    assert_right(problem, &outcome, 1e-10);
    assert!(outcome.0.iterations <= 30, "{name}: {:?}", outcome.0);
    outcome.0
}

#[test]
fn rough_materials_take_at_most_30_iterations() {
    let flat = &[61, 50];
    let barriers =
        material(
            flat,
            Neumann,
            |cell, _| if cell[0] % 20 == 19 && cell[0] < 50 { 1e-12 } else { 1.0 },
        );
    let mut penalised = driven(Problem::poisson(flat, &[[Neumann; 2]]));
    (penalised.shift[1555], penalised.f[1555]) = (1e10, 2e10);
    let usual = [
        ("grains", grains(flat, Dirichlet, 1e8)),
        ("conductors", driven(grains(flat, Neumann, 1e12))),
        ("holes", driven(grains(flat, Neumann, 1e-12))),
        ("closed bubbles", grains(flat, Neumann, 1e3).balanced()),
        ("random", random(flat, Dirichlet, 8.0)),
        ("barriers", driven(barriers)),
        ("baffles", baffles()),
        ("pockets", material(flat, Neumann, |_, random| f64::from(random > 0.38)).balanced()),
        ("a line", random(&[3001], Dirichlet, 8.0)),
        ("a few cells", random(&[2, 3], Dirichlet, 12.0)),
    ];
    // Each has kernels of its own.
    let others = [
        ("random in 3-D", random(&[15, 14, 13], Dirichlet, 8.0)),
        ("periodic", grains(&[45, 36], Periodic, 1e8).balanced()),
        ("thin and periodic", random(&[23, 2, 19], Periodic, 8.0).balanced()),
        ("grains in 3-D", driven(grains(&[19, 19, 10], Neumann, 1e12))),
        ("a penalty", penalised),
    ];
    for (name, problem) in usual.into_iter().chain(first_or_all(1, others)) {
        assert_quick(name, &problem, &problem.grid(&GPUS), Cycle::Auto);
    }
}

/// Rounding's noise grows with a conductor's cells. Between the two plates, symmetry gives the answer.
#[test]
fn a_large_conductor_of_1e12_floats_at_the_right_value() {
    let n = if GPUS.adapters()[0].is_software() { usual_or_thorough(120, 400) } else { 2400 };
    let inner = n / 8..n - n / 8;
    let problem =
        driven(material(
            &[n, n],
            Neumann,
            |cell, _| if inner.contains(&cell[0]) { 1e12 } else { 1.0 },
        ));
    let grid = problem.grid(&GPUS);
    let (report, u) =
        solved(&problem, &grid, &mut solver(&problem, &grid, Cycle::Auto), stop()).unwrap();
    let drop = |from_side: usize| 0.5 * ((from_side as f64 + 0.5) / inner.start as f64).min(1.0);
    let exact =
        |cell: usize| if cell % n < n / 2 { 1.0 - drop(cell % n) } else { drop(n - 1 - cell % n) };
    println!("{report:?}");
    assert_close(&u, &(0..n * n).map(exact).collect::<Vec<_>>(), 1e-8);
}

#[test]
fn contrast_beyond_the_cycle_is_right_or_fails() {
    for contrast in first_or_all(2, [1e-20, 1e20, 1e14, 1e15, 1e16, 1e18, 1e30, 1e-30]) {
        let problem = grains(&[40, 31], Dirichlet, contrast);
        let grid = problem.grid(&GPUS);
        match solved(&problem, &grid, &mut solver(&problem, &grid, Cycle::Auto), stop()) {
            Ok(outcome) => assert_right(&problem, &outcome, 1e-10),
            Err(error) => {
                assert!(contrast > 1e14 && matches!(error, Error::NotConverged { .. }), "{error}")
            }
        }
    }
}

#[test]
fn a_small_residual_is_not_taken_for_a_small_error() {
    // Conductors on the sides make ‖b‖ so large that the guess of zero between them hardly counts.
    let problem =
        driven(material(
            &[61, 50],
            Neumann,
            |cell, _| if (8..53).contains(&cell[0]) { 1.0 } else { 1e10 },
        ));
    let grid = problem.grid(&GPUS);
    for cycle in [Cycle::Auto, Cycle::Geometric] {
        let mut solver = solver(&problem, &grid, cycle);
        let loose = Stop::relative_to_rhs(1e-8);
        assert_right(&problem, &solved(&problem, &grid, &mut solver, loose).unwrap(), 1e-8);

        let guess: Vec<_> = (0..61 * 50).map(|cell| f64::from(cell % 61 < 8)).collect();
        let (b, mut u) = (grid.zeros().unwrap(), grid.upload(&guess).unwrap());
        let blind = solver.solve(&b, &mut u, loose.whatever_the_error()).unwrap();
        assert!(blind.iterations == 0 && blind.error_estimate.unwrap() > 0.1, "{blind:?}");
        let report = solver.solve(&b, &mut u, loose).unwrap();
        assert_right(&problem, &(report, u.download().unwrap()), 1e-8);

        u.write(&guess).unwrap();
        let cut_short = solver.solve(&b, &mut u, loose.max_iterations(1));
        assert!(
            matches!(cut_short, Err(Error::NotConverged { error_estimate: Some(_), .. })),
            "{cut_short:?}"
        );
    }
}

#[test]
fn every_precision_reaches_its_floor() {
    let problem = driven(grains(&[61, 50], Neumann, 1e6));
    for (precision, error) in
        first_or_all(1, [(Precision::Single, 1e-4), (Precision::Emulated, 1e-13)])
    {
        let grid = problem.grid(&GPUS).precision(precision);
        let mut solver = solver(&problem, &grid, Cycle::Auto);
        let (report, u) = solved(&problem, &grid, &mut solver, Stop::relative_to_rhs(0.0)).unwrap();
        assert_eq!(report.cycle, Some(Cycle::Algebraic));
        assert_close(&u, &problem.answer(), error);
    }
}

#[test]
fn a_split_takes_at_most_half_as_many_iterations_again() {
    assert_splits_cost_little(&TWO_GPUS);
}

pub fn assert_splits_cost_little(gpus: &Gpus) {
    let cases = [
        (random(&[61, 50], Dirichlet, 8.0), &[3, 2][..]),
        (random(&[13, 9], Dirichlet, 8.0), &[13, 2]),
        (grains(&[45, 36], Periodic, 1e8).balanced(), &[2, 3]),
        (random(&[15, 14, 13], Periodic, 8.0).balanced(), &[2, 1, 3]),
        // Its second level is too large to be gathered.
        (random(&[20, 5000], Dirichlet, 8.0), &[2, 3]),
    ];
    for (problem, split) in first_or_all(1, cases) {
        let parted = problem.grid(gpus).subdomains(split).unwrap();
        let [parted, whole] = [parted, problem.grid(&GPUS)].map(|grid| {
            assert_quick(&format!("{split:?}"), &problem, &grid, Cycle::Algebraic).iterations
        });
        assert!(2 * parted <= 3 * whole);
    }
}

#[test]
fn the_choice_is_kept_until_the_operator_changes() {
    let (winding, mut open) = (baffles(), baffles());
    open.k.fill(1.0);
    let grid = winding.grid(&GPUS);
    let mut auto = solver(&winding, &grid, Cycle::Auto);
    assert_eq!(auto.cycle(), Some(Cycle::Geometric));
    let [first, second] = [(); 2].map(|()| solved(&winding, &grid, &mut auto, stop()).unwrap());
    assert_eq!([first.0.cycle, second.0.cycle], [Some(Cycle::Algebraic); 2]);
    assert_eq!(
        second,
        solved(&winding, &grid, &mut solver(&winding, &grid, Cycle::Algebraic), stop()).unwrap()
    );

    let mut resumed = solver(&winding, &grid, Cycle::Auto);
    resumed.restore(&serde_json::from_str(&serde_json::to_string(&auto.state()).unwrap()).unwrap());
    assert_eq!(solved(&winding, &grid, &mut resumed, stop()).unwrap(), second);

    for (problem, cycle) in [(&open, Cycle::Geometric), (&winding, Cycle::Algebraic)] {
        auto.set_operator(&problem.builder(&grid).build().unwrap()).unwrap();
        let outcome = solved(problem, &grid, &mut auto, stop()).unwrap();
        assert_eq!(outcome.0.cycle, Some(cycle));
        assert_right(problem, &outcome, 1e-10);
    }
}

#[test]
fn budgets_and_cancelling_change_no_bit_of_a_switch() {
    let problem = baffles();
    let grid = problem.grid(&GPUS);
    let expected =
        solved(&problem, &grid, &mut solver(&problem, &grid, Cycle::Auto), stop()).unwrap();
    let (mut solver, b) = (solver(&problem, &grid, Cycle::Auto), grid.zeros().unwrap());
    // Once in the midst of forming the levels, which the next operator makes useless.
    let mut u = grid.zeros().unwrap();
    solver.start(&b, &mut u, stop()).unwrap();
    while solver.cycle() == Some(Cycle::Geometric) {
        solver.advance_for(Duration::ZERO).unwrap();
    }
    (0..5).for_each(|_| drop(solver.advance_for(Duration::ZERO).unwrap()));
    solver.cancel().unwrap();
    solver.set_operator(&problem.builder(&grid).build().unwrap()).unwrap();

    let mut u = grid.zeros().unwrap();
    solver.start(&b, &mut u, stop()).unwrap();
    let mut statuses = std::iter::repeat_with(|| solver.advance_for(Duration::ZERO).unwrap());
    let report =
        statuses.find_map(
            |status| if let Status::Converged(report) = status { Some(report) } else { None },
        );
    assert_eq!((report.unwrap(), u.download().unwrap()), expected);
}

#[test]
fn levels_are_kept_for_a_like_operator_and_solving_creates_no_buffer() {
    let (gpus, mut problem) = (Gpus::best().unwrap(), random(&[61, 50], Dirichlet, 8.0));
    let grid = problem.grid(&gpus);
    let mut solver = solver(&problem, &grid, Cycle::Algebraic);
    let (b, changes) = (grid.upload(&problem.f).unwrap(), noise(11, problem.k.len()));
    for (spread, is_kept) in [(1.3_f64, true), (100.0, false)] {
        problem
            .k
            .iter_mut()
            .zip(&changes)
            .for_each(|(k, change)| *k *= 0.02 * spread.powf(*change));
        let (operator, mut u) = (problem.builder(&grid).build().unwrap(), grid.zeros().unwrap());
        let earlier = gpus.usage().buffers_created;
        solver.set_operator(&operator).unwrap();
        let before = gpus.usage();
        assert_eq!(before.buffers_created - earlier < 20, is_kept);
        let report = solver.solve(&b, &mut u, stop()).unwrap();
        assert_eq!(
            (gpus.usage().buffers_created, gpus.usage().compile_time),
            (before.buffers_created, before.compile_time)
        );
        assert!(report.iterations <= 30, "{report:?}");
        assert_right(&problem, &(report, u.download().unwrap()), 1e-10);
    }
    drop((solver, b));
    assert_eq!(gpus.usage().bytes, 0);
}

#[test]
fn levels_that_do_not_fit_leave_auto_with_the_geometric_cycle() {
    needs!(Thorough);
    // A binding holds the operator in single precision, but not the prolongation.
    let problem = grains(&[38, 32, 20], Dirichlet, 1e4);
    let limits =
        halocline::wgpu::Limits { max_storage_buffer_binding_size: 1 << 19, ..Default::default() };
    let gpus = devices::on(
        &devices::adapter_with_memory(None),
        halocline::wgpu::Features::empty(),
        limits,
    );
    let grid = problem.grid(&gpus).subdomains([1, 1, 1]).unwrap().precision(Precision::Single);
    let named = options(Method::Multigrid, Preconditioner::None).cycle(Cycle::Algebraic);
    let refused = Solver::new(&problem.builder(&grid).build().unwrap(), &named);
    assert!(matches!(refused, Err(Error::TooLarge { .. })), "{refused:?}");
    let (report, u) =
        solved(&problem, &grid, &mut solver(&problem, &grid, Cycle::Auto), stop()).unwrap();
    assert!(
        report.cycle == Some(Cycle::Geometric)
            && report.fallback.unwrap().contains("algebraic level")
    );
    assert_close(&u, &problem.solve(&problem.grid(&GPUS), Method::Auto, 1e-10).unwrap().1, 1e-3);
}

#[test]
fn each_axis_can_have_its_own_conductivity() {
    let (along_x, mut along_y) =
        (random(&[23, 17], Dirichlet, 2.0), random(&[23, 17], Dirichlet, 1.0));
    along_y.k.iter_mut().for_each(|k| *k = 400.0 / *k);
    let grid = along_x.grid(&GPUS);
    let (field, faces) = (grid.upload(&along_y.k).unwrap(), along_x.face_conductivity(0));
    let u = noise(5, grid.cells());
    let builders = [
        along_x.builder(&grid).conductivity_along(Axis::Y, &field),
        along_x.builder(&grid).face_conductivity_along(Axis::X, &faces).conductivity(&along_y.k),
    ];
    for builder in builders {
        let operator = builder.build().unwrap();
        for (axis, problem) in [(Axis::X, &along_x), (Axis::Y, &along_y)] {
            let fluxes = operator.fluxes(&grid.upload(&u).unwrap(), axis).unwrap();
            assert_close(&fluxes, &problem.fluxes(&u, axis as usize), 1e-13);
        }
        // The geometric cycle learns which axis to merge first.
        let mut solver =
            Solver::new(&operator, &options(Method::Auto, Preconditioner::None)).unwrap();
        assert_eq!(
            solved(&along_x, &grid, &mut solver, stop()).unwrap().0.cycle,
            Some(Cycle::Geometric)
        );
    }
    for (axis, k, message) in
        [(Axis::Y, -1.0, "along y in cell (0, 0) is -1"), (Axis::Z, 1.0, "no axis z")]
    {
        let error = Diffusion::new(&grid).conductivity_along(axis, k).build().unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}
