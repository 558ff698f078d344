//! Geometric levels for uneven cells.
//!
//! Jacobi steps smooth an error only along the axis on which a cell is thinnest. So a pair of cells merges once it is
//! hardly thicker than those of the other axes, and the levels grow even before they shrink along all axes.

use std::sync::Arc;

use glam::IVec3;

use super::bottom::MOST_UNKNOWNS;
use super::graded_axis::GradedAxis;
use super::levels::{Level, STRETCH, Smoother};
use crate::grid::Grid;

/// A pair merges only if it is within this factor of the other axes' mean pair. An even axis has [`STRETCH`] instead.
const OVER_MEAN: f64 = 1.2;
/// A level coarsens slowly if the next keeps more than this share of its cells.
const SLOW_SHARE: f64 = 0.4;
/// A level that coarsens slowly is smoothed from this eigenvalue on. Both numbers were found by trial.
const SLOW_LOWER_BOUND: f64 = 0.3;
/// From this level on every pair merges. Widths that span many decades along two axes would otherwise take hundreds
/// of levels, each nearly as large as the finest.
const MOST_SELECTIVE_LEVELS: usize = 24;

/// As [`levels`](super::levels::levels), where `spacing` is that of the mean cell.
pub(super) fn levels(grid: &Grid, spacing: [f64; 3]) -> Vec<Level> {
    let mut graded_axes = [0, 1, 2].map(|axis| GradedAxis {
        starts: (0..=grid.extent()[axis]).collect(),
        widths: grid.relative_widths(axis),
        parents: Vec::new(),
    });
    let mut levels = Vec::<Level>::new();
    while levels.len() < 2 || levels[levels.len() - 1].count() > MOST_UNKNOWNS as f64 {
        let limits = [0, 1, 2].map(|axis| {
            if levels.len() >= MOST_SELECTIVE_LEVELS {
                return f64::INFINITY;
            }
            let over_mean = if grid.is_uneven_along(axis) { OVER_MEAN } else { STRETCH };
            let limit =
                |other: usize| graded_axes[other].limit_for_other(over_mean) * spacing[other];
            limit((axis + 1) % 3).min(limit((axis + 2) % 3)) / spacing[axis]
        });
        let next = [0, 1, 2].map(|axis| graded_axes[axis].merge(limits[axis]));
        let cells = |graded_axes: &[GradedAxis; 3]| {
            IVec3::from(graded_axes.each_ref().map(|along| along.widths.len() as i32))
        };
        let (own, coarse) = (cells(&graded_axes), cells(&next));
        let mut level = Level::new(own, coarse.cmplt(own).into(), grid.cells() as f64);
        if level.steps == 4 && coarse.as_dvec3().element_product() > SLOW_SHARE * level.count() {
            level.smoother = Smoother::Chebyshev(SLOW_LOWER_BOUND);
        }
        levels.push(Level {
            graded_axes: Some(Arc::new(std::mem::replace(&mut graded_axes, next))),
            ..level
        });
    }
    levels
}

/// The table that shaders/solve/multigrid/graded.wgsl reads, if the levels are graded.
pub(super) fn table(fine: &Level, coarse: &Level, periodic: [bool; 3]) -> Option<Vec<i32>> {
    let (own, next) = (fine.graded_axes.as_deref()?, coarse.graded_axes.as_deref()?);
    let row = |index: usize| {
        let along = [0, 1, 2].map(|axis| {
            let (own, next) = (&own[axis], &next[axis]);
            let (parent, face) =
                (|cell: usize| own.parents.get(cell), index.min(next.widths.len()));
            let child = own.first_child(face as i32);
            let ratio = own.gap(child, periodic[axis]) / next.gap(face, periodic[axis]);
            let is_merged = parent(index).is_some() && parent(index) == parent(index ^ 1);
            [
                *parent(index).unwrap_or(&0),
                is_merged.into(),
                child as i32,
                (ratio as f32).to_bits() as i32,
            ]
        });
        (0..12).map(move |word| along[word % 3][word / 3])
    };
    Some((0..=fine.cells.max_element() as usize).flat_map(row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Axis;
    use crate::gpu::testing::test_gpus;

    /// The number of levels for 400 x 400 cells, whose widths grow by this factor from one side to the other.
    fn level_count(ratio: f64) -> usize {
        let widths: Vec<_> = (0..400).map(|cell| ratio.powf(f64::from(cell) / 399.0)).collect();
        let grid = Grid::new(test_gpus(), [400, 400]).unwrap();
        let grid = grid.widths(Axis::X, &widths).unwrap().widths(Axis::Y, &widths).unwrap();
        levels(&grid, [1.0; 3]).len()
    }

    #[test]
    fn only_extreme_ratios_of_widths_reach_the_cap_on_levels() {
        let counts = [1e3, 1e6, 1e30, 1e140].map(level_count);
        assert!(counts[1] <= MOST_SELECTIVE_LEVELS, "{counts:?}");
        assert!(counts.iter().all(|&count| count <= MOST_SELECTIVE_LEVELS + 6), "{counts:?}");
    }
}
