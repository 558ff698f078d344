//! The levels' sizes, and how much each is smoothed. Neither depends on the split or the device.

use std::f64::consts::PI;

use glam::{DVec3, IVec3};

use crate::solve::Operator;

/// An axis is coarsened once its spacing is within this factor of the smallest.
const STRETCH: f64 = 1.5;
/// Up to this ratio between diagonals, and without walls, coarse cells represent the fine ones well.
const MILD_CONTRAST: f64 = 1e4;
/// A level with this many times fewer cells than the finest can be smoothed more at little cost.
const CHEAP: f64 = 12.0;
/// The most cells on the coarsest level: a thread for each, in the largest workgroup that every device has.
pub(super) const BOTTOM_CELLS: usize = 256;

#[derive(Debug, Clone, Copy)]
pub(super) struct Level {
    pub cells: IVec3,
    /// In cells of the finest level. The last cell of an axis has what is left.
    pub width: DVec3,
    pub last_width: DVec3,
    /// 1 along the axes whose cells the next level merges in pairs.
    pub merged: IVec3,
    /// The Jacobi steps before the coarse correction, and again after it.
    pub steps: usize,
}

impl Level {
    pub fn count(&self) -> f64 {
        self.cells.as_dvec3().element_product()
    }
}

/// The Jacobi steps on large levels, and on the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) struct Smoothing([usize; 2]);

impl Smoothing {
    pub const LIGHT: Self = Self([4, 4]);
    /// Walls and jumps that coarse cells no longer resolve leave errors that only smoothing can reach.
    pub const HEAVY: Self = Self([4, 16]);

    pub fn of(operator: &Operator) -> Self {
        if let Ok(v) = std::env::var("MG_STEPS") {
            let v: Vec<usize> = v.split(',').map(|x| x.parse().unwrap()).collect();
            return Self([v[0], v[1]]);
        } // EXPERIMENT
        let contrast = operator.survey.upper_bound / operator.survey.least_diagonal;
        let has_walls = operator.diffusion().is_some_and(|form| form.has_walls);
        if has_walls || contrast > MILD_CONTRAST { Self::HEAVY } else { Self::LIGHT }
    }
}

/// From the finest to the coarsest. There are at least two.
pub(super) fn levels(extent: [usize; 3], spacing: [f64; 3], smoothing: Smoothing) -> Vec<Level> {
    let finest = DVec3::from(extent.map(|cells| cells as f64));
    let (mut levels, mut width) = (Vec::<Level>::new(), DVec3::ONE);
    while levels.len() < 2 || levels[levels.len() - 1].count() > BOTTOM_CELLS as f64 {
        let cells = (finest / width).ceil();
        let can_merge = cells.cmpgt(DVec3::ONE);
        let lengths = DVec3::select(can_merge, DVec3::from(spacing) * width, DVec3::INFINITY);
        let merged = can_merge & lengths.cmple(DVec3::splat(STRETCH * lengths.min_element()));
        let is_small = cells.element_product() * CHEAP <= finest.element_product();
        levels.push(Level {
            cells: cells.as_ivec3(),
            width,
            last_width: finest - (cells - 1.0) * width,
            merged: merged.into(),
            steps: smoothing.0[usize::from(is_small)],
        });
        width = DVec3::select(merged, 2.0 * width, width);
    }
    levels
}

/// The weights of `steps` Jacobi steps, whose product is Chebyshev's polynomial on the upper part of
/// D⁻¹A's spectrum. They are in Leja's order, which keeps the values between the steps small.
pub(super) fn gains(steps: usize) -> Vec<f64> {
    let (lower, upper) = (0.35 * (4.0 / steps as f64).powf(1.75), 2.0);
    let cosine = |k: usize| (PI * (k as f64 + 0.5) / steps as f64).cos();
    let mut roots: Vec<_> =
        (0..steps).map(|k| (upper + lower + (upper - lower) * cosine(k)) / 2.0).collect();
    for placed in 1..steps {
        let (before, rest) = roots.split_at_mut(placed);
        // In f32, so that every machine breaks ties alike.
        let distance = |root: &f64| before.iter().map(|b| (root - b).abs()).product::<f64>() as f32;
        rest.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
    }
    roots.into_iter().map(f64::recip).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretched_cells_are_merged_along_their_short_side_first() {
        let levels = levels([129, 65, 1], [1.0, 4.0, 1.0], Smoothing::LIGHT);
        let cells: Vec<_> = levels.iter().map(|level| level.cells.truncate().to_array()).collect();
        assert_eq!(cells, [[129, 65], [65, 65], [33, 65], [17, 33], [9, 17]]);
        assert_eq!(levels[3].last_width.to_array(), [1.0, 1.0, 1.0]);
    }

    #[test]
    fn smoothing_damps_every_mode_and_stays_small_on_the_way() {
        for steps in [4, 8, 16, 32] {
            for eigenvalue in (1..=2000).map(|k| f64::from(k) / 1000.0) {
                let left = gains(steps).into_iter().fold(1.0, |left: f64, gain| {
                    assert!(left.abs() < 200.0, "{steps} steps, {eigenvalue}: {left}");
                    left * (1.0 - gain * eigenvalue)
                });
                assert!(left.abs() < if eigenvalue < 0.35 { 1.0 } else { 0.1 });
            }
        }
    }
}
