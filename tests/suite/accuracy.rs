//! Problems whose residual is small long before their error is.

use std::time::Duration;

use halocline::{
    Axis, Condition, CustomOperator, Cycle, Diffusion, Error, Gpus, Grid, Method, Norm, Precision,
    Preconditioner, Report, Result, Sides, Solver, Status, Stop, Verdict,
};

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::materials::{driven, material};
use crate::needs::first_or_all;
use crate::problem::Kind::{Dirichlet, Neumann};
use crate::problem::Problem;
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS};

const EXTENT: [usize; 2] = [23, 17];

fn barriers(k: f64) -> Problem {
    driven(material(&EXTENT, Neumann, |cell, _| if [7, 15].contains(&cell[0]) { k } else { 1.0 }))
}

fn ring(k: f64) -> Problem {
    driven(material(&EXTENT, Neumann, |cell, _| {
        if cell[0].abs_diff(11).max(cell[1].abs_diff(8)) == 5 { k } else { 1.0 }
    }))
}

/// Some of them touch the sides, which are at `offset` + 1 and at `offset`.
fn conductors(k: f64, offset: f64) -> Problem {
    let mut problem =
        driven(material(
            &EXTENT,
            Neumann,
            |cell, _| if cell.iter().all(|at| at % 9 < 5) { k } else { 1.0 },
        ));
    problem.sides[0].iter_mut().flat_map(|(_, values)| values).for_each(|value| *value += offset);
    problem
}

/// f sums to nothing but its rounding, which the shift turns into the mean of u.
fn tiny_shift(shift: f64) -> Problem {
    let mut problem = Problem::poisson(&EXTENT, &[[Neumann; 2]]).balanced();
    problem.shift.fill(shift);
    problem
}

fn solver(problem: &Problem, grid: &Grid, method: Method) -> Solver {
    Solver::new(&problem.builder(grid).build().unwrap(), &options(method, Preconditioner::Diagonal))
        .unwrap()
}

fn solved(
    problem: &Problem,
    grid: &Grid,
    solver: &mut Solver,
    stop: Stop,
) -> Result<(Report, Vec<f64>)> {
    let mut u = grid.zeros()?;
    Ok((solver.solve(&grid.upload(&problem.f)?, &mut u, stop)?, u.download()?))
}

#[test]
fn every_method_finds_what_its_residual_hides() {
    let mut penalised = Problem::poisson(&EXTENT, &[[Dirichlet; 2]]);
    (penalised.shift[200], penalised.f[200]) = (1e10, 1e10);
    let usual = [
        barriers(1e-10),
        barriers(1e-13),
        ring(1e-14),
        conductors(1e10, 0.0),
        conductors(1e8, 300.0),
        tiny_shift(1e-15),
    ];
    for (case, problem) in first_or_all(6, usual.into_iter().chain([penalised])).enumerate() {
        let (grid, answer) = (problem.grid(&GPUS), problem.answer());
        for method in first_or_all(
            2,
            [Method::Multigrid, Method::Cg, Method::Ppcg, Method::Chebyshev, Method::Jacobi],
        ) {
            let stop = Stop::relative_to_rhs(1e-10).max_iterations(5000);
            match solved(&problem, &grid, &mut solver(&problem, &grid, method), stop) {
                Ok((report, u)) => {
                    println!("{case}, {method}: {report:?}");
                    let promised = if method == Method::Multigrid { 1e-8 } else { 1e-6 };
                    assert_close(
                        &u,
                        &answer,
                        f64::min(promised, 30.0 * report.error_estimate.unwrap() + 1e-12),
                    );
                }
                Err(error) => {
                    let is_slow = !matches!(method, Method::Multigrid | Method::Cg);
                    assert!(
                        is_slow && error.to_string().contains("multigrid"),
                        "{case}, {method}: {error}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_plain_problem_keeps_its_iterations_and_needs_no_multigrid() {
    let (gpus, problem) = (Gpus::best().unwrap(), barriers(0.5));
    let (grid, stop) = (problem.grid(&gpus), Stop::relative_to_rhs(1e-10));
    let mut solver = solver(&problem, &grid, Method::Cg);
    let (b, mut u) = (grid.zeros().unwrap(), grid.zeros().unwrap());
    let before = gpus.usage().buffers_created;
    let report = solver.solve(&b, &mut u, stop).unwrap();
    assert_eq!(gpus.usage().buffers_created, before);
    assert_eq!(report, solved(&problem, &grid, &mut solver, stop.whatever_the_error()).unwrap().0);
    assert_close(&u.download().unwrap(), &problem.answer(), report.error_estimate.unwrap());
}

#[test]
fn multigrid_takes_over_on_a_split_and_within_budgets() {
    let (problem, stop) = (barriers(1e-10), Stop::relative_to_rhs(1e-6));
    let grid = problem.grid(&TWO_GPUS).subdomains([2, 1]).unwrap();
    let expected = solved(&problem, &grid, &mut solver(&problem, &grid, Method::Cg), stop).unwrap();
    assert!(
        expected.0.handed_over_at > Some(0) && expected.0.cycle == Some(Cycle::Algebraic),
        "{:?}",
        expected.0
    );
    assert_close(&expected.1, &problem.answer(), 1e-4);

    let (mut solver, b) = (solver(&problem, &grid, Method::Cg), grid.zeros().unwrap());
    // Cancelling at any point leaves the solver fit for the next solve.
    for calls in [3, 6, 12, 24, usize::MAX] {
        let mut u = grid.zeros().unwrap();
        solver.start(&b, &mut u, stop).unwrap();
        let mut statuses = (0..calls).map(|_| solver.advance_for(Duration::ZERO).unwrap());
        match statuses.find(|status| matches!(status, Status::Converged(_))) {
            Some(status) => assert_eq!(
                (status, u.download().unwrap()),
                (Status::Converged(expected.0.clone()), expected.1.clone())
            ),
            None => solver.cancel().unwrap(),
        }
    }

    let plain = barriers(1.0);
    solver.set_operator(&plain.builder(&grid).build().unwrap()).unwrap();
    let (report, u) = solved(&plain, &grid, &mut solver, stop).unwrap();
    assert_eq!((report.handed_over_at, report.cycle), (None, None));
    assert_close(&u, &plain.answer(), 1e-4);
}

#[test]
fn the_geometric_cycle_is_checked_where_it_is_blind() {
    let problem = ring(1e-14);
    let (grid, named) = (
        problem.grid(&GPUS),
        options(Method::Multigrid, Preconditioner::None).cycle(Cycle::Geometric),
    );
    let mut solver = Solver::new(&problem.builder(&grid).build().unwrap(), &named).unwrap();
    let (report, u) = solved(&problem, &grid, &mut solver, Stop::relative_to_rhs(1e-10)).unwrap();
    assert_close(
        &u,
        &problem.answer(),
        f64::min(1e-8, 30.0 * report.error_estimate.unwrap() + 1e-12),
    );
}

#[test]
fn a_method_s_own_norm_cannot_pass_zero_for_the_answer() {
    let grid = Grid::new(&GPUS, EXTENT).unwrap();
    let stiff = Diffusion::new(&grid).conductivity(1e24).shift(1e24).build().unwrap();
    let (b, mut u) = (grid.upload(&[1.0; 23 * 17]).unwrap(), grid.zeros().unwrap());
    let mut solver = Solver::new(&stiff, &options(Method::Cg, Preconditioner::Diagonal)).unwrap();
    solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-10).norm(Norm::Method)).unwrap();
    assert_close(&u.download().unwrap(), &[1e-24; 23 * 17], 1e-6);
}

#[test]
fn an_error_can_be_asked_for_and_estimated() {
    for (problem, is_plain) in [(barriers(0.5), true), (conductors(1e8, 300.0), false)] {
        let (grid, answer) = (problem.grid(&GPUS), problem.answer());
        for method in [Method::Multigrid, Method::Cg] {
            let mut solver = solver(&problem, &grid, method);
            let iterations = [1e-2, 1e-10].map(|error| {
                let (report, u) = solved(&problem, &grid, &mut solver, Stop::error(error)).unwrap();
                assert!(
                    report.verdict == Verdict::Tolerance && report.error_estimate <= Some(error),
                    "{report:?}"
                );
                assert!(!is_plain || report.handed_over_at.is_none(), "{report:?}");
                assert_close(&u, &answer, error);
                report.iterations
            });
            assert!(iterations[0] < iterations[1]);

            let wrong: Vec<_> = answer.iter().map(|u| u * (1.0 + 1e-5)).collect();
            let estimate =
                solver.estimate_error(&grid.zeros().unwrap(), &mut grid.upload(&wrong).unwrap());
            assert!((0.3e-5..3e-5).contains(&estimate.unwrap().unwrap()));
        }
    }
}

#[test]
fn a_custom_operator_has_no_estimate() {
    let grid = Grid::new(&GPUS, [4]).unwrap();
    let operator =
        CustomOperator::new("fn apply() -> Real { return at(0); }").build(&grid).unwrap();
    let (mut solver, b) = (Solver::auto(&operator).unwrap(), grid.upload(&[1.0; 4]).unwrap());
    let mut u = grid.zeros().unwrap();
    assert_eq!(solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-8)).unwrap().error_estimate, None);
    assert_invalid(solver.solve(&b, &mut u, Stop::error(1e-8)), "no estimate");
}

#[test]
fn single_precision_is_right_or_says_what_would_help() {
    let stop = Stop::relative_to_rhs(1e-10).max_iterations(5000);
    for (problem, method) in first_or_all(
        2,
        [
            (ring(1e-14), Method::Multigrid),
            (ring(1e-15), Method::Multigrid),
            (barriers(1e-5), Method::Jacobi),
        ],
    ) {
        let grid = problem.grid(&GPUS).precision(Precision::Single);
        match solved(&problem, &grid, &mut solver(&problem, &grid, method), stop) {
            Ok((_, u)) => assert_close(&u, &problem.answer(), 1e-3),
            Err(error) => assert!(error.to_string().contains("multigrid"), "{error}"),
        }
    }
    // Rounding f to f32 changes the mean of u by far more than u is.
    let problem = tiny_shift(1e-10);
    let grid = problem.grid(&GPUS).precision(Precision::Single);
    let error =
        solved(&problem, &grid, &mut solver(&problem, &grid, Method::Multigrid), stop).unwrap_err();
    assert!(
        matches!(error, Error::NotConverged { .. }) && error.to_string().contains("doubles"),
        "{error}"
    );
}

#[test]
fn cg_in_single_precision_recovers_from_a_far_guess() {
    let grid = Grid::new(&GPUS, EXTENT).unwrap().precision(Precision::Single);
    let sides = Sides::all(Condition::Neumann(0.0)).low(Axis::X, Condition::Dirichlet(1.0));
    let operator = Diffusion::new(&grid).shift(1.0).sides(sides).build().unwrap();
    let mut solver =
        Solver::new(&operator, &options(Method::Cg, Preconditioner::Diagonal)).unwrap();
    for size in [1e3, 1e6, 1e12, 1e30] {
        let guess: Vec<_> =
            crate::noise(1, grid.cells()).iter().map(|it| size * (1.0 + it)).collect();
        let (b, mut u) = (grid.upload(&[1.0; 23 * 17]).unwrap(), grid.upload(&guess).unwrap());
        let report = solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-10)).unwrap();
        assert_eq!(report.handed_over_at, None);
        assert_close(&u.download().unwrap(), &[1.0; 23 * 17], 1e-5);
    }
}

/// A ring of 1e-6 with no jump, which coarse cells swallow. Only the level inside it is wrong.
pub fn assert_a_hidden_barrier_is_found(gpus: &Gpus, split: [usize; 2]) {
    let from_ring = |cell: &[usize]| (cell[0] as f64 - 60.0).hypot(cell[1] as f64 - 45.0) - 22.0;
    let problem = driven(material(&[120, 90], Neumann, |cell, _| {
        1e-6_f64.powf((-(from_ring(cell) / 3.0).powi(2)).exp())
    }));
    let stop = Stop::relative_to_rhs(1e-6);
    let (grid, answer) = (problem.grid(gpus).subdomains(split).unwrap(), problem.answer());
    for cycle in [Cycle::Auto, Cycle::Geometric] {
        let options = options(Method::Multigrid, Preconditioner::None).cycle(cycle);
        let mut solver = Solver::new(&problem.builder(&grid).build().unwrap(), &options).unwrap();
        assert_eq!(solver.cycle(), Some(Cycle::Geometric));
        let is_inside = |i: usize| from_ring(&[i % 120, i / 120]) < 0.0;
        let guess: Vec<_> =
            answer.iter().enumerate().map(|(i, u)| u + 0.01 * f64::from(is_inside(i))).collect();
        let (b, mut u) = (grid.zeros().unwrap(), grid.upload(&guess).unwrap());
        let report = solver.solve(&b, &mut u, stop).unwrap();
        assert_close(
            &u.download().unwrap(),
            &answer,
            f64::min(1e-4, 30.0 * report.error_estimate.unwrap() + 1e-12),
        );
    }
}

#[test]
fn a_barrier_that_the_geometric_cycle_hides_is_found() {
    assert_a_hidden_barrier_is_found(&GPUS, [1, 1]);
}

#[test]
fn the_trial_of_a_cycle_that_suits_changes_nothing() {
    let hills = |cell: &[usize], _| {
        2e3_f64.powf((0.1 * cell[0] as f64).sin() * (0.13 * cell[1] as f64).cos())
    };
    for problem in
        [material(&[61, 50], Dirichlet, hills), material(&[61, 50], Neumann, hills).balanced()]
    {
        let (grid, stop) = (problem.grid(&GPUS), Stop::relative_to_rhs(1e-8));
        let mut solver = solver(&problem, &grid, Method::Multigrid);
        let [blind, tried, again] = [stop.whatever_the_error(), stop, stop]
            .map(|stop| solved(&problem, &grid, &mut solver, stop).unwrap());
        assert_eq!(
            (tried.0.iterations, tried.0.cycle),
            (blind.0.iterations, Some(Cycle::Geometric))
        );
        assert!(tried == again && tried.0.error_estimate < blind.0.error_estimate, "{:?}", tried.0);
        assert_close(&tried.1, &problem.answer(), 10.0 * tried.0.error_estimate.unwrap());
    }
}
