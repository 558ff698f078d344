//! Every solver against a direct solve, and how solves end.

use halocline::{
    Diffusion, Effort, Error, Field, Gpus, Grid, Method, Norm, Opening, Precision, Preconditioner,
    Report, Solver, SolverOptions, Status, Stop, Tuner, Verdict,
};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::direct::Matrix;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, is_thorough, usual_or_thorough};
use crate::{GPUS, noise, seeded};

pub const METHODS: [Method; 4] = [Method::Jacobi, Method::Cg, Method::Chebyshev, Method::Ppcg];
pub const WITH_MULTIGRID: [Method; 5] =
    [Method::Jacobi, Method::Cg, Method::Chebyshev, Method::Ppcg, Method::Multigrid];
pub const PRECONDITIONERS: [Preconditioner; 3] =
    [Preconditioner::None, Preconditioner::Diagonal, Preconditioner::Block];

/// Each of `methods` with each preconditioner in a thorough run, and otherwise with one.
pub fn preconditioned(methods: &[Method]) -> Vec<(Method, Preconditioner)> {
    let usual = |method| match method {
        Method::Cg => Preconditioner::Block,
        Method::Ppcg => Preconditioner::Diagonal,
        _ => Preconditioner::None,
    };
    let all = methods.iter().flat_map(|&method| PRECONDITIONERS.map(|it| (method, it)));
    all.filter(|&(method, it)| is_thorough() || it == usual(method)).collect()
}

pub fn options(method: Method, preconditioner: Preconditioner) -> SolverOptions {
    SolverOptions::new(method).preconditioner(preconditioner).tuner(Tuner::new(Effort::Off))
}

pub struct Case {
    pub grid: Grid,
    pub operator: Diffusion,
    pub rhs: Vec<f64>,
    matrix: Matrix,
}

impl Case {
    /// Conductivities that span `contrast`, from `most` down, with a uniform shift.
    pub fn new(
        gpus: &Gpus,
        size: [usize; 2],
        precision: Precision,
        most: f64,
        contrast: f64,
    ) -> Self {
        let grid = Grid::new(gpus, size).unwrap().precision(precision);
        let k: Vec<f64> = noise(5, grid.cells()).iter().map(|x| most * contrast.powf(-x)).collect();
        Self::of(grid, &k, None)
    }

    pub fn of(grid: Grid, k: &[f64], shift: Option<Vec<f64>>) -> Self {
        let builder = Diffusion::new(&grid).conductivity(k);
        let operator = shift
            .as_ref()
            .map_or(builder.clone().shift(1.0), |s| builder.shift(s))
            .build()
            .unwrap();
        let shift = shift.unwrap_or(vec![1.0; k.len()]);
        let matrix =
            Matrix::new(grid.extent()[0], shift, |a, b, _| 2.0 / (1.0 / k[a] + 1.0 / k[b]));
        Self { rhs: noise(6, k.len()), grid, operator, matrix }
    }

    pub fn easy(size: [usize; 2], precision: Precision) -> Self {
        Self::new(&GPUS, size, precision, 10.0, 100.0)
    }

    pub fn fields(&self) -> (Field, Field) {
        (self.grid.upload(&self.rhs).unwrap(), self.grid.zeros().unwrap())
    }

    pub fn answer(&self) -> Vec<f64> {
        self.matrix.solve(&self.rhs)
    }

    pub fn solver(&self, method: Method, preconditioner: Preconditioner) -> Solver {
        Solver::new(&self.operator, &options(method, preconditioner)).unwrap()
    }

    pub fn solve(&self, solver: &mut Solver, stop: Stop) -> halocline::Result<(Report, Vec<f64>)> {
        let (b, mut u) = self.fields();
        Ok((solver.solve(&b, &mut u, stop)?, u.download()?))
    }

    #[track_caller]
    pub fn assert_solved_by(&self, solver: &mut Solver, stop: Stop, tolerance: f64) -> Report {
        println!("{} on {}, {}", solver.method(), self.grid, solver.variant());
        let (report, u) = self.solve(solver, stop).unwrap();
        assert_close(&u, &self.answer(), tolerance);
        report
    }
}

fn tight() -> Stop {
    Stop::relative_to_rhs(1e-13)
}

#[test]
fn every_solver_matches_the_direct_solve() {
    for (precision, tolerance) in [(Precision::Double, 1e-11), (Precision::Single, 2e-5)] {
        let case = Case::easy([45, 38], precision);
        for method in WITH_MULTIGRID {
            for preconditioner in PRECONDITIONERS {
                let mut solver = case.solver(method, preconditioner);
                case.assert_solved_by(&mut solver, tight(), tolerance);
                // The second solve knows the eigenvalues, and finds the first one's leftovers.
                case.assert_solved_by(
                    &mut solver,
                    Stop::relative_to_initial(1e-14).norm(Norm::Method),
                    tolerance,
                );
            }
        }
    }
}

#[test]
fn grids_of_one_cell_row_or_column_are_solved() {
    for size in [[1, 1], [1, 41], [41, 1]] {
        let case = Case::easy(size, Precision::Double);
        for (method, preconditioner) in
            first_or_all(1, WITH_MULTIGRID.into_iter().zip([0, 2, 0, 1, 0]).rev())
        {
            case.assert_solved_by(
                &mut case.solver(method, PRECONDITIONERS[preconditioner]),
                tight(),
                1e-11,
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(usual_or_thorough(10, 24)))]

    #[test]
    fn random_problems_match_the_direct_solve(
        size in (17..70_usize, 1..50_usize),
        method in prop::sample::select(&METHODS[1..]),
        preconditioner in prop::sample::select(&PRECONDITIONERS[..]),
        (most, contrast) in (-2.0..3.0_f64, 0.0..6.0_f64),
        inner_steps in 0..40_u32,
        opening in 0..40_u32,
        magnitude in -250..250_i32,
    ) {
        let mut case = Case::new(&GPUS, size.into(), Precision::Double, 10_f64.powf(most), 10_f64.powf(contrast));
        case.rhs.iter_mut().for_each(|b| *b *= 10_f64.powi(magnitude));
        let options = options(method, preconditioner).inner_steps(inner_steps);
        let mut solver = Solver::new(&case.operator, &options).unwrap();
        solver.set_opening(Opening::iterations(opening));
        case.assert_solved_by(&mut solver, tight(), 1e-10);
    }
}

#[test]
fn a_shift_field_with_zeros_and_walls_is_solved() {
    let grid = Grid::new(&GPUS, [40, 21]).unwrap();
    let mut k = vec![3.0; 840];
    k[400..430].fill(0.0);
    let shift = (0..840).map(|i| f64::from(u8::from(i % 3 == 0 || k[i] == 0.0))).collect();
    let case = Case::of(grid, &k, Some(shift));
    for (method, preconditioner) in WITH_MULTIGRID.into_iter().zip([0, 0, 0, 2, 0]) {
        case.assert_solved_by(
            &mut case.solver(method, PRECONDITIONERS[preconditioner]),
            tight(),
            1e-11,
        );
    }
}

#[test]
fn single_precision_takes_values_whose_squares_are_out_of_range() {
    for magnitude in [1e-27, 1e27] {
        let mut case = Case::easy([45, 38], Precision::Single);
        case.rhs.iter_mut().for_each(|b| *b *= magnitude);
        for method in WITH_MULTIGRID {
            case.assert_solved_by(&mut case.solver(method, Preconditioner::None), tight(), 2e-5);
        }
    }
}

#[test]
fn reports_tell_the_truth() {
    let case = Case::easy([45, 38], Precision::Double);
    let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    for method in WITH_MULTIGRID {
        let mut solver = case.solver(method, Preconditioner::Diagonal);
        let (report, u) = case.solve(&mut solver, Stop::absolute(1e-6)).unwrap();
        let residual: Vec<_> =
            case.matrix.apply(&u).iter().zip(&case.rhs).map(|(au, b)| b - au).collect();
        assert_eq!(report.verdict, Verdict::Tolerance);
        assert!(
            report.residual <= 1.001e-6 && (norm(&residual) - report.residual).abs() < 1e-12,
            "{report:?}"
        );
        assert_close(&[report.rhs_norm, report.initial_residual], &[norm(&case.rhs); 2], 1e-13);

        let report = case.assert_solved_by(&mut solver, Stop::absolute(0.0), 1e-13);
        assert_eq!(report.verdict, Verdict::RoundingFloor);
    }
}

#[test]
fn the_same_input_gives_the_same_bits_whatever_came_before() {
    let case = Case::easy([45, 38], Precision::Double);
    let mut other = Case::easy([45, 38], Precision::Double);
    other.rhs.iter_mut().for_each(|b| *b = b.sqrt() * 1e20);
    for method in WITH_MULTIGRID {
        let first = case.solve(&mut case.solver(method, Preconditioner::None), tight()).unwrap();
        let mut used = case.solver(method, Preconditioner::None);
        let mut u = case.grid.zeros().unwrap();
        used.solve(&case.grid.upload(&other.rhs).unwrap(), &mut u, tight()).unwrap();
        assert!(case.solve(&mut used, tight()).unwrap() == first, "{method}");
    }
}

#[test]
fn an_exact_first_guess_takes_no_iteration() {
    let case = Case::easy([45, 38], Precision::Double);
    for method in WITH_MULTIGRID {
        for value in [0.0, 0.3] {
            let uniform = vec![value; case.grid.cells()];
            let (b, mut u) =
                (case.grid.upload(&uniform).unwrap(), case.grid.upload(&uniform).unwrap());
            let stop = Stop::relative_to_initial(1e-15).norm(Norm::Method);
            let report = case.solver(method, Preconditioner::None).solve(&b, &mut u, stop).unwrap();
            assert_eq!((report.iterations, u.download().unwrap()), (0, uniform));
        }
    }
}

#[test]
fn failures_are_errors_and_leave_the_solver_usable() {
    for precision in [Precision::Double, Precision::Single] {
        let case = Case::easy([45, 38], precision);
        for method in WITH_MULTIGRID {
            let mut solver = case.solver(method, Preconditioner::None);
            for limit in [0, 3] {
                let failed = case.solve(&mut solver, tight().max_iterations(limit));
                let is_reported =
                    |iterations, residual: f64| iterations == limit && residual > 1e-6;
                assert!(
                    matches!(failed, Err(Error::NotConverged { iterations, residual, stalled: false, .. })
                        if is_reported(iterations, residual)),
                    "{method}: {failed:?}"
                );
            }
            for bad in [f64::NAN, f64::INFINITY] {
                let mut spoilt = case.rhs.clone();
                spoilt[100] = bad;
                let (b, mut u) = case.fields();
                let mut spoilt = case.grid.upload(&spoilt).unwrap();
                assert!(matches!(
                    solver.solve(&spoilt, &mut u, tight()),
                    Err(Error::NotFinite { .. })
                ));
                assert!(matches!(
                    solver.solve(&b, &mut spoilt, tight()),
                    Err(Error::NotFinite { .. })
                ));
            }
            assert_invalid(case.solve(&mut solver, Stop::absolute(f64::NAN)), "tolerance");
            assert_invalid(
                Case::easy([45, 38], precision).solve(&mut solver, tight()),
                "another grid",
            );
            assert_invalid(solver.advance(), "no solve");
            case.assert_solved_by(&mut solver, tight(), 2e-5);
        }
    }
}

#[test]
fn a_solve_can_be_advanced_in_pieces_or_given_up() {
    let case = Case::easy([45, 38], Precision::Double);
    for method in WITH_MULTIGRID {
        let mut solver = case.solver(method, Preconditioner::None);
        let (b, mut abandoned) = case.fields();
        solver.start(&b, &mut abandoned, tight()).unwrap();
        (0..2).for_each(|_| assert!(matches!(solver.advance(), Ok(Status::Running(_)))));

        let mut u = case.grid.zeros().unwrap();
        solver.start(&b, &mut u, tight()).unwrap();
        let mut iterations = 0;
        let report = loop {
            match solver.advance().unwrap() {
                Status::Converged(report) => break report,
                Status::Running(progress) => {
                    assert!(
                        progress.iterations >= iterations
                            && (0.0..=1.0).contains(&progress.fraction)
                    );
                    iterations = progress.iterations;
                }
            }
        };
        assert!((report, u.download().unwrap()) == case.solve(&mut solver, tight()).unwrap());
    }
}

#[test]
fn chebyshev_mends_a_poor_lower_bound() {
    let case = Case::new(&GPUS, [60, 50], Precision::Double, 300.0, 2.0);
    let iterations_after = |opening| {
        let mut solver = case.solver(Method::Chebyshev, Preconditioner::Diagonal);
        solver.set_opening(Opening::iterations(opening));
        let report = case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-11), 1e-9);
        (report.iterations, report.switch.unwrap().eigen_min)
    };
    let ((poor, poor_bound), (good, good_bound)) = (iterations_after(4), iterations_after(100));
    assert!(
        poor_bound > 3.0 * good_bound,
        "the estimate should be poor: {poor_bound}, {good_bound}"
    );
    assert!(poor < 2 * good, "{poor} iterations against {good}");
}
