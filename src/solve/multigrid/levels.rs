//! The geometric levels' sizes, and how much each is smoothed. Neither depends on the split or the device.

use std::f64::consts::PI;
use std::sync::Arc;

use glam::{DVec3, IVec3};

use super::bottom::MOST_UNKNOWNS;
use super::graded_axis::GradedAxis;

/// An axis is coarsened once its spacing is within this factor of the smallest.
pub(super) const STRETCH: f64 = 1.5;
/// A level with this many times fewer cells than the finest can be smoothed more at hardly any cost.
const NEARLY_FREE: f64 = 48.0;
/// A pass over fewer cells takes no less time.
const LAUNCH_CELLS: f64 = 30_000.0;
/// The ω of a flow's Jacobi steps. A larger one is slower at high Péclet numbers, and a smaller at low ones.
const DAMPING: f64 = 0.7;

#[derive(Debug, Clone)]
pub(super) struct Level {
    pub cells: IVec3,
    /// A cell's width, in cells of the finest level. The last cell of an axis has what is left.
    pub width: DVec3,
    pub last_width: DVec3,
    /// 1 along the axes whose cells the next level merges in pairs.
    pub merged: IVec3,
    /// The Jacobi steps before the coarse correction, and again after it.
    pub steps: usize,
    pub smoother: Smoother,
    /// For uneven cells, in place of the widths. Only some pairs along an axis then merge.
    pub graded_axes: Option<Arc<[GradedAxis; 3]>>,
}

/// How the relaxation factors of Jacobi steps are chosen.
#[derive(Debug, Clone, Copy)]
pub(super) enum Smoother {
    /// Together the steps damp the eigenvalues of D⁻¹A from this on.
    Chebyshev(f64),
    /// One ω for all steps, for a flow, whose eigenvalues are not real.
    Damped,
}

impl Smoother {
    /// The relaxation factor ω of each step.
    pub fn omegas(self, steps: usize) -> Vec<f64> {
        match self {
            Self::Chebyshev(lower_bound) => chebyshev_omegas(steps, lower_bound),
            Self::Damped => vec![DAMPING; steps],
        }
    }
}

impl Level {
    /// A level whose cells have width 1. The finest level has `finest_count` cells.
    pub fn new(cells: IVec3, merged: IVec3, finest_count: f64) -> Self {
        let count = cells.as_dvec3().element_product();
        let is_nearly_free = count * NEARLY_FREE <= finest_count && count > LAUNCH_CELLS;
        let steps = if is_nearly_free { 8 } else { 4 };
        // Found by trial. Coarse levels correct less well than the finest, and leave more to smoothing.
        let lower_for_four = if count == finest_count { 0.45 } else { 0.2 };
        let smoother = Smoother::Chebyshev(lower_for_four * (4.0 / steps as f64).powf(1.75));
        Self {
            cells,
            width: DVec3::ONE,
            last_width: DVec3::ONE,
            merged,
            steps,
            smoother,
            graded_axes: None,
        }
    }

    /// The next level's cell over one of its own.
    pub fn parent(&self, axis: usize, cell: i32) -> i32 {
        self.graded_axes
            .as_ref()
            .map_or(cell >> self.merged[axis], |axes| axes[axis].parents[cell as usize])
    }

    pub fn first_child(&self, axis: usize, coarse_cell: i32) -> i32 {
        let evenly = (coarse_cell << self.merged[axis]).min(self.cells[axis]);
        self.graded_axes.as_ref().map_or(evenly, |axes| axes[axis].first_child(coarse_cell) as i32)
    }

    /// The first cell that starts at this index of the finest level, or later.
    pub fn first_from(&self, axis: usize, finest: usize) -> i32 {
        match &self.graded_axes {
            Some(graded_axes) => {
                graded_axes[axis].starts.partition_point(|&start| start < finest) as i32
            }
            None => (finest as f64 / self.width[axis]).ceil() as i32,
        }
    }

    pub fn count(&self) -> f64 {
        self.cells.as_dvec3().element_product()
    }

    pub fn omegas(&self) -> Vec<f64> {
        self.smoother.omegas(self.steps)
    }
}

/// The relaxation factors of Jacobi steps whose product is Chebyshev's polynomial from `lower` to 2. They are in Leja's
/// order, which keeps the values between the steps small.
fn chebyshev_omegas(steps: usize, lower: f64) -> Vec<f64> {
    let upper = 2.0;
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

/// The levels for even cells, from the finest to the coarsest. There are at least two.
pub(super) fn levels(extent: [usize; 3], spacing: [f64; 3]) -> Vec<Level> {
    let finest = DVec3::from(extent.map(|cells| cells as f64));
    let (mut levels, mut width) = (Vec::<Level>::new(), DVec3::ONE);
    while levels.len() < 2 || levels[levels.len() - 1].count() > MOST_UNKNOWNS as f64 {
        let cells = (finest / width).ceil();
        let can_merge = cells.cmpgt(DVec3::ONE);
        let lengths = DVec3::select(can_merge, DVec3::from(spacing) * width, DVec3::INFINITY);
        let merged = can_merge & lengths.cmple(DVec3::splat(STRETCH * lengths.min_element()));
        let plain = Level::new(cells.as_ivec3(), merged.into(), finest.element_product());
        levels.push(Level { width, last_width: finest - (cells - 1.0) * width, ..plain });
        width = DVec3::select(merged, 2.0 * width, width);
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretched_cells_are_merged_along_their_short_side_first() {
        let levels = levels([129, 65, 1], [1.0, 4.0, 1.0]);
        let cells: Vec<_> = levels.iter().map(|level| level.cells.truncate().to_array()).collect();
        assert_eq!(cells, [[129, 65], [65, 65], [33, 65], [17, 33], [9, 17]]);
        assert_eq!(levels[3].last_width.to_array(), [1.0, 1.0, 1.0]);
    }

    #[test]
    fn smoothing_damps_every_mode_and_stays_small_on_the_way() {
        for level in levels([256; 3], [1.0; 3]) {
            let omegas = level.omegas();
            for eigenvalue in (1..=2000).map(|k| f64::from(k) / 1000.0) {
                let left = omegas.iter().fold(1.0, |left: f64, omega| {
                    assert!(left.abs() < 200.0, "{level:?}, {eigenvalue}: {left}");
                    left * (1.0 - omega * eigenvalue)
                });
                assert!(left.abs() < if eigenvalue < 0.45 { 1.0 } else { 0.2 });
            }
        }
    }
}
