//! That multigrid's iterations stay few, whatever the size, the split and the scale.

use halocline::{Grid, Method, Precision};

use crate::command::assert_close;
use crate::needs::first_or_all;
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::problem::{Kind, Problem};
use crate::{GPUS, TWO_GPUS};

/// Noise, and a smooth part, which is what coarse levels are for.
fn poisson(extent: &[usize], kind: Kind) -> Problem {
    let mut problem = Problem::poisson(extent, &[[kind; 2]]);
    let cells = problem.f.len();
    problem.f[..cells / 3].iter_mut().for_each(|f| *f += 1.0);
    if kind != Dirichlet {
        let mean = problem.f.iter().sum::<f64>() / cells as f64;
        problem.f.iter_mut().for_each(|f| *f -= mean);
    }
    problem
}

/// The residual is formed again from the host's fluxes.
#[track_caller]
fn iterations(problem: &Problem, grid: &Grid) -> u32 {
    let (report, u) = problem.solve(grid, Method::Auto, 1e-10).unwrap();
    let mut residual = problem.f.clone();
    for (axis, h) in problem.spacing.iter().enumerate() {
        let (fluxes, stride) =
            (problem.fluxes(&u, axis), problem.extent[..axis].iter().product::<usize>());
        for (cell, r) in residual.iter_mut().enumerate() {
            let face = cell + cell / (stride * problem.extent[axis]) * stride;
            *r += (fluxes[face + stride] - fluxes[face]) / h;
        }
    }
    let norm = |values: &[f64]| values.iter().map(|x| x * x).sum::<f64>().sqrt();
    let share = norm(&residual) / norm(&problem.f);
    println!("{grid} in {:?}: {} iterations to {share:e}", grid.split(), report.iterations);
    // On the largest grids, rounding u leaves more than the tolerance.
    assert!(share < 1e-9 + 8.0 * f64::EPSILON * norm(&u) / norm(&problem.f));
    report.iterations
}

#[test]
fn poisson_takes_at_most_15_iterations_at_any_size() {
    let extents: [&[usize]; 8] = [
        &[131, 97],
        &[997, 2],
        &[33, 29, 37],
        &[64, 64],
        &[257, 257],
        &[1, 997],
        &[32; 3],
        &[150, 3, 41],
    ];
    let large: [&[usize]; 6] =
        [&[1024; 2], &[1025; 2], &[4096; 2], &[128; 3], &[129; 3], &[256; 3]];
    let large = if GPUS.adapters()[0].is_software() { &[] } else { &large[..] };
    for kind in [Dirichlet, Neumann, Periodic] {
        // Each set of periodic axes has kernels of its own, and those for three axes are slow to compile.
        for extent in first_or_all(if kind == Periodic { 2 } else { 3 }, &extents).chain(large) {
            let problem = poisson(extent, kind);
            assert!(iterations(&problem, &problem.grid(&GPUS)) <= 15);
        }
    }
}

#[test]
fn stretched_cells_take_no_more() {
    for spacing in first_or_all(
        3,
        [&[1.0, 1.45][..], &[1.0, 3.0], &[100.0, 1.0], &[1.0, 1.0, 0.05], &[1.0, 8.0, 1.3]],
    ) {
        let mut problem =
            poisson(if spacing.len() == 2 { &[130, 111] } else { &[30, 27, 33] }, Dirichlet);
        problem.spacing = spacing.to_vec();
        assert!(iterations(&problem, &problem.grid(&GPUS)) <= 15);
    }
}

#[test]
fn a_split_changes_the_count_by_at_most_one() {
    for (extent, split) in
        first_or_all(1, [(&[301, 290][..], &[3, 2][..]), (&[45, 41, 43], &[2, 1, 3])])
    {
        for kind in first_or_all(1, [Periodic, Dirichlet]) {
            let problem = poisson(extent, kind);
            let parted = problem.grid(&TWO_GPUS).subdomains(split).unwrap();
            let [parted, whole] =
                [parted, problem.grid(&GPUS)].map(|grid| iterations(&problem, &grid));
            assert!(parted.abs_diff(whole) <= 1);
        }
    }
}

/// A winding channel and two blocks, which conduct 1e8 times better than the rest.
pub fn channel(scale: f64) -> Problem {
    let mut problem = poisson(&[90, 83], Neumann);
    let conducts = |cell: usize| {
        let (x, y) = (cell % 90, cell / 90);
        let turn = if y / 14 % 2 == 0 { 55..60 } else { 5..10 };
        (5..60).contains(&x) && y % 14 < 5
            || turn.contains(&x)
            || (70..81).contains(&x) && y % 40 > 22
    };
    problem.k = (0..90 * 83).map(|cell| scale * if conducts(cell) { 1e6 } else { 1e-2 }).collect();
    problem.shift.fill(1e-3 * scale);
    problem
}

#[test]
fn jumps_of_1e8_are_solved_at_any_scale() {
    for (weights, values) in
        first_or_all(2, [(1e60, 1.0), (1e-60, 1e100), (1.0, 1.0), (1.0, 1e-27), (1e-27, 1e-27)])
    {
        let mut problem = channel(weights);
        problem.f.iter_mut().for_each(|f| *f *= values);
        let (report, u) = problem.solve(&problem.grid(&GPUS), Method::Multigrid, 1e-14).unwrap();
        assert_close(&u, &problem.answer(), 1e-9);
        assert!(report.iterations <= 40, "{weights:e}, {values:e}: {report:?}");
    }
}

#[test]
fn single_precision_reaches_its_floor() {
    for (weights, values) in [(1.0, 1.0), (1.0, 1e-27), (1e-20, 1e-10), (1e20, 1e20)] {
        let mut problem = poisson(&[70, 61], Dirichlet);
        problem.k.fill(weights);
        problem.f.iter_mut().for_each(|f| *f *= values);
        let grid = problem.grid(&GPUS).precision(Precision::Single);
        let (report, u) = problem.solve(&grid, Method::Multigrid, 1e-10).unwrap();
        assert_close(&u, &problem.answer(), 1e-5);
        assert!(report.iterations <= 15, "{weights:e}, {values:e}: {report:?}");
    }
}
