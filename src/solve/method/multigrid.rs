//! Flexible CG or BiCGStab with a multigrid cycle M as its preconditioner, and the error that M·r estimates.

use super::calibration::Calibration;
use super::outer::{Outer, OuterVectors};
use crate::Result;
use crate::array::Field;
use crate::gpu::{PerKind, Precision};
use crate::grid::Tiling;
use crate::solve::control::Control;
use crate::solve::driver::{Algorithm, Basis, EndReason, Estimate, Metric, Stage, StageProgress};
use crate::solve::estimate::{ErrorBound, Probe, lost_in_f32, relative};
use crate::solve::lazy::Lazy;
use crate::solve::multigrid::{Multigrid, Settings};
use crate::solve::system::System;
use crate::solve::{Apply, Cycle, Operator, Report, SolverState};

/// The geometric cycle gives way once it is on course for more iterations than this...
const BASE_ALLOWANCE: f64 = 6.0;
/// ...plus this for each digit. The algebraic cycle takes about that many on the hardest problems.
const ALLOWANCE_PER_DIGIT: f64 = 1.8;
/// A recurrence that corrects no more than this share of u drifts far less than rounding u does.
const SMALL_ERROR: f64 = 1e-4;
/// Up to this condition number of M·A, M·r is the error to within a factor of 3.
const WELL_CONDITIONED: f64 = 6.0;
/// Until it is calibrated, the geometric cycle's estimate is raised by the operator's roughness over this. The
/// promise leaves room for the rest.
const TRUSTED_ROUGHNESS: f64 = 50.0;
/// A cycle that can fall short of an error by more than this does not suit the operator.
const MOST_SHORTFALL: f64 = 100.0;
/// One probe may miss by luck, so up to this many are drawn...
const MOST_PROBES: u32 = 4;
/// ...until the product of their effects, each over an error that would do no harm, is this small.
const MISS_PROBABILITY: f64 = 1e-3;

#[derive(Debug)]
pub(super) struct MultigridKrylov {
    outer: Outer,
    tiling: PerKind<Tiling>,
    multigrid: Multigrid,
    bound: ErrorBound,
    probe: Lazy<Probe>,
    calibration: Calibration,
    shortfall: Shortfall,
    /// The cycle gives way to a more robust one at the next `prepare`.
    is_switching: bool,
    /// The condition number of M·A that explains the slowest stage of this solve.
    condition: f64,
    /// Whether an estimate has just left M·r in z.
    has_correction: bool,
    /// The latest estimate from the true residual.
    last_error: f64,
    /// The error by the recurrence of the stage that has just ended, and max|u|, if they stand in for the next
    /// estimate.
    refined_error: Option<(f64, f64)>,
}

/// The factor by which the geometric cycle, or that of a flow, can fall short of an error of the present operator.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Shortfall {
    Unknown,
    Calibrating,
    Known(f64),
}

impl MultigridKrylov {
    /// The method is CG if the matrix allows that, unless it `prefers_bicgstab`.
    pub fn new(
        system: &System,
        residual: &Field,
        mut settings: Settings,
        tiling: PerKind<Tiling>,
        prefers_bicgstab: bool,
    ) -> Result<Self> {
        let is_cg = !prefers_bicgstab
            && system.operator.is_symmetric()
            && approximation(system).is_symmetric();
        settings.is_cautious |= !is_cg || system.operator.diffusion().is_none();
        settings.may_mix = is_cg && system.operator.diffusion().is_some();
        let multigrid = Multigrid::new(system, settings)?;
        let outer = Outer::new(system, residual, &multigrid, tiling, is_cg)?;
        // With a shift, a bound on the residual may spare the cycle.
        let measured = if system.operator.survey.least_shift > 0.0 {
            residual
        } else {
            outer.vectors().preconditioned
        };
        Ok(Self {
            bound: ErrorBound::new(system, measured)?,
            outer,
            tiling,
            multigrid,
            probe: Lazy::default(),
            calibration: Calibration::default(),
            shortfall: Shortfall::Unknown,
            is_switching: false,
            condition: 1.0,
            has_correction: false,
            last_error: 1.0,
            refined_error: None,
        })
    }

    /// Sets `output` to a multiple of M·`input`, whose norm is about `norm`. Returns max|M·`input`| and max|u|.
    fn apply_cycle(
        &self,
        stage: &mut Stage<'_>,
        input: &Field,
        output: &Field,
        norm: f64,
    ) -> Result<(f64, f64)> {
        let (system, precision) = (stage.system, stage.system.precision());
        let per_norm = Control::per_norm_for(precision, norm);
        system
            .set_control(&Control { per_norm, ..Control::endless(precision, stage.goal.scale) })?;
        let cycle = self.multigrid.preconditioner().program(input, output, output)?;
        // The device starts on the first passes while the host records the rest.
        let (start, rest) =
            cycle.split_at(cycle.iter().take(3).take_while(|it| !it.is_transfer()).count());
        system.gpus().submit(start)?;
        let extremes = self.bound.extremes(stage, rest, output)?;
        let unit = underestimate(self.condition) * self.multigrid.output_unit()
            / precision.value(per_norm);
        Ok((extremes.field * unit, extremes.solution))
    }

    /// The error that goes with the residual vector, whose norm is about `norm`, and max|u|. It leaves M·r in z.
    fn error_by_cycle(&self, stage: &mut Stage<'_>, norm: f64) -> Result<(f64, f64)> {
        let (OuterVectors { residual, preconditioned, .. }, scale) =
            (self.outer.vectors(), stage.goal.scale);
        let (error, solution) = self.apply_cycle(stage, residual, preconditioned, norm * scale)?;
        Ok((relative(error / scale, solution), solution))
    }

    /// Whether the true residual is mostly the rounding of u, and has digits that the cycle's f32 lacks. In a
    /// conductor that noise is huge, and the cycle may take it for an error or lose one in it.
    fn is_rounding_noise(stage: &Stage<'_>) -> bool {
        stage.norms.value(Metric::Residual) <= stage.norms.floor(Metric::Residual)
            && stage.system.precision() != Precision::Single
    }

    /// What the cycle's estimate `error` must be multiplied by, and what that rests on. The error is at most `bound`.
    fn safety_factor(
        &self,
        operator: &Operator,
        error: f64,
        bound: f64,
        enough: f64,
    ) -> (f64, Basis) {
        if self.multigrid.is_unsuited_to(operator) {
            return (1.0, Basis::UnsuitedCycle);
        }
        let roughness = operator.diffusion().map_or(1.0, |form| form.roughness);
        let uncalibrated = (roughness / TRUSTED_ROUGHNESS).min(0.1 * bound / error).max(1.0);
        match self.shortfall {
            _ if self.multigrid.cycle() == Cycle::Algebraic && operator.is_symmetric() => {
                (1.0, Basis::Cycle)
            }
            // This comes first, so that a solve does not depend on whether an earlier one has calibrated the cycle.
            _ if uncalibrated == 1.0 || uncalibrated * error <= enough => {
                (uncalibrated, Basis::Cycle)
            }
            Shortfall::Known(f64::INFINITY) if self.multigrid.can_be_shallower() => {
                (uncalibrated, Basis::UnsuitedCycle)
            }
            Shortfall::Known(_) if !operator.is_symmetric() => {
                (self.shortfall_in_flow(operator), Basis::Cycle)
            }
            Shortfall::Known(factor) if factor > MOST_SHORTFALL => {
                (uncalibrated, Basis::UnsuitedCycle)
            }
            Shortfall::Known(factor) => {
                ((underestimate(factor) / underestimate(self.condition)).max(1.0), Basis::Cycle)
            }
            Shortfall::Unknown | Shortfall::Calibrating => (uncalibrated, Basis::UncalibratedCycle),
        }
    }

    /// What a cycle's answer must be multiplied by, as far as calibration has shown that in a flow.
    fn shortfall_in_flow(&self, operator: &Operator) -> f64 {
        match self.shortfall {
            Shortfall::Known(factor) if !operator.is_symmetric() => {
                (factor / underestimate(self.condition)).max(1.0)
            }
            _ => 1.0,
        }
    }

    /// The error from rounding, over `solution`, which is max|u|. As much as `error` does no harm.
    fn rounding_error(&self, stage: &mut Stage<'_>, error: f64, solution: f64) -> Result<f64> {
        let rounding = self.bound.of_rounding(stage, solution)?;
        if !rounding.is_loose || rounding.bound <= error {
            return Ok(rounding.bound);
        }
        let OuterVectors { residual, scratch: [product, output], .. } = self.outer.vectors();
        let epsilon = stage.system.precision().epsilon();
        let harmless = 30.0 * error.min(stage.goal.accuracy.wanted).max(epsilon);
        let (mut worst, mut chance) = (0.0, 1.0);
        for seed in 0..MOST_PROBES {
            let unit = self.probe.get_or_try_init(|| Probe::new(stage.system))?.draw(
                stage,
                seed,
                rounding.underflow,
                solution,
                residual,
                product,
            )?;
            let effect = unit * self.apply_cycle(stage, product, output, 1.0)?.0 / solution;
            (worst, chance) = (effect.max(worst), chance * effect / harmless);
            if chance < MISS_PROBABILITY {
                break;
            }
        }
        Ok(rounding.bound.min((worst + epsilon) * self.shortfall_in_flow(&stage.system.operator)))
    }
}

fn approximation(system: &System) -> &Operator {
    system.operator.approximation().expect("no other operator gets multigrid")
}

/// The factor by which M·r may underestimate the error: a cycle shrinks its slow modes by up to the condition number.
fn underestimate(condition: f64) -> f64 {
    (condition / WELL_CONDITIONED).max(1.0)
}

impl Algorithm for MultigridKrylov {
    fn begin(&mut self) {
        (self.condition, self.has_correction) = (1.0, false);
        (self.refined_error, self.last_error) = (None, 1.0);
        if self.shortfall == Shortfall::Calibrating {
            self.shortfall = Shortfall::Unknown;
        }
    }

    fn precompile(&self, system: &System) -> Result<()> {
        if system.operator.diffusion().is_some() {
            self.probe.get_or_try_init(|| Probe::new(system))?;
            self.calibration.sweep(system)?;
            let OuterVectors { residual, preconditioned, .. } = self.outer.vectors();
            self.bound
                .totals_for(system, residual)
                .and(self.bound.totals_for(system, preconditioned))?;
        }
        if self.multigrid.can_switch() {
            self.outer.precompile(system, self.tiling)?;
        }
        Ok(())
    }

    fn prepare(&mut self, system: &System, budget: u64) -> Result<bool> {
        if std::mem::take(&mut self.is_switching) {
            self.multigrid.switch_to(Cycle::Algebraic);
            if self.multigrid.can_be_shallower() {
                self.multigrid.set_shallow(true);
                self.shortfall = Shortfall::Unknown;
            }
            self.begin();
        }
        let is_ready = self.multigrid.prepare(approximation(system), budget)?;
        self.outer.match_cycle(system, &self.multigrid, self.tiling).map(|()| is_ready)
    }

    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.refined_error = None;
        let reduction = stage.norms.value(Metric::Residual)
            / stage.goal.for_stage(Metric::Residual, &stage.norms);
        let allowance = BASE_ALLOWANCE + ALLOWANCE_PER_DIGIT * reduction.log10().max(0.0);
        let has_correction = std::mem::take(&mut self.has_correction);
        // A user's operator may be far from its approximation, and need many iterations with any cycle.
        let is_own = stage.system.operator.diffusion().is_some();
        self.outer.start(stage, self.multigrid.preconditioner(), has_correction, |control| {
            control.allowance =
                if is_own && self.multigrid.can_switch() { allowance as u32 } else { 0 };
            if is_own && self.multigrid.cycle() == Cycle::Algebraic {
                control.open_most = self.multigrid.longest_stage();
            }
            control.excess = 2.0 * reduction.log2() as f32;
        })
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        let (mut progress, _) = self.outer.advance(stage)?;
        let Some(end) = &mut progress.end else { return Ok(progress) };
        if end.reason == EndReason::HandedOver && !self.escalate() {
            end.reason = EndReason::Finished;
        }
        // CG leaves (√κ − 1)/(√κ + 1) in an iteration. The first few say little.
        let left = progress.measure / stage.norms.value(progress.metric);
        let cycles = progress.iterations * self.outer.cycles_per_iteration();
        let rate = left.powf(f64::from(cycles).recip());
        if cycles >= 6 && rate < 1.0 {
            self.condition = self.condition.max(((1.0 + rate) / (1.0 - rate)).powi(2));
        }
        // A small correction's recurrence starts from the true residual, and is free of the noise that drowns it.
        let is_small = stage.goal.is_refined() && self.last_error < SMALL_ERROR;
        if is_small && Self::is_rounding_noise(stage) && progress.measure > 0.0 {
            // The update reads scalars that the cycle replaces.
            stage.system.gpus().submit(&std::mem::take(&mut end.update))?;
            self.refined_error = Some(self.error_by_cycle(stage, progress.measure)?);
        }
        Ok(progress)
    }

    fn estimate(&mut self, stage: &mut Stage<'_>, enough: f64) -> Result<Option<Estimate>> {
        let (operator, norm) = (&stage.system.operator, stage.norms.value(Metric::Residual));
        if operator.diffusion().is_none() {
            return Ok(None);
        }
        let (refined, mut bounded) = (self.refined_error.take(), (f64::INFINITY, 0.0));
        if refined.is_none()
            && (operator.survey.least_shift > 0.0 || norm == 0.0 && operator.is_symmetric())
        {
            // This bound may spare the cycle.
            bounded = self.bound.of_residual(stage, self.outer.vectors().residual)?;
        }
        let bound = bounded.0;
        let ((error, solution), (safety, basis)) = match refined {
            Some(refined) => (refined, self.safety_factor(operator, refined.0, bound, enough)),
            None if bound <= enough.min(0.5) => (bounded, (1.0, Basis::Cycle)),
            None => {
                let (error, solution) = self.error_by_cycle(stage, norm)?;
                (self.has_correction, self.last_error) = (true, error);
                let lost =
                    if Self::is_rounding_noise(stage) { lost_in_f32(stage, solution) } else { 0.0 };
                (
                    (error + lost.min(0.1 * SMALL_ERROR), solution),
                    self.safety_factor(operator, error, bound, enough),
                )
            }
        };
        Ok(Some(Estimate {
            error: if safety.is_finite() { safety * error } else { safety },
            rounding: self.rounding_error(stage, error, solution)?,
            basis,
        }))
    }

    fn calibrate_cycle(&mut self, stage: &mut Stage<'_>) -> Result<bool> {
        if self.shortfall == Shortfall::Unknown {
            let OuterVectors { residual, preconditioned, .. } = self.outer.vectors();
            let norm = self.calibration.fill(stage, residual)?;
            let cycle_peak = match self.outer {
                Outer::Cg(_) | Outer::MixedCg(..) => 0.0,
                Outer::Bicgstab(_) => {
                    self.apply_cycle(stage, residual, preconditioned, norm)?.0
                        / underestimate(self.condition)
                }
            };
            self.calibration.start(stage, &mut self.outer, &self.multigrid, cycle_peak)?;
            (self.shortfall, self.has_correction) = (Shortfall::Calibrating, false);
        }
        let factor =
            self.calibration.advance(stage, &mut self.outer, &self.multigrid, &self.bound)?;
        if let Some(factor) = factor {
            log::debug!("the cycle can fall short of an error by a factor of {factor:.1}");
            self.shortfall = Shortfall::Known(factor);
        }
        Ok(factor.is_some())
    }

    fn escalate(&mut self) -> bool {
        self.is_switching = self.multigrid.can_switch() || self.multigrid.can_be_shallower();
        self.is_switching
    }

    fn set_operator(&mut self, system: &System) -> Result<()> {
        (self.is_switching, self.shortfall) = (false, Shortfall::Unknown);
        self.multigrid.set_operator(approximation(system))
    }

    fn describe(&self, report: &mut Report) {
        report.cycle = Some(self.multigrid.cycle());
        report.fallback.clone_from(&self.multigrid.fallback);
    }

    fn save(&self, state: &mut SolverState) {
        state.cycle =
            Some(if self.is_switching { Cycle::Algebraic } else { self.multigrid.cycle() });
        state.is_shallow =
            self.multigrid.is_shallow || self.is_switching && self.multigrid.can_be_shallower();
    }

    fn restore(&mut self, _: &System, state: &SolverState) {
        self.is_switching = false;
        self.multigrid.switch_to(state.cycle.unwrap_or_default());
        if self.multigrid.is_shallow != state.is_shallow {
            self.multigrid.set_shallow(state.is_shallow);
            self.shortfall = Shortfall::Unknown;
        }
    }
}
