//! Geometric levels for uneven cells.
//!
//! Jacobi steps smooth an error only along the axis on which a cell is thinnest. So a pair of cells merges once it is
//! hardly thicker than those of the other axes, and the levels grow even before they shrink along all axes.

use std::sync::Arc;

use glam::IVec3;

use super::bottom::MOST_UNKNOWNS;
use super::levels::{Level, STRETCH, Smoother};
use crate::grid::Grid;

/// A pair merges if it is within this factor of the others' thinnest pairs...
const OVER_THINNEST: f64 = 2.5;
/// ...and within this of their mean pair. An even axis has [`STRETCH`] instead.
const OVER_MEAN: f64 = 1.2;
/// A level that keeps more than this share of its cells is smoothed from this eigenvalue on. Found by trial.
const SLOW_LEVEL: (f64, f64) = (0.4, 0.3);
/// From this level on every pair merges. Widths that span many decades along two axes would otherwise take hundreds
/// of levels, each nearly as large as the finest.
const MOST_SELECTIVE_LEVELS: usize = 24;

/// One level's cells along one axis.
#[derive(Debug)]
pub(super) struct Line {
    /// The finest level's index at which each cell starts, and the one at which the last ends.
    pub starts: Vec<usize>,
    widths: Vec<f64>,
    /// For each cell, and for the layer beyond the last.
    pub parents: Vec<i32>,
}

impl Line {
    /// The widest pair that may merge along another axis.
    fn limit_for_other(&self, over_mean: f64) -> f64 {
        let pairs: Vec<_> = self.widths.chunks_exact(2).map(|pair| pair[0] + pair[1]).collect();
        let mean = |pairs: &[f64]| pairs.iter().sum::<f64>() / pairs.len() as f64;
        // One thin pair by itself is smoothed well enough.
        let runs = pairs.windows(pairs.len().clamp(1, 2));
        (OVER_THINNEST * runs.map(mean).fold(f64::INFINITY, f64::min)).min(over_mean * mean(&pairs))
    }

    /// Merges the pairs of up to this `width`, and returns the next level's line.
    fn merge(&mut self, width: f64) -> Self {
        let mut next = Self { starts: Vec::new(), widths: Vec::new(), parents: Vec::new() };
        for (cell, &own) in self.widths.iter().enumerate() {
            match next.widths.last_mut() {
                Some(partner) if cell % 2 == 1 && *partner + own <= width => *partner += own,
                _ => {
                    next.starts.push(self.starts[cell]);
                    next.widths.push(own);
                }
            }
            self.parents.push(next.widths.len() as i32 - 1);
        }
        self.parents.push(next.widths.len() as i32);
        next.starts.push(self.starts[self.widths.len()]);
        next
    }

    pub fn first_child(&self, coarse_cell: i32) -> usize {
        self.parents.partition_point(|&parent| parent < coarse_cell).min(self.widths.len())
    }

    /// Twice the distance between the centres on both sides of a face, or from a centre to a side.
    fn gap(&self, face: usize, is_periodic: bool) -> f64 {
        let cells = self.widths.len();
        let width = |cell: usize, is_inside| {
            if is_inside || is_periodic { self.widths[cell % cells] } else { 0.0 }
        };
        width(face + cells - 1, face > 0) + width(face, face < cells)
    }
}

/// As [`levels`](super::levels::levels), where `spacing` is that of the mean cell.
pub(super) fn levels(grid: &Grid, spacing: [f64; 3]) -> Vec<Level> {
    let mut lines = [0, 1, 2].map(|axis| Line {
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
            let limit = |other: usize| lines[other].limit_for_other(over_mean) * spacing[other];
            limit((axis + 1) % 3).min(limit((axis + 2) % 3)) / spacing[axis]
        });
        let next = [0, 1, 2].map(|axis| lines[axis].merge(limits[axis]));
        let cells =
            |lines: &[Line; 3]| IVec3::from(lines.each_ref().map(|line| line.widths.len() as i32));
        let (own, coarse) = (cells(&lines), cells(&next));
        let mut level = Level::new(own, coarse.cmplt(own).into(), grid.cells() as f64);
        if level.steps == 4 && coarse.as_dvec3().element_product() > SLOW_LEVEL.0 * level.count() {
            level.smoother = Smoother::Chebyshev(SLOW_LEVEL.1);
        }
        levels.push(Level { lines: Some(Arc::new(std::mem::replace(&mut lines, next))), ..level });
    }
    levels
}

/// What shaders/solve/multigrid/graded.wgsl reads, if the levels are graded.
pub(super) fn table([fine, coarse]: [&Level; 2], periodic: [bool; 3]) -> Option<Vec<i32>> {
    let (own, next) = (fine.lines.as_deref()?, coarse.lines.as_deref()?);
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

    /// Of 400 x 400 cells, whose widths grow by this factor from one side to the other.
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
