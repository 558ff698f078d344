//! What the driver asks of an iterative method.

use std::fmt::Debug;

use super::load::Load;
use super::{Estimate, Goal, Metric, Norms, Problem, Quantity};
use crate::Result;
use crate::array::Field;
use crate::gpu::{Program, Stream};
use crate::solve::system::System;
use crate::solve::{Opening, Report, SolverState};

/// An iterative method, with its own kernels and vectors. It works in stages: each starts from the true
/// residual, and ends with an update of u.
pub(in crate::solve) trait Algorithm: Debug + Send {
    /// Forgets what the method knew of the last solve's error.
    fn begin(&mut self) {}

    /// Compiles the kernels that only some solves need.
    fn precompile(&self, _system: &System) -> Result<()> {
        Ok(())
    }

    /// Does what must precede a stage, with work of about the cost `budget`. Tells whether that is done.
    fn prepare(&mut self, _system: &System, _budget: u64) -> Result<bool> {
        Ok(true)
    }

    /// Starts a stage.
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()>;

    /// Does one submission's worth of the stage.
    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress>;

    /// Makes the stage end as at its iteration limit.
    fn interrupt(&mut self, system: &System) -> Result<()> {
        system.exhaust()
    }

    /// The error that goes with the true residual. A mere bound will do if it is no more than `enough`.
    fn estimate(&mut self, _stage: &mut Stage<'_>, _enough: f64) -> Result<Option<Estimate>> {
        Ok(None)
    }

    /// Does one submission's worth of calibrating the cycle, which overwrites the residual. Tells whether that is done.
    fn calibrate_cycle(&mut self, _stage: &mut Stage<'_>) -> Result<bool> {
        Ok(true)
    }

    /// Has multigrid make the next estimate, once that is prepared. Tells whether it can.
    fn request_check(&mut self) -> bool {
        false
    }

    /// Leaves the rest of the solve to the multigrid that has checked it.
    fn hand_over(&mut self) {}

    /// Turns to a stronger preconditioner for the next stage, if it has one.
    fn escalate(&mut self) -> bool {
        false
    }

    /// Adds what only the method knows.
    fn describe(&self, _report: &mut Report) {}

    /// Follows the system to a new operator of the same shape.
    fn set_operator(&mut self, _system: &System) -> Result<()> {
        Ok(())
    }

    fn save(&self, _state: &mut SolverState) {}

    fn restore(&mut self, _system: &System, _state: &SolverState) {}
}

/// What a stage works with.
pub(in crate::solve) struct Stage<'a> {
    pub system: &'a System,
    pub stream: &'a mut Stream,
    pub problem: &'a Problem,
    pub goal: &'a Goal,
    /// The norms of the true residual that the stage starts from.
    pub norms: Norms,
    /// The iterations that the stage may do.
    pub limit: u32,
    pub is_first: bool,
    pub opening: Option<Opening>,
    /// The report's `iterations` are those of earlier stages.
    pub report: &'a mut Report,
    pub(super) load: Option<&'a mut Load>,
}

impl Stage<'_> {
    /// Takes the mean on each singular piece out of `field`.
    pub fn centre(&mut self, field: &Field, quantity: Quantity) -> Result<()> {
        self.load
            .iter_mut()
            .try_for_each(|load| load.centre(&self.system.operator, field, quantity))
    }
}

/// How far a stage has come.
pub(in crate::solve) struct StageProgress {
    pub iterations: u32,
    /// What the stopping rule reads, and its latest value.
    pub metric: Metric,
    pub measure: f64,
    pub end: Option<StageEnd>,
}

pub(in crate::solve) struct StageEnd {
    pub reason: EndReason,
    /// Brings u up to date.
    pub update: Program,
    /// Stands in for a measure that the true residual does not give.
    pub bound: Option<DriftBound>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum EndReason {
    /// The stage reached its goal, or can do no better.
    Finished,
    /// The stage reached its iteration limit.
    Exhausted,
    /// Another stage should follow, as after a change of bounds.
    HandedOver,
}

/// The true measure is at most `recurrence` + `factor` × the recurrence's drift.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct DriftBound {
    pub recurrence: f64,
    pub factor: f64,
}
