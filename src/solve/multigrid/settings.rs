//! What a multigrid cycle is made from, and which kind suits an operator.

use super::Marching;
use super::algebraic::Limits;
use crate::gpu::PerKind;
use crate::solve::system::System;
use crate::solve::{Cycle, Operator};
use crate::{Precision, Tuner};

/// Up to this many cells a GPU waits for memory longer than it computes, so it smooths whole tiles at once.
const MOST_TILED_CELLS: u64 = 1_200_000;
/// A level of fewer cells a device is smoothed too soon to hide its exchange.
const LEAST_OVERLAPPED_CELLS: u64 = 2_000_000;
/// With a root of scale beyond this either way, sums over vectors that lack it could leave the range of doubles.
const MOST_MIXED_ROOT: f64 = 1e30;
/// Between diagonals that differ by more, the geometric cycle can miss an error without converging slowly.
const MOST_GEOMETRIC_CONTRAST: f64 = 1e8;
/// Where neighbours' widths differ by more, the geometric cycle's pairs do not follow the cells that are tied.
const STEEPEST_GRADING: f64 = 2.0;
/// Graded levels with more cells than this many grids cost more than algebraic ones.
const MOST_GRADED_GRIDS: f64 = 8.0;
/// Up to this roughness the geometric cycle is sure to be quick.
const NEARLY_UNIFORM: f64 = 10.0;

/// What a [`Multigrid`](super::Multigrid) is made from.
#[derive(Debug, Clone)]
pub(in crate::solve) struct Settings {
    pub cycle: Cycle,
    /// Only CG's iterations on the operator itself can judge the geometric cycle. Without those, `Auto` takes it
    /// only if it is sure to be quick.
    pub is_cautious: bool,
    pub shape: PerKind<Marching>,
    /// Whether the method round the cycle can take the geometric one's output in f32.
    pub may_mix: bool,
    /// No device holds all of a geometric level that has more cells.
    pub most_gathered: f64,
    /// In two dimensions, a device with up to this many cells of a level smooths them by tiles, and otherwise marches.
    pub most_tiled: u64,
    /// A device with this many cells of a level smooths its interior while its halo travels.
    pub least_overlapped: u64,
    pub limits: Limits,
    /// The sparse kernels' tuner, and the number of solves to come. Without a tuner a thread takes a row.
    pub tuner: Option<(Tuner, u64)>,
}

impl Settings {
    pub fn new(system: &System, cycle: Cycle, shape: impl Into<PerKind<Marching>>) -> Self {
        let gpus = system.gpus();
        Self {
            cycle,
            is_cautious: false,
            shape: shape.into(),
            may_mix: false,
            // Up to four planes, and as many layers again for the high sides of thin axes.
            most_gathered: gpus.binding_bytes() as f64 / 64.0,
            most_tiled: if gpus.lead().is_software() { 0 } else { MOST_TILED_CELLS },
            least_overlapped: LEAST_OVERLAPPED_CELLS,
            limits: Limits::for_devices(gpus),
            tuner: None,
        }
    }

    /// The cycle to start with, if the geometric one's coarse levels have so many cells.
    pub(super) fn cycle_for(&self, operator: &Operator, coarse_cells: f64) -> Cycle {
        match self.cycle {
            Cycle::Auto if self.is_rough(operator, coarse_cells) => Cycle::Algebraic,
            Cycle::Auto => Cycle::Geometric,
            named => named,
        }
    }

    /// Whether the coefficients alone rule the geometric cycle out.
    pub(super) fn is_rough(&self, operator: &Operator, coarse_cells: f64) -> bool {
        let is_nearly_uniform =
            operator.diffusion().is_some_and(|form| form.roughness <= NEARLY_UNIFORM);
        // Coarse cells would add up the shifts that stand for held cells, and so stiffen them.
        operator.diffusion().is_some_and(|form| form.largest_held.is_some())
            || !operator.is_symmetric()
            || operator.grid().steepest_grading() > STEEPEST_GRADING
            || coarse_cells > MOST_GRADED_GRIDS * operator.grid().cells() as f64
            || operator.survey.has_jump
            || operator.survey.contrast() > MOST_GEOMETRIC_CONTRAST
            || self.is_cautious && !is_nearly_uniform
    }

    /// Whether the geometric cycle's output can stay in f32.
    pub(super) fn mixes_for(&self, operator: &Operator) -> bool {
        let (grid, root) = (operator.grid(), operator.root_of_scale());
        self.may_mix
            && grid.number_type() != Precision::Single
            // Neighbours form each other's directions, and must round them alike.
            && grid.gpus().are_alike()
            && operator.survey.contrast() <= MOST_GEOMETRIC_CONTRAST
            && root.max(root.recip()) <= MOST_MIXED_ROOT
    }
}
