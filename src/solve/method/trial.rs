//! Finds the largest factor by which a cycle M can fall short of an error: one over the least eigenvalue of M·A.
//!
//! Coarse cells can swallow a barrier. The error behind it then hardly shows in M·r, and a solve may end before it has
//! slowed down. So CG is tried on a right-hand side that must cross every barrier, until no cell has any of it left.

use super::cg::{Cg, Flexible};
use crate::Result;
use crate::gpu::Kernel;
use crate::grid::Sweep;
use crate::solve::control::{Control, EXHAUSTED};
use crate::solve::driver::Stage;
use crate::solve::precondition::Bounds;
use crate::solve::system::System;

const TRIAL: Kernel = Kernel("solve/method/trial");
/// The ‖r‖₂ at which it ends. Even a few cells behind a barrier keep more.
const GOAL: f64 = 0.02;
/// A cycle that takes more iterations is not worth judging.
const MOST_ITERATIONS: u32 = 25;
/// Only an eigenvalue below this is of interest.
const UPPER_BOUND: f64 = 2.0;

#[derive(Debug)]
pub(super) struct Trial(Sweep);

impl Trial {
    pub fn new(system: &System) -> Result<Self> {
        Sweep::new(system.grid(), TRIAL.shader(system.precision()), system.default_tiling())
            .map(Self)
    }

    /// It overwrites CG's vectors, and leaves u as it is.
    pub fn start(&self, stage: &mut Stage<'_>, cg: &mut Cg, cycle: Flexible<'_>) -> Result<()> {
        let (system, precision, residual) =
            (stage.system, stage.system.precision(), &cg.vectors.residual);
        system.gpus().submit(&system.bind(&self.0, &[("residual", residual)])?)?;
        stage.centre(residual)?;
        cg.start_with(stage, cycle, |control| {
            *control = Control {
                limit: MOST_ITERATIONS,
                keeps_per_norm: 1,
                per_norm: Control::per_norm_for(precision, (system.grid().cells() as f64).sqrt()),
                residual_goal: precision.number(GOAL * GOAL),
                unscale: precision.number(0.0),
                ..Control::endless(precision, 1.0)
            }
        })
    }

    /// The factor, once the trial has ended. It may be infinite. `unit` is as `Multigrid::output_unit` gives it.
    pub fn advance(&self, stage: &mut Stage<'_>, cg: &mut Cg, unit: f64) -> Result<Option<f64>> {
        let (step, control) = cg.advance_with_control(stage)?;
        let value = |number| stage.system.precision().value(number);
        if step.end.is_none() {
            return Ok(None);
        }
        if control.status == EXHAUSTED || !(0.0..=GOAL * GOAL).contains(&value(control.residual)) {
            return Ok(Some(f64::INFINITY));
        }
        // The last iteration ends before its β.
        let mut history = cg.history(stage.system, control.iteration)?;
        history.pop();
        history.push((value(control.alpha), 0.0));
        history.iter_mut().for_each(|(alpha, _)| *alpha *= value(control.per_norm) / unit);
        Ok(Some(Bounds::from_cg(&history, UPPER_BOUND).lower.recip()))
    }
}
