//! Doubles without f64.

use halocline::{CustomOperator, Grid, Method, Precision, Preconditioner, Solver, Stop, wgpu};

use crate::GPUS;
use crate::command::{Sandbox, assert_close};
use crate::devices::borrowed;
use crate::general::rough;
use crate::multigrid::channel;
use crate::needs::{first_or_all, usual_or_thorough};
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::solve_cli::words;
use crate::solvers::{Case, WITH_MULTIGRID, options};

#[test]
fn a_device_with_f64_and_one_without_share_a_solve() {
    let plain = borrowed(wgpu::Features::empty(), wgpu::Limits::default());
    assert_eq!(plain.arithmetic(Precision::Double), Precision::Emulated);
    let (forwards, backwards) = (GPUS.and(&plain).unwrap(), plain.and(&GPUS).unwrap());
    for (method, gpus) in first_or_all(2, WITH_MULTIGRID.into_iter().rev())
        .zip([&forwards, &backwards].into_iter().cycle())
    {
        let case = Case::new(gpus, [45, 38], Precision::Double, 10.0, 100.0);
        let mut solver = case.solver(method, Preconditioner::Diagonal);
        case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-14), 1e-12);
    }
}

#[test]
fn jumps_of_1e8_are_solved_far_outside_the_range_of_f32() {
    for (weights, values) in first_or_all(1, [(1e-200, 1e-290), (1e150, 1e290), (1.0, 1e-27)]) {
        let mut problem = channel(weights);
        problem.f.iter_mut().for_each(|f| *f *= values);
        let grid = problem.grid(&GPUS).precision(Precision::Emulated);
        for method in first_or_all(1, [Method::Multigrid, Method::Ppcg]) {
            println!("{method}, {weights:e}, {values:e}");
            assert_close(&problem.solve(&grid, method, 1e-14).unwrap().1, &problem.answer(), 1e-9);
        }
    }
}

#[test]
fn steps_in_f32_reach_the_floor_of_f64_and_follow_a_new_operator() {
    let kinds = [[Dirichlet, Neumann], [Periodic; 2], [Neumann; 2]];
    let [first, mut second] = [1, 2].map(|seed| rough(&[9, 8, 7], &kinds, 0.1, seed).balanced());
    second.spacing.clone_from(&first.spacing);
    second.k.iter_mut().for_each(|k| *k *= 1e50);
    let (second, grid) = (second.balanced(), first.grid(&GPUS).precision(Precision::Emulated));
    for method in first_or_all(1, [Method::Chebyshev, Method::Ppcg]) {
        let operator = first.builder(&grid).build().unwrap();
        let mut solver = Solver::new(&operator, &options(method, Preconditioner::None)).unwrap();
        for problem in [&first, &second] {
            solver.set_operator(&problem.builder(&grid).build().unwrap()).unwrap();
            let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.zeros().unwrap());
            solver.solve(&f, &mut u, Stop::absolute(0.0)).unwrap();
            assert_close(&u.download().unwrap(), &problem.answer(), 1e-12);
        }
    }
}

#[test]
fn an_operator_can_be_written_with_functions_or_with_operators() {
    let grid = Grid::new(&GPUS, [30]).unwrap().precision(Precision::Emulated);
    for value in [
        "mul(params.k, sub(mul(real(2.0), at(0)), add(at(-1), at(1))))",
        "params.k * (2.0 * at(0) - at(-1) - at(1))",
    ] {
        let operator = CustomOperator::new(&format!("fn apply() -> Real {{ return {value}; }}"));
        let operator = operator.parameter("k", 1e-100).build(&grid).unwrap();
        let (b, mut u) = (grid.upload(&[2e-100; 30]).unwrap(), grid.zeros().unwrap());
        let mut solver =
            Solver::new(&operator, &options(Method::Ppcg, Preconditioner::None)).unwrap();
        solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
        let parabola: Vec<_> = (1..31).map(|x| f64::from(x * (31 - x))).collect();
        assert_close(&u.download().unwrap(), &parabola, 1e-11);
    }
}

#[test]
fn the_check_passes_and_names_what_it_ran_on() {
    let sandbox = Sandbox::new();
    let precision = usual_or_thorough("--precision single", "");
    let json = sandbox.json(&words(&format!("adapters --check --adapter 0 {precision}")), 0);
    let checks = json["checks"].as_array().unwrap();
    assert!(checks.iter().all(|check| check["passed"] == true));
    for name in ["arithmetic", "reductions", "multigrid", "acoustic", "halo"] {
        let ran = checks.iter().filter(|check| check["name"] == name);
        let precisions: Vec<_> = ran.map(|check| check["precision"].clone()).collect();
        let has_f64 = json["adapters"][0]["f64"] == true;
        let all = ["single", "emulated", "double"].into_iter().take(2 + usize::from(has_f64));
        assert_eq!(precisions, first_or_all(1, all).collect::<Vec<_>>());
    }
    assert_eq!(checks[0]["adapter"], json["adapters"][0]["name"]);
    sandbox.json(&["adapters", "--check", "--adapter", "no such card"], 2);
}
