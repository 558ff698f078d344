//! Finds the largest factor by which a cycle M can fall short of an error.
//!
//! Coarse cells can swallow a barrier, and in a flow the way upstream is one. The error behind it then hardly shows in
//! M·r, and a solve may end before it has slowed down. So the method is tried on a right-hand side that must cross every
//! barrier, until no cell has any of it left.
//!
//! With CG the factor is one over the least eigenvalue of M·A. With BiCGStab it is max|A⁻¹b| over max|M·b|.

use super::outer::Outer;
use crate::Result;
use crate::array::Field;
use crate::gpu::Kernel;
use crate::grid::Sweep;
use crate::solve::control::{Control, EXHAUSTED};
use crate::solve::driver::{Quantity, Stage};
use crate::solve::estimate::ErrorBound;
use crate::solve::lazy::Lazy;
use crate::solve::multigrid::Multigrid;
use crate::solve::spectrum::Bounds;
use crate::solve::system::System;

const CALIBRATION: Kernel = Kernel("solve/method/calibration");
/// The ‖r‖₂ at which a calibration ends. Even a few cells behind a barrier keep more.
const GOAL: f64 = 0.02;
/// The goal in a flow, where each cell starts with 1.
const FLOW_GOAL: f64 = 0.3;
/// A geometric cycle that takes more iterations is not worth judging.
const MOST_ITERATIONS: u32 = 25;
/// Only an eigenvalue below this is of interest.
const UPPER_BOUND: f64 = 2.0;

#[derive(Debug, Default)]
pub(super) struct Calibration {
    sweep: Lazy<Sweep>,
    /// max|M·b| of the calibration under way.
    cycle_peak: f64,
}

impl Calibration {
    pub fn sweep(&self, system: &System) -> Result<&Sweep> {
        self.sweep.get_or_try_init(|| {
            let shader = system.discretisation().shader(CALIBRATION);
            Sweep::new(system.grid(), shader, system.default_tiling())
        })
    }

    /// Queues the right-hand side, and returns about its norm.
    pub fn fill(&self, stage: &mut Stage<'_>, residual: &Field) -> Result<f64> {
        let system = stage.system;
        let bindings = system.discretisation().bindings(&[("residual", residual)]);
        system.gpus().submit(&self.sweep(system)?.bind(&bindings)?)?;
        stage.centre(residual, Quantity::Load)?;
        Ok((system.grid().cells() as f64).sqrt())
    }

    /// Starts the iterations, which overwrite the method's vectors and leave u as it is.
    /// BiCGStab needs max|M·b| as `cycle_peak`.
    pub fn start(
        &mut self,
        stage: &Stage<'_>,
        outer: &mut Outer,
        multigrid: &Multigrid,
        cycle_peak: f64,
    ) -> Result<()> {
        let (precision, is_cg) = (stage.system.precision(), outer.is_cg());
        let start = Control {
            limit: if is_cg { MOST_ITERATIONS } else { multigrid.longest_stage() },
            keeps_per_norm: is_cg.into(),
            per_norm: Control::per_norm_for(precision, (stage.system.grid().cells() as f64).sqrt()),
            residual_goal: precision.number(goal_of(outer).powi(2)),
            unscale: precision.number(0.0),
            ..Control::endless(precision, 1.0)
        };
        self.cycle_peak = cycle_peak;
        outer.start(stage, multigrid.preconditioner(), false, |control| *control = start)
    }

    /// The factor, once the calibration has ended. It may be infinite.
    pub fn advance(
        &self,
        stage: &mut Stage<'_>,
        outer: &mut Outer,
        multigrid: &Multigrid,
        bound: &ErrorBound,
    ) -> Result<Option<f64>> {
        let (progress, control) = outer.advance(stage)?;
        let value = |number| stage.system.precision().value(number);
        if progress.end.is_none() {
            return Ok(None);
        }
        let has_ended = (0.0..=1.001 * goal_of(outer).powi(2)).contains(&value(control.residual));
        match outer {
            // Nothing is left of b if every cell is held or lies in a singular piece.
            Outer::Bicgstab(_) if self.cycle_peak == 0.0 => Ok(Some(1.0)),
            _ if control.status == EXHAUSTED || !has_ended => Ok(Some(f64::INFINITY)),
            Outer::Cg(_) | Outer::MixedCg(..) => {
                // The last iteration ends before its β.
                let mut history =
                    outer.history().expect("it is CG").read(stage.system, control.iteration)?;
                history.pop();
                history.push((value(control.alpha), 0.0));
                let unit = value(control.per_norm) / multigrid.output_unit();
                history.iter_mut().for_each(|(alpha, _)| *alpha *= unit);
                Ok(Some(Bounds::from_cg(&history, UPPER_BOUND).lower.recip()))
            }
            Outer::Bicgstab(bicgstab) => {
                let answer = bound.extremes(stage, &[], &bicgstab.vectors.correction)?.field;
                Ok(Some(if self.cycle_peak.is_finite() {
                    answer / self.cycle_peak
                } else {
                    f64::INFINITY
                }))
            }
        }
    }
}

fn goal_of(outer: &Outer) -> f64 {
    if outer.is_cg() { GOAL } else { FLOW_GOAL }
}
