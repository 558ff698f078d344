//! Uneven cells, Robin sides and held cells.

use std::f64::consts::PI;

use halocline::{
    Axis, Condition, Cycle, Diffusion, Error, FaceMean, Grid, Method, Precision, Preconditioner,
    Report, Sides, Solver, SolverOptions, Stop,
};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, usual_or_thorough};
use crate::solvers::{METHODS, options};
use crate::transport::{Side, Transport, clustered};
use crate::{GPUS, TWO_GPUS, noise, seeded};

pub fn auto() -> SolverOptions {
    options(Method::Auto, Preconditioner::None)
}

/// Compares u, its fluxes and its flows with the direct solve's, and the flows with the sources.
#[track_caller]
pub fn assert_solved(
    problem: &Transport,
    grid: &Grid,
    options: &SolverOptions,
    is_single: bool,
) -> Report {
    println!("{grid} in {:?}", grid.split());
    let (tolerance, error) = if is_single { (1e-6, 1e-3) } else { (1e-12, 1e-8) };
    let operator = problem.builder(grid).build().unwrap();
    // The first guess must leave no trace.
    let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.upload(&problem.k).unwrap());
    let mut solver = Solver::new(&operator, options).unwrap();
    let report = solver.solve(&f, &mut u, Stop::relative_to_rhs(tolerance)).unwrap();
    let (got, axes) = (u.download().unwrap(), &Axis::ALL[..grid.axes()]);
    let estimated = 30.0 * report.error_estimate.unwrap() + 1e-11;
    assert_close(&got, &problem.answer(), estimated.min(error));
    let stored = |value: f64| if is_single { f64::from(value as f32) } else { value };
    if let Some((mask, values)) = &problem.held {
        assert!((0..got.len()).all(|cell| !mask[cell] || got[cell] == stored(values[cell])));
    }

    for &axis in axes {
        assert_close(
            &operator.fluxes(&u, axis).unwrap(),
            &problem.fluxes(&got, axis as usize),
            0.01 * error,
        );
    }
    let flow = operator.flow(&u).unwrap();
    let parts: Vec<_> =
        axes.iter().flat_map(|&axis| flow.sides.of(axis)).chain([flow.held]).collect();
    let source =
        |cell: usize| problem.volume(cell) * (problem.f[cell] - problem.shift[cell] * got[cell]);
    let sources: Vec<_> =
        (0..got.len()).filter(|&cell| !problem.is_held(cell)).map(source).collect();
    let size = [sources.iter().chain(&parts).map(|it| it.abs()).sum::<f64>()];
    assert_close(
        &[&parts[..], &size].concat(),
        &[&problem.flow(&got)[..], &size].concat(),
        0.1 * error,
    );
    let imbalance = flow.total() - sources.iter().sum::<f64>();
    assert!(imbalance.abs() <= 100.0 * error * size[0], "{imbalance:e} of {size:?}");
    report
}

/// With k over two decades, and held blocks that meet the sides.
pub fn awkward(widths: &[Vec<f64>], kinds: &str) -> Transport {
    let mut problem = Transport::new(widths, kinds);
    problem.k = noise(5, problem.k.len()).iter().map(|x| 100_f64.powf(-x)).collect();
    let is_held = |at: &[f64]| at.iter().all(|x| (x + 0.1) % 0.6 < 0.25);
    let values = problem.each_cell(|at| if is_held(at) { 0.1 + at[0] } else { f64::NAN });
    problem.holding(values)
}

fn assert_a_chip_like_problem_is_solved(precision: Precision) {
    let problem = awkward(&[clustered(21, 1000.0), clustered(18, 30.0)], "RNDR");
    let grid = problem.grid(&GPUS).precision(precision).subdomains([1, 2]).unwrap();
    let report = assert_solved(&problem, &grid, &auto(), precision == Precision::Single);
    assert!(report.iterations <= 30 && report.cycle == Some(Cycle::Algebraic), "{report:?}");
}

#[test]
fn widths_robin_sides_and_held_cells_match_the_direct_solve() {
    for precision in first_or_all(2, [Precision::Double, Precision::Single, Precision::Emulated]) {
        assert_a_chip_like_problem_is_solved(precision);
    }
}

#[test]
fn they_do_so_in_one_and_three_dimensions_and_across_periodic_sides() {
    let cases = [
        (
            vec![
                clustered(7, 10.0),
                noise(1, 8).iter().map(|x| 0.01 + x / 4.0).collect(),
                clustered(9, 200.0),
            ],
            "RDPPNR",
            vec![2, 2, 1],
        ),
        (vec![clustered(700, 1000.0)], "NR", vec![3]),
        (vec![clustered(19, 5.0), vec![0.05]], "PP", vec![2, 1]),
    ];
    for (widths, kinds, split) in first_or_all(1, cases) {
        let problem = awkward(&widths, kinds);
        assert_solved(
            &problem,
            &problem.grid(&TWO_GPUS).subdomains(split).unwrap(),
            &auto(),
            false,
        );
    }
}

#[test]
fn every_symmetric_method_takes_them() {
    let mut problem = awkward(&[clustered(21, 3.0), clustered(18, 2.0)], "RNDR");
    problem.shift.fill(300.0);
    for has_held_cells in [true, false] {
        problem.held = problem.held.filter(|_| has_held_cells);
        let grid = problem.grid(&GPUS).subdomains([1, 2]).unwrap();
        for method in usual_or_thorough(&METHODS[3..], &METHODS[..]) {
            assert_solved(&problem, &grid, &options(*method, Preconditioner::Diagonal), false);
        }
        assert_solved(&problem, &grid, &auto().cycle(Cycle::Geometric), false);
    }
}

/// Each has walls, held cells or a velocity by chance.
pub fn assert_random_problems_are_solved(has_velocity: bool) {
    let all = prop_oneof![
        prop::collection::vec(1..500_usize, 1),
        prop::collection::vec(1..35_usize, 2),
        prop::collection::vec(1..10_usize, 3),
    ];
    let extent = usual_or_thorough(vec![19..24_usize, 15..19].boxed(), all.boxed());
    let ends = usual_or_thorough(&["ND", "RR", "DR", "NN"][..], &["ND", "RR", "DR", "NN", "PP"]);
    let shape =
        (extent, prop::collection::vec(prop::sample::select(ends), 3), [1..3_usize, 1..4, 1..3]);
    let material =
        (0.0..3.0_f64, prop::sample::select(vec![0.0, 0.2]), -1.0..2.0_f64, any::<u32>());
    let cases = if GPUS.adapters()[0].is_software() { usual_or_thorough(4, 16) } else { 40 };
    proptest!(seeded(cases), |((extent, kinds, split) in shape, (decades, walls, speed, seed) in material)| {
        let draw = |stream: usize, count| noise(u64::from(seed) + stream as u64, count).into_iter();
        let widths = |(axis, &cells)| draw(axis, cells).map(|x| 10_f64.powf(-decades * x) / cells as f64).collect();
        let mut problem = Transport::new(&extent.iter().enumerate().map(widths).collect::<Vec<_>>(), &kinds.concat());
        let cells = problem.k.len();
        problem.k = draw(3, cells).map(|x| if x < walls { 0.0 } else { 30_f64.powf(-x) }).collect();
        problem.shift = draw(4, cells).map(|x| 1e4 * (0.1 + x)).collect();
        problem = problem.holding(draw(5, cells).map(|x| if x < 0.1 { x } else { f64::NAN }).collect());
        if has_velocity {
            problem = problem.drifting(10_f64.powf(speed), 10_f64.powf(speed));
        }
        let split: Vec<_> = split.iter().zip(&extent).map(|(parts, cells)| *parts.min(cells)).collect();
        assert_solved(&problem, &problem.grid(&GPUS).subdomains(split)?, &auto(), false);
    });
}

#[test]
fn random_problems_match_the_direct_solve() {
    assert_random_problems_are_solved(false);
}

#[test]
fn a_smoothly_stretched_grid_is_of_second_order() {
    let error = |cells: usize| {
        let edge = |face: usize| (2.0 * face as f64 / cells as f64).exp_m1() / 2_f64.exp_m1();
        let widths: Vec<_> = (0..cells).map(|cell| edge(cell + 1) - edge(cell)).collect();
        let mut problem = Transport::new(&[widths.clone(), widths], "DRNN");
        // u = exp(x)·cos(π y) with k = 1 + x, so that k·∂u/∂x = 2 u at x = 1.
        let exact = |at: &[f64]| at[0].exp() * (PI * at[1]).cos();
        let along_y = |x: f64| -> Vec<_> {
            (0..cells).map(|y| exact(&[x, problem.centre(cells * y)[1]])).collect()
        };
        let ambient = along_y(1.0).iter().map(|u| u * (1.0 + 2.0 / 5.0)).collect();
        problem.sides[0] = [Side::Dirichlet(along_y(0.0)), Side::Robin(vec![5.0; cells], ambient)];
        problem.sides[1] = [(); 2].map(|()| Side::Neumann(vec![0.0; cells]));
        problem.k = problem.each_cell(|at| 1.0 + at[0]);
        problem.f = problem.each_cell(|at| exact(at) * ((1.0 + at[0]) * (PI * PI - 1.0) - 1.0));
        let (_, u) = problem.solve(&problem.grid(&GPUS), &auto(), Stop::error(1e-9)).unwrap();
        u.iter()
            .zip(problem.each_cell(exact))
            .map(|(u, exact)| (u - exact).abs())
            .fold(0.0, f64::max)
    };
    let order = (error(40) / error(80)).log2();
    assert!((1.9..2.1).contains(&order), "{order}");
}

#[test]
fn cells_clustered_at_walls_keep_the_geometric_cycle_quick_on_any_split() {
    let cases = [
        (vec![vec![1.0 / 45.0; 45], clustered(47, 1000.0)], "NRDD", vec![2, 3]),
        (vec![clustered(45, 100.0), clustered(43, 1000.0)], "PPDN", vec![3, 2]),
        (vec![vec![0.2; 5], vec![0.2; 6], clustered(47, 1000.0)], "PPNNDD", vec![1, 2, 2]),
        (vec![clustered(47, 100.0), vec![0.2; 5], vec![0.2; 6]], "DRNNNN", vec![2, 1, 2]),
        (vec![clustered(999, 1000.0)], "RD", vec![4]),
    ];
    for (widths, kinds, split) in first_or_all(1, cases) {
        let problem = Transport::new(&widths, kinds);
        let [whole, parted] =
            [problem.grid(&GPUS), problem.grid(&TWO_GPUS).subdomains(split).unwrap()]
                .map(|grid| problem.solve(&grid, &auto(), Stop::relative_to_rhs(1e-10)).unwrap());
        assert!(
            whole.0.iterations <= 12 && whole.0.cycle == Some(Cycle::Geometric),
            "{:?}",
            whole.0
        );
        assert_eq!(parted.0.iterations, whole.0.iterations);
        [whole, parted].iter().for_each(|(_, u)| assert_close(u, &problem.answer(), 1e-8));
    }
}

#[test]
fn robin_sides_keep_the_geometric_cycle_quick() {
    let grid = Grid::new(&GPUS, [151, 130]).unwrap().spacing([0.01; 2]);
    for transfer in [1e-4, 1.0, 100.0, 1e30] {
        let sides = Sides::all(Condition::Robin { transfer, ambient: 1.0 });
        let operator = Diffusion::new(&grid).sides(sides).build().unwrap();
        let (f, mut u) = (grid.upload(&noise(1, grid.cells())).unwrap(), grid.zeros().unwrap());
        let report =
            Solver::new(&operator, &auto()).unwrap().solve(&f, &mut u, Stop::error(1e-8)).unwrap();
        assert!(
            report.iterations <= 9 && report.cycle == Some(Cycle::Geometric),
            "{transfer}: {report:?}"
        );
    }
}

#[test]
fn means_and_balances_are_weighted_by_volume() {
    let mut problem = Transport::new(&[clustered(21, 50.0), clustered(18, 3.0)], "N");
    for row in problem.k.chunks_mut(21) {
        row[7] = 0.0;
    }
    let mut exact = noise(2, problem.k.len());
    for columns in [0..7, 7..8, 8..21] {
        let cells: Vec<_> =
            (0..exact.len()).filter(|cell| columns.contains(&(cell % 21))).collect();
        let sum = |value: &dyn Fn(usize) -> f64| {
            cells.iter().map(|&it| problem.volume(it) * value(it)).sum::<f64>()
        };
        let mean = sum(&|cell| exact[cell]) / sum(&|_| 1.0);
        cells
            .iter()
            .for_each(|&cell| exact[cell] -= if columns.len() == 1 { exact[cell] } else { mean });
    }
    problem.f = problem.source_of(&exact);
    let (grid, stop) = (problem.grid(&GPUS).subdomains([1, 2]).unwrap(), Stop::error(1e-9));
    assert_close(&problem.solve(&grid, &auto(), stop).unwrap().1, &exact, 1e-8);

    let field = grid.upload(&problem.k).unwrap();
    let open = 1.0 - problem.widths[0][7];
    assert_close(&[field.mean().unwrap(), field.integral().unwrap()], &[open; 2], 1e-14);
    problem.f.iter_mut().zip(&problem.k).for_each(|(f, k)| *f += 3.0 * k);
    let Err(Error::Unbalanced { mean, .. }) = problem.solve(&grid, &auto(), stop) else { panic!() };
    assert_close(&[mean], &[3.0], 1e-9);
    let (operator, mut u) =
        (problem.builder(&grid).imbalance_tolerance(1.0).build().unwrap(), grid.zeros().unwrap());
    Solver::new(&operator, &auto())
        .unwrap()
        .solve(&grid.upload(&problem.f).unwrap(), &mut u, stop)
        .unwrap();
    assert_close(&u.download().unwrap(), &exact, 1e-8);
}

#[test]
fn graded_levels_serve_an_axis_with_no_open_face() {
    let (dx, dy) = (clustered(21, 30.0), clustered(18, 10.0));
    let mut row = Transport::new(std::slice::from_ref(&dx), "D");
    row.sides[0] = [(); 2].map(|()| Side::Dirichlet(vec![0.0]));
    let f = noise(1, 21 * 18);
    let answer_of = |f: &[f64]| Transport { f: f.to_vec(), ..row.clone() }.answer();
    let expected: Vec<_> = f.chunks(21).flat_map(answer_of).collect();

    let grid = Transport::new(&[dx, dy], "D").grid(&GPUS);
    let rows = Diffusion::new(&grid).conductivity_along(Axis::Y, 0.0);
    let rows = rows.sides(Sides::all(Condition::Dirichlet(0.0))).build().unwrap();
    let mut solver = Solver::new(&rows, &auto().cycle(Cycle::Geometric)).unwrap();
    let mut u = grid.zeros().unwrap();
    let report = solver.solve(&grid.upload(&f).unwrap(), &mut u, Stop::error(1e-9)).unwrap();
    assert!(report.iterations <= 12, "{report:?}");
    assert_close(&u.download().unwrap(), &expected, 1e-8);
}

#[test]
fn held_cells_count_as_zero_when_an_operator_is_applied() {
    let mut problem = awkward(&[clustered(21, 50.0), clustered(18, 3.0)], "RNDR");
    problem.shift.fill(2.0);
    let (grid, u) = (problem.grid(&GPUS).subdomains([1, 2]).unwrap(), noise(4, problem.k.len()));
    let mut product = grid.upload(&u).unwrap();
    problem.builder(&grid).build().unwrap().apply(&grid.upload(&u).unwrap(), &mut product).unwrap();

    let unless_held = |values: Vec<f64>| -> Vec<_> {
        let cells = values.into_iter().enumerate();
        cells.map(|(cell, value)| if problem.is_held(cell) { 0.0 } else { value }).collect()
    };
    // The source of zeros is what the values on the sides bring.
    let [whole, sides] = [unless_held(u), vec![0.0; grid.cells()]].map(|u| problem.source_of(&u));
    let expected = whole.iter().zip(sides).map(|(whole, sides)| whole - sides).collect();
    assert_close(&product.download().unwrap(), &unless_held(expected), 1e-13);
}

#[test]
fn an_operator_is_applied_as_it_is_solved() {
    let mut problem = Transport::new(&[clustered(21, 50.0), clustered(18, 3.0)], "RD");
    for side in problem.sides.as_flattened_mut() {
        let (Side::Robin(_, values) | Side::Dirichlet(values)) = side else { unreachable!() };
        values.fill(0.0);
    }
    problem.shift.fill(2.0);
    let (grid, u) = (problem.grid(&GPUS), noise(4, problem.k.len()));
    // With k = 1 on the faces and in the cells, all three give the same.
    let faces = [vec![1.0; 22 * 18], vec![1.0; 21 * 19]];
    let builder = problem.builder(&grid).shift(2.0);
    let others = [
        builder.clone().face_conductivity([&faces[0], &faces[1]]),
        builder.clone().face_mean(FaceMean::Arithmetic),
    ];
    for builder in [builder].into_iter().chain(others) {
        let mut product = grid.zeros().unwrap();
        builder.build().unwrap().apply(&grid.upload(&u).unwrap(), &mut product).unwrap();
        assert_close(&product.download().unwrap(), &problem.source_of(&u), 1e-13);
    }
}

#[test]
fn what_cannot_be_used_is_named_with_its_cell() {
    let grid = Grid::new(&GPUS, [3, 2]).unwrap();
    for (widths, message) in [
        (&[1.0, 0.0, 1.0][..], "along x must be finite and positive, but that of cell 1 is 0"),
        (&[1.0, 1.0, f64::NAN], "cell 2 is NaN"),
        (&[1.0; 2], "must be 3 numbers"),
    ] {
        assert_invalid(grid.clone().widths(Axis::X, widths), message);
    }
    assert_invalid(grid.clone().widths(Axis::Z, [1.0]), "no axis z");
    let plain = Diffusion::new(&grid);
    let robin = |transfer| {
        plain.clone().sides(
            Sides::all(Condition::Neumann(0.0))
                .high(Axis::Y, Condition::RobinCells { transfer, ambient: &[0.0; 3] }),
        )
    };
    let (mask, values) = ([false, false, false, false, true, false], [f64::NAN; 6]);
    let lost = grid.upload(&values).unwrap();
    for (builder, message) in [
        (robin(&[1.0, -2.0, 1.0]), "transfer coefficient 1 on y-high is -2"),
        (robin(&[1.0; 2]), "needs 3 transfer coefficients, not 2"),
        (
            plain.clone().sides(Sides::all(Condition::Robin { transfer: -1.0, ambient: 0.0 })),
            "on x-low is -1",
        ),
        (plain.clone().held(&mask, &values), "held value in cell (1, 1) is NaN"),
        (plain.clone().held(&mask[1..], 0.0), "mask of held cells, a grid of 3 x 2 cells needs 6"),
        (plain.clone().held(&lost, 0.0), "mask of held cells in cell (0, 0) is NaN"),
    ] {
        assert_invalid(builder.build(), message);
    }
}
