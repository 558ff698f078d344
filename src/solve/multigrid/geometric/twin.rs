//! The cycle in plain f64, for insulated sides. Variants are verified by it, and nothing falls back on it.

use crate::solve::multigrid::bottom::gauss_jordan;
use crate::solve::multigrid::levels::{Level, levels};
use crate::solve::twin::{Twin, combine};

/// One cycle on `b`, for cells of spacing 1.
pub(in crate::solve) fn cycle(matrix: &Twin, b: &[f64]) -> Vec<f64> {
    descend(matrix, b, &levels(matrix.extent, [1.0; 3]))
}

fn descend(matrix: &Twin, b: &[f64], levels: &[Level]) -> Vec<f64> {
    let [fine, coarse, ..] = levels else { return gauss_jordan(|x| matrix.apply(x), b) };
    let residual = |x: &[f64]| combine(1.0, b, -1.0, &matrix.apply(x));
    let smoothed = |start: Vec<f64>| {
        fine.omegas().into_iter().fold(start, |x, omega| {
            let changes = residual(&x).into_iter().zip(&matrix.diagonal).map(|(r, d)| r / d);
            combine(1.0, &x, omega, &changes.collect::<Vec<_>>())
        })
    };
    let extent = coarse.cells.to_array().map(|cells| cells as usize);
    let parent = |i: usize| {
        let [x, y, z] = [0, 1, 2].map(|axis| matrix.place(i, axis) >> fine.merged[axis]);
        x + extent[0] * (y + extent[1] * z)
    };
    let summed = |term: &dyn Fn(usize) -> f64| {
        let mut sums = vec![0.0; extent.iter().product()];
        (0..b.len()).for_each(|i| sums[parent(i)] += term(i));
        sums
    };
    let faces = [0, 1, 2].map(|axis| {
        let gap = |level: &Level, face: usize| match face + 1 == level.cells[axis] as usize {
            true => level.width[axis] + level.last_width[axis],
            false => 2.0 * level.width[axis],
        };
        summed(&|i| match (matrix.place(i, axis), fine.merged[axis]) {
            (face, 1) if face % 2 == 1 => 0.0,
            (face, merged) => matrix.faces[axis][i] * gap(fine, face) / gap(coarse, face >> merged),
        })
    });
    let coarse_matrix = Twin::of_faces(extent, faces, summed(&|i| matrix.shift[i]));

    let x = smoothed(vec![0.0; b.len()]);
    let r = residual(&x);
    let correction = descend(&coarse_matrix, &summed(&|i| r[i]), &levels[1..]);
    smoothed(x.iter().enumerate().map(|(i, x)| x + correction[parent(i)]).collect())
}
