//! The CG iterations that open Chebyshev and PPCG, and the eigenvalues' bounds that they estimate.

use super::cg::{Cg, CgKind, Vectors};
use super::krylov::AppliedPreconditioner;
use crate::Result;
use crate::solve::driver::{EndReason, Metric, Stage, StageProgress};
use crate::solve::spectrum::Bounds;
use crate::solve::system::System;
use crate::solve::{Opening, SolverState, Switch};

/// The CG iterations that estimate the lower bound by default...
const DEFAULT_LANCZOS_STEPS: u32 = 30;
/// ...and at least.
const LEAST_LANCZOS_STEPS: u32 = 4;

#[derive(Debug)]
pub(super) struct Opener {
    cg: Cg,
    pub bounds: Option<Bounds>,
    /// Whether the solve under way has had its opening.
    has_opened: bool,
}

impl Opener {
    pub fn new(system: &System, vectors: &Vectors) -> Result<Self> {
        let vectors = vectors.alias(system.is_preconditioned());
        let cg = Cg::new(system, system.default_tiling().into(), CgKind::Plain, vectors)?;
        Ok(Self { cg, bounds: system.exact_bounds(), has_opened: false })
    }

    /// Starts CG if the stage must be an opening. If not, returns the bounds for the method itself.
    pub fn start(&mut self, stage: &mut Stage<'_>) -> Result<Option<Bounds>> {
        self.has_opened &= !stage.is_first;
        let wanted = stage.opening.filter(|opening| !self.has_opened && opening.most > 0);
        let Opening { least, most, until } = match (self.bounds, wanted) {
            (Some(bounds), None) => {
                report_switch(stage, bounds);
                return Ok(Some(bounds));
            }
            (Some(_), Some(wanted)) => wanted,
            (None, _) => {
                let asked = stage.opening.unwrap_or(Opening::iterations(DEFAULT_LANCZOS_STEPS));
                Opening::iterations(asked.least.max(LEAST_LANCZOS_STEPS))
                    .then_until(asked.until, asked.most)
            }
        };
        self.cg.start_with(stage, AppliedPreconditioner::default(), |control| {
            (control.open_least, control.open_most) = (least, most);
            control.open_goal = stage.goal.device_sum(Metric::Preconditioned, until);
        })?;
        Ok(None)
    }

    pub fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        let (progress, _) = self.cg.advance_with_control(stage)?;
        if progress.end.as_ref().is_some_and(|end| end.reason == EndReason::HandedOver) {
            self.has_opened = true;
            if self.bounds.is_none() {
                let history = self.cg.history.read(stage.system, progress.iterations)?;
                self.bounds = Some(Bounds::from_cg(&history, stage.system.upper_bound()));
            }
        }
        Ok(progress)
    }

    pub fn save(&self, state: &mut SolverState) {
        state.lower_bound = self.bounds.map(|bounds| bounds.lower);
    }

    pub fn restore(&mut self, system: &System, state: &SolverState) {
        self.bounds = state.lower_bound.map(|lower| Bounds::new(lower, system.upper_bound()));
    }
}

fn report_switch(stage: &mut Stage<'_>, bounds: Bounds) {
    let reduction = stage.report.residual / stage.goal.for_chebyshev(&stage.norms);
    stage.report.switch.get_or_insert(Switch {
        iterations: stage.report.iterations,
        measure: stage.norms.value(Metric::Preconditioned),
        eigen_min: bounds.lower,
        eigen_max: bounds.upper,
        predicted_steps: bounds.steps_for(reduction).ceil() as u32,
    });
}
