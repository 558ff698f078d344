//! Solves on several devices: how often they wait for the host, and that their answers do not mind.

use halocline::{Cycle, Grid, Method, Precision, Preconditioner, Report, Solver, Stop};

use crate::materials::random;
use crate::needs::first_or_all;
use crate::problem::{Kind, Problem};
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS, noise};

/// For a solve's set-up and checks.
const BESIDES: u64 = 15;

fn solved(
    problem: &Problem,
    grid: &Grid,
    (method, preconditioner): (Method, Preconditioner),
) -> Report {
    let is_single = grid.zeros().unwrap().precision() == Precision::Single;
    let (tolerance, allowed) = if is_single { (1e-5, 1e-3) } else { (1e-11, 1e-8) };
    let (operator, mut u) = (problem.builder(grid).build().unwrap(), grid.zeros().unwrap());
    let options = options(method, preconditioner).cycle(Cycle::Geometric);
    let mut solver = Solver::new(&operator, &options).unwrap();
    let (rhs, stop) = (grid.upload(&problem.f).unwrap(), Stop::relative_to_rhs(tolerance));
    let report = solver.solve(&rhs, &mut u, stop).unwrap();
    let exact = problem.answer();
    let allowed = allowed * exact.iter().fold(0.0, |most: f64, u| most.max(u.abs()));
    assert!(
        u.download().unwrap().iter().zip(&exact).all(|(u, exact)| (u - exact).abs() <= allowed)
    );
    report
}

fn mild(extent: &[usize], kind: Kind) -> Problem {
    let problem = random(extent, kind, 1.0);
    let cells = problem.f.len();
    Problem { shift: vec![0.05; cells], f: noise(5, cells), ..problem }
}

#[test]
fn an_iteration_of_cg_makes_one_round_trip() {
    let cases = [
        (&[45, 36][..], &[3, 2][..], Kind::Dirichlet, Preconditioner::None, Precision::Double),
        (&[45, 36], &[1, 3], Kind::Periodic, Preconditioner::Block, Precision::Double),
        (&[11, 12, 9], &[2, 1, 2], Kind::Neumann, Preconditioner::Diagonal, Precision::Emulated),
        (&[101], &[2], Kind::Periodic, Preconditioner::None, Precision::Single),
    ];
    for (extent, split, kind, preconditioner, precision) in first_or_all(2, cases) {
        let (problem, method) = (mild(extent, kind), (Method::Cg, preconditioner));
        let alone = solved(&problem, &problem.grid(&GPUS).precision(precision), method);
        let grid = problem.grid(&TWO_GPUS).precision(precision).subdomains(split).unwrap();
        let Report { iterations, round_trips, .. } = solved(&problem, &grid, method);
        assert_eq!(alone.round_trips, 0);
        assert!(iterations.abs_diff(alone.iterations) <= 1, "{iterations}, {alone:?}");
        let iterations = u64::from(iterations);
        assert!(
            (iterations..=iterations + BESIDES).contains(&round_trips),
            "{round_trips} in {iterations}"
        );
    }
}

#[test]
fn an_iteration_of_geometric_multigrid_makes_at_most_five() {
    let cases = [
        (&[75, 61][..], &[2, 2][..], Kind::Dirichlet, Precision::Double),
        (&[75, 61], &[1, 3], Kind::Periodic, Precision::Double),
        (&[19, 17, 15], &[2, 1, 2], Kind::Neumann, Precision::Emulated),
        (&[75, 61], &[2, 1], Kind::Dirichlet, Precision::Single),
        (&[1001], &[3], Kind::Periodic, Precision::Double),
    ];
    for (extent, split, kind, precision) in first_or_all(2, cases) {
        let (problem, method) = (mild(extent, kind), (Method::Multigrid, Preconditioner::None));
        let alone = solved(&problem, &problem.grid(&GPUS).precision(precision), method);
        let grid = problem.grid(&TWO_GPUS).precision(precision).subdomains(split).unwrap();
        let Report { iterations, round_trips, .. } = solved(&problem, &grid, method);
        assert_eq!(iterations, alone.iterations);
        let iterations = u64::from(iterations);
        assert!(
            (3 * iterations..=5 * iterations + BESIDES).contains(&round_trips),
            "{round_trips} in {iterations}"
        );
    }
}
