//! Sides, walls, singular pieces and fluxes, in one to three dimensions.

use std::f64::consts::TAU;

use halocline::{
    Axis, Condition, Diffusion, Error, Gpus, Grid, Method, Precision, Preconditioner, Sides,
    Solver, Stop,
};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, usual_or_thorough};
use crate::problem::Kind::{self, Dirichlet, Neumann, Periodic};
use crate::problem::{AXES, Problem};
use crate::solvers::{METHODS, WITH_MULTIGRID, options, preconditioned};
use crate::{GPUS, TWO_GPUS, noise, seeded};

/// With varying k, and values on the sides. A share `walls` of the cells has k = 0.
pub fn rough(extent: &[usize], kinds: &[[Kind; 2]], walls: f64, seed: u64) -> Problem {
    let mut problem = Problem::poisson(extent, kinds);
    let k = noise(seed, problem.k.len()).into_iter();
    problem.k = k.map(|x| if x < walls { 0.0 } else { 30_f64.powf(-x) }).collect();
    problem.spacing = noise(seed + 1, extent.len()).iter().map(|x| 0.3 + x).collect();
    for (seed, (_, values)) in (seed + 2..).zip(problem.sides.as_flattened_mut()) {
        *values = noise(seed, values.len());
    }
    problem
}

#[track_caller]
fn assert_solved(problem: &Problem, grid: &Grid, method: Method, preconditioner: Preconditioner) {
    println!("{method}, {preconditioner:?}, on {grid} in {:?}", grid.split());
    let operator = problem.builder(grid).build().unwrap();
    let mut solver = Solver::new(&operator, &options(method, preconditioner)).unwrap();
    // The first guess must leave no trace, in void cells and in the means either.
    let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.upload(&problem.k).unwrap());
    solver.solve(&f, &mut u, Stop::relative_to_rhs(1e-13).max_iterations(100_000)).unwrap();
    let expected = problem.answer();
    assert_close(&u.download().unwrap(), &expected, 1e-9);
    for (index, axis) in AXES.into_iter().enumerate().take(grid.axes()) {
        let fluxes = problem.fluxes(&u.download().unwrap(), index);
        assert_close(&operator.fluxes(&u, axis).unwrap(), &fluxes, 1e-11);
    }
}

/// Each kind of side, walls, a shift in some cells and a split, all at once.
pub fn assert_an_awkward_problem_is_solved() {
    let mut problem = rough(&[21, 12], &[[Neumann, Dirichlet], [Periodic; 2]], 0.3, 2);
    problem.shift[..21].fill(0.1);
    let grid = problem.grid(&GPUS).subdomains([1, 2]).unwrap();
    assert_solved(&problem.balanced(), &grid, Method::Multigrid, Preconditioner::Diagonal);
}

/// Each set of periodic axes has kernels of its own, so only a thorough run draws them.
fn any_ends() -> impl Strategy<Value = [Kind; 2]> {
    let (n, d) = (Neumann, Dirichlet);
    let all = [[n, n], [n, n], [n, d], [d, n], [d, d], [Periodic; 2], [Periodic; 2]];
    prop::sample::select(first_or_all(5, all).collect::<Vec<_>>())
}

/// So has each number of axes, and each width of a subdomain up to 17 cells.
fn any_extent() -> impl Strategy<Value = Vec<usize>> {
    let any = prop_oneof![
        1 => prop::collection::vec(1..700_usize, 1),
        3 => prop::collection::vec(1..45_usize, 2),
        3 => prop::collection::vec(1..13_usize, 3),
    ];
    usual_or_thorough(vec![51..60_usize, 1..20].boxed(), any.boxed())
}

pub fn assert_random_problems_are_solved(devices: &[&Gpus], cases: u32) {
    let method = prop::sample::select(vec![Method::Multigrid, Method::Cg, Method::Ppcg]);
    let shape = (any_extent(), [any_ends(), any_ends(), any_ends()], [1..4_usize, 1..4, 1..3]);
    let material = (prop::sample::select(vec![0.0, 0.0, 0.1, 0.4]), 0..4, any::<u32>());
    let solver = (prop_oneof![Just(Method::Multigrid), method], 0..devices.len());
    proptest!(seeded(cases), |((extent, kinds, split) in shape, (walls, shift, seed) in material, (method, gpus) in solver)| {
        let mut problem = rough(&extent, &kinds, walls, seed.into());
        let shifts = noise(7, problem.k.len()).into_iter();
        problem.shift = shifts.map(|x| [0.0, 0.0, 0.01, (x - 0.9).max(0.0)][shift as usize]).collect();
        let split: Vec<_> = split.iter().zip(&extent).map(|(parts, cells)| *parts.min(cells)).collect();
        let grid = problem.grid(devices[gpus]).subdomains(split)?;
        assert_solved(&problem.balanced(), &grid, method, Preconditioner::Diagonal);
    });
}

#[test]
fn random_problems_match_the_direct_solve() {
    // A GPU compiles fast enough to try far more of them.
    let cases = if GPUS.adapters()[0].is_software() { usual_or_thorough(6, 24) } else { 150 };
    assert_random_problems_are_solved(&[&GPUS, &GPUS, &TWO_GPUS], cases);
}

#[test]
fn every_solver_is_right_in_three_dimensions() {
    let mut problem = rough(&[9, 10, 7], &[[Dirichlet, Neumann], [Neumann; 2]], 0.0, 1);
    problem.shift.fill(0.3);
    let grid = problem.grid(&GPUS).cuts_on([1, 4, 1]).unwrap().subdomains([1, 2, 2]).unwrap();
    for (method, preconditioner) in preconditioned(&METHODS) {
        assert_solved(&problem, &grid, method, preconditioner);
    }
}

#[test]
fn every_solver_gives_each_piece_a_mean_of_zero() {
    let mut problem = rough(&[21, 12], &[[Neumann, Dirichlet], [Periodic; 2]], 0.0, 2);
    for row in problem.k.chunks_mut(21) {
        (row[5], row[13]) = (0.0, 0.0);
    }
    let problem = problem.balanced();
    let grid = problem.grid(&GPUS);
    for (method, preconditioner) in preconditioned(&WITH_MULTIGRID) {
        assert_solved(&problem, &grid, method, preconditioner);
    }
    let single = problem.solve(&grid.precision(Precision::Single), Method::Auto, 1e-10).unwrap();
    assert_close(&single.1, &problem.answer(), 1e-4);
}

/// u is a product of shifted sines on the unit square or cube, and k = 2 + sin 2πx.
fn manufactured_error(axes: usize, n: usize, kinds: [Kind; 2], shift: f64) -> f64 {
    let wave = |axis: usize, x: f64, turn: f64| (TAU * (x + turn) + 0.3 + axis as f64).sin();
    let u = |at: &[f64]| (0..axes).map(|a| wave(a, at[a], 0.0)).product::<f64>();
    let slope = |at: &[f64], along: usize| {
        TAU * (0..axes).map(|a| wave(a, at[a], f64::from(a == along) / 4.0)).product::<f64>()
    };
    let k = |at: &[f64]| 2.0 + (TAU * at[0]).sin();

    let extent = &[n, n + n / 4, n - n / 4][..axes];
    let mut problem = Problem::poisson(extent, &[kinds]);
    problem.spacing = extent.iter().map(|&n| 1.0 / n as f64).collect();
    let centre = |cell| {
        (0..axes).map(|a| (problem.place(cell, a) as f64 + 0.5) / extent[a] as f64).collect()
    };
    let centres: Vec<Vec<f64>> = (0..problem.f.len()).map(centre).collect();
    let f = |at: &[f64]| {
        (shift + k(at) * axes as f64 * TAU * TAU) * u(at) - TAU * (TAU * at[0]).cos() * slope(at, 0)
    };
    problem.f = centres.iter().map(|at| f(at)).collect();
    problem.k = centres.iter().map(|at| k(at)).collect();
    problem.shift.fill(shift);
    for (axis, ends) in problem.sides.iter_mut().enumerate() {
        for (end, (kind, values)) in [0.0, 1.0].into_iter().zip(ends) {
            let first_layer = centres.iter().filter(|at| at[axis] * (extent[axis] as f64) < 1.0);
            for (value, mut at) in values.iter_mut().zip(first_layer.cloned()) {
                at[axis] = end;
                let outward_flux = (2.0 * end - 1.0) * k(&at) * slope(&at, axis);
                *value = if *kind == Neumann { outward_flux } else { u(&at) };
            }
        }
    }
    // Sums of whole waves vanish, so f balances and u has a mean of zero.
    let (_, got) = problem.solve(&problem.grid(&GPUS), Method::Auto, 1e-11).unwrap();
    let squares = got.iter().zip(&centres).map(|(got, at)| (got - u(at)).powi(2));
    (squares.sum::<f64>() / got.len() as f64).sqrt()
}

#[test]
fn manufactured_solutions_converge_at_second_order() {
    for (axes, n) in first_or_all(1, [(2, 32), (3, 16)]) {
        for kinds in [[Dirichlet; 2], [Neumann; 2], [Periodic; 2], [Neumann, Dirichlet]] {
            for shift in [0.0, 5.0] {
                let [coarse, fine] = [n, 2 * n].map(|n| manufactured_error(axes, n, kinds, shift));
                let order = (coarse / fine).log2();
                assert!(
                    (order - 2.0).abs() < 0.1 && fine < 0.01,
                    "{axes}-D, {kinds:?}, {shift}: {order}, {fine}"
                );
            }
        }
    }
}

#[test]
fn faces_can_be_given_directly() {
    let problem =
        rough(&[9, 8, 5], &[[Periodic; 2], [Dirichlet; 2], [Neumann; 2]], 0.2, 3).balanced();
    let [x, y, z] = [0, 1, 2].map(|axis| problem.face_conductivity(axis));
    for split in first_or_all(1, [[2, 2, 2], [1, 1, 1]]) {
        let grid = problem.grid(&GPUS).subdomains(split).unwrap();
        let builder = problem.builder(&grid);
        let operator = builder.clone().face_conductivity([&x, &y, &z]).build().unwrap();
        let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.zeros().unwrap());
        let mut solver =
            Solver::new(&operator, &options(Method::Cg, Preconditioner::None)).unwrap();
        solver.solve(&f, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
        assert_close(&u.download().unwrap(), &problem.answer(), 1e-9);

        let with_x = |x: &[f64]| builder.clone().face_conductivity([x, &y, &z]).build().map(drop);
        let changed = |face: usize, k| [&x[..face], &[k], &x[face + 1..]].concat();
        assert_invalid(with_x(&x[1..]), "has 400 faces across x, not 399");
        assert_invalid(with_x(&changed(12, -1.0)), "face (2, 1, 0) across x is -1");
        assert_invalid(with_x(&changed(9, 7.0)), "as the axis is periodic");
        assert_invalid(builder.face_conductivity([&x, &y]).build(), "needs 3 arrays");
    }
}

#[test]
fn a_right_hand_side_without_an_answer_says_why() {
    let mut problem = Problem::poisson(&[10, 4], &[[Dirichlet, Neumann], [Neumann; 2]]);
    problem.k.chunks_mut(10).for_each(|row| row[6] = 0.0);
    let mut problem = problem.balanced();
    let grid = problem.grid(&GPUS).subdomains([2, 2]).unwrap();
    problem.f[8] += 6.0;
    match problem.solve(&grid, Method::Cg, 1e-10) {
        Err(Error::Unbalanced { cell, cells: 12, mean, .. }) if cell == [7, 0] => {
            assert_close(&[mean], &[0.5], 1e-13);
        }
        other => panic!("{other:?}"),
    }

    let lenient = problem.builder(&grid).imbalance_tolerance(1.0).build().unwrap();
    let mut solver = Solver::new(&lenient, &options(Method::Cg, Preconditioner::None)).unwrap();
    let mut u = grid.zeros().unwrap();
    solver.solve(&grid.upload(&problem.f).unwrap(), &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
    assert_close(&u.download().unwrap(), &problem.clone().balanced().answer(), 1e-10);

    let mut problem = problem.balanced();
    problem.f[26] = 1e-30;
    assert_invalid(
        problem.solve(&grid, Method::Cg, 1e-10),
        "in cell (6, 2) is 1e-30, but must be 0",
    );
    problem.f[26] = f64::NAN;
    assert!(matches!(problem.solve(&grid, Method::Cg, 1e-10), Err(Error::NotFinite { .. })));
}

#[test]
fn bad_sides_are_named() {
    let grid = Grid::new(&GPUS, [5, 3]).unwrap();
    for (condition, words) in [
        (Condition::Periodic, "both ends of y"),
        (Condition::Dirichlet(f64::NAN), "y-high"),
        (Condition::NeumannCells(&[0.0; 3]), "needs 5 values, not 3"),
        (Condition::DirichletCells(&[0.0, 0.0, f64::INFINITY, 0.0, 0.0]), "value 2 on y-high"),
    ] {
        let sides = Sides::all(Condition::Dirichlet(0.0)).high(Axis::Y, condition);
        assert_invalid(Diffusion::new(&grid).sides(sides).build(), words);
    }
    let operator = Diffusion::new(&grid).build().unwrap();
    assert_invalid(operator.fluxes(&grid.zeros().unwrap(), Axis::Z), "no axis z");
}

#[test]
fn a_solver_takes_new_coefficients_and_sides() {
    let first = rough(&[33, 20], &[[Dirichlet; 2]], 0.0, 4);
    let mut second = rough(&[33, 20], &[[Neumann; 2]], 0.15, 5);
    second.spacing.clone_from(&first.spacing);
    let (second, grid) = (second.balanced(), first.grid(&GPUS));
    let periodic = Diffusion::new(&grid).sides(Sides::all(Condition::Periodic)).build().unwrap();
    for method in [Method::Multigrid, Method::Chebyshev] {
        let options = options(method, Preconditioner::Block);
        let mut solver = Solver::new(&Diffusion::new(&grid).build().unwrap(), &options).unwrap();
        for problem in [&first, &second, &first] {
            solver.set_operator(&problem.builder(&grid).build().unwrap()).unwrap();
            let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.zeros().unwrap());
            solver.solve(&f, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
            assert_close(&u.download().unwrap(), &problem.answer(), 1e-9);
        }
        assert_invalid(solver.set_operator(&periodic), "make a new solver");
    }
}

#[test]
fn a_field_can_pass_between_operators_with_other_sides() {
    let [periodic, fixed] =
        [Periodic, Dirichlet].map(|kind| rough(&[20, 9], &[[kind; 2]], 0.0, 6).balanced());
    let grid = periodic.grid(&GPUS);
    let mut u = grid.zeros().unwrap();
    for problem in [&periodic, &fixed, &periodic] {
        let operator = problem.builder(&grid).build().unwrap();
        let mut solver =
            Solver::new(&operator, &options(Method::Cg, Preconditioner::None)).unwrap();
        solver
            .solve(&grid.upload(&problem.f).unwrap(), &mut u, Stop::relative_to_rhs(1e-13))
            .unwrap();
        assert_close(&u.download().unwrap(), &problem.answer(), 1e-10);
    }
}
