//! Flexible CG with a multigrid cycle M as its preconditioner, and the error that M·r estimates.

use super::cg::{Cg, Flavour, Flexible, Vectors};
use crate::Result;
use crate::gpu::Precision;
use crate::grid::Field;
use crate::solve::control::Control;
use crate::solve::driver::{Algorithm, Basis, Estimate, Metric, Reason, Stage, Step};
use crate::solve::estimate::{ErrorBound, Probe, relative};
use crate::solve::multigrid::{Multigrid, Settings};
use crate::solve::system::System;
use crate::solve::tuning::Variant;
use crate::solve::{Apply, Cycle, Report, SolverState};

/// The geometric cycle gives way once it is on course for more iterations than the first of these, plus the
/// second for each digit. The algebraic one takes about that many on the hardest problems.
const ALLOWANCE: (f64, f64) = (6.0, 1.8);
/// Rounding has spoilt an algebraic cycle that takes this many iterations. The driver then sees whether a restart
/// helps, and otherwise gives up.
const LONGEST_ALGEBRAIC_STAGE: u32 = 100;
/// A recurrence that corrects no more than this share of u drifts far less than rounding u does.
const SMALL_ERROR: f64 = 1e-4;
/// Up to this condition number of M·A, M·r is the error to within a factor of 3.
const WELL_CONDITIONED: f64 = 6.0;
/// One probe may miss by luck, so up to this many are drawn...
const MOST_PROBES: u32 = 4;
/// ...until the product of their effects, each over an error that would do no harm, is this small.
const UNLUCKY: f64 = 1e-3;

#[derive(Debug)]
pub(super) struct MultigridCg {
    outer: Cg,
    multigrid: Multigrid,
    bound: ErrorBound,
    probe: Probe,
    /// What the probes of this solve have done to u.
    probed: Option<f64>,
    /// The geometric cycle gives way at the next `prepare`.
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

impl MultigridCg {
    pub fn new(
        system: &System,
        residual: &Field,
        settings: Settings,
        variant: Variant,
    ) -> Result<Self> {
        let (tiling, vectors) = (variant.tiling(system), Vectors::new(residual, true)?);
        Ok(Self {
            outer: Cg::new(system, tiling, Flavour::Multigrid, vectors)?,
            multigrid: Multigrid::new(system, settings)?,
            bound: ErrorBound::new(system)?,
            probe: Probe::new(system)?,
            probed: None,
            is_switching: false,
            condition: 1.0,
            has_correction: false,
            last_error: 1.0,
            refined_error: None,
        })
    }

    /// Sets `output` to a multiple of M·`input`, whose norm is about `norm`. Returns max|M·`input`| and max|u|.
    fn cycled(
        &self,
        stage: &mut Stage<'_>,
        [input, output]: [&Field; 2],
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
        // The cycle shrinks the modes that it is slow on, by up to the condition number.
        let slowness = (self.condition / WELL_CONDITIONED).max(1.0);
        let unit = slowness * self.multigrid.output_unit() / precision.value(per_norm);
        Ok((extremes.field * unit, extremes.solution))
    }

    /// The error that goes with the residual vector, whose norm is about `norm`, and max|u|. It leaves M·r in z.
    fn by_cycle(&self, stage: &mut Stage<'_>, norm: f64) -> Result<(f64, f64)> {
        let (Vectors { residual, preconditioned, .. }, scale) =
            (&self.outer.vectors, stage.goal.scale);
        let (error, solution) = self.cycled(stage, [residual, preconditioned], norm * scale)?;
        Ok((relative(error / scale, solution), solution))
    }

    /// What rounding the input may have done, over `solution`, which is max|u|. As much as `error` does no harm.
    fn rounding(&mut self, stage: &mut Stage<'_>, error: f64, solution: f64) -> Result<f64> {
        let rounding = self.bound.of_rounding(stage, solution)?;
        let epsilon = stage.system.precision().epsilon();
        if !rounding.is_loose || rounding.bound <= error {
            return Ok(rounding.bound);
        }
        if self.probed.is_none() {
            let Vectors { product, directions: [output, _], .. } = &self.outer.vectors;
            let harmless = 30.0 * error.min(stage.goal.accuracy.wanted).max(epsilon) * solution;
            let (mut worst, mut chance) = (0.0, 1.0);
            for seed in 0..MOST_PROBES {
                let unit = self.probe.draw(stage, seed, rounding.underflow, product)?;
                let effect = unit * self.cycled(stage, [product, output], 1.0)?.0;
                (worst, chance) = (effect.max(worst), chance * effect / harmless);
                if chance < UNLUCKY {
                    break;
                }
            }
            self.probed = Some(worst);
        }
        Ok(rounding.bound.min(self.probed.unwrap_or_default() / solution + epsilon))
    }
}

impl Algorithm for MultigridCg {
    fn begin(&mut self) {
        (self.condition, self.has_correction) = (1.0, false);
        (self.probed, self.refined_error, self.last_error) = (None, None, 1.0);
    }

    fn prepare(&mut self, system: &System, budget: u64) -> Result<bool> {
        if std::mem::take(&mut self.is_switching) {
            self.multigrid.switch_to(Cycle::Algebraic);
            self.begin();
        }
        self.multigrid.prepare(&system.operator, budget)
    }

    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.refined_error = None;
        let reduction = stage.norms.value(Metric::Residual)
            / stage.goal.for_stage(Metric::Residual, &stage.norms);
        let allowance = ALLOWANCE.0 + ALLOWANCE.1 * reduction.log10().max(0.0);
        let (first, mut later) = (self.multigrid.preconditioner(), self.multigrid.preconditioner());
        later.is_rounded = true;
        let has_correction = std::mem::take(&mut self.has_correction);
        let first = (!has_correction).then_some(&first as &dyn Apply);
        let flexible = Flexible { first, later: Some(&later), rounding: &later.rounding() };
        self.outer.start_with(stage, flexible, |control| {
            control.allowance = if self.multigrid.can_switch() { allowance as u32 } else { 0 };
            if self.multigrid.cycle() == Cycle::Algebraic {
                control.open_most = LONGEST_ALGEBRAIC_STAGE;
            }
            control.excess = 2.0 * reduction.log2() as f32;
        })
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<Step> {
        let mut step = self.outer.advance(stage)?;
        let Some(end) = &mut step.end else { return Ok(step) };
        if end.reason == Reason::HandedOver && !self.escalate() {
            end.reason = Reason::Finished;
        }
        // CG leaves (√κ − 1)/(√κ + 1) in an iteration. The first few say little.
        let left = step.measure / stage.norms.value(step.metric);
        let rate = left.powf(f64::from(step.iterations).recip());
        if step.iterations >= 6 && rate < 1.0 {
            self.condition = self.condition.max(((1.0 + rate) / (1.0 - rate)).powi(2));
        }
        // Rounding u in a conductor leaves a huge residual that sums to nothing, and f32 takes some of it for an
        // error. A small correction's recurrence starts from the true residual, and is free of that,
        // unless it is in f32 itself.
        let is_at_floor =
            stage.norms.value(Metric::Residual) <= stage.norms.floor(Metric::Residual);
        let is_small = stage.goal.is_refined() && self.last_error < SMALL_ERROR;
        if is_small
            && is_at_floor
            && stage.system.precision() != Precision::Single
            && self.multigrid.cycle() == Cycle::Algebraic
            && step.measure > 0.0
        {
            // The update reads scalars that the cycle replaces.
            stage.system.gpus().submit(&std::mem::take(&mut end.update))?;
            self.refined_error = Some(self.by_cycle(stage, step.measure)?);
        }
        Ok(step)
    }

    fn estimate(&mut self, stage: &mut Stage<'_>, enough: f64) -> Result<Option<Estimate>> {
        let (operator, norm) = (&stage.system.operator, stage.norms.value(Metric::Residual));
        let mut basis = Basis::Cycle;
        let mut known = self.refined_error.take();
        if known.is_none() && (operator.survey.least_shift > 0.0 || norm == 0.0) {
            // This bound may spare the cycle.
            let bound = self.bound.of_residual(stage, &self.outer.vectors.residual)?;
            known = (bound.0 <= enough.min(0.5)).then_some(bound);
        }
        let (error, solution) = match known {
            Some(known) => known,
            None => {
                let cycled = self.by_cycle(stage, norm)?;
                (self.has_correction, self.last_error) = (true, cycled.0);
                if self.multigrid.is_unsuited_to(operator) {
                    basis = Basis::UnsuitedCycle;
                }
                cycled
            }
        };
        Ok(Some(Estimate { error, rounding: self.rounding(stage, error, solution)?, basis }))
    }

    fn escalate(&mut self) -> bool {
        self.is_switching = self.multigrid.can_switch();
        self.is_switching
    }

    fn set_operator(&mut self, system: &System) -> Result<()> {
        self.is_switching = false;
        self.multigrid.set_operator(&system.operator)
    }

    fn describe(&self, report: &mut Report) {
        report.cycle = Some(self.multigrid.cycle());
        report.fallback.clone_from(&self.multigrid.fallback);
    }

    fn save(&self, state: &mut SolverState) {
        state.cycle =
            Some(if self.is_switching { Cycle::Algebraic } else { self.multigrid.cycle() });
    }

    fn restore(&mut self, _: &System, state: &SolverState) {
        self.is_switching = false;
        self.multigrid.switch_to(state.cycle.unwrap_or_default());
    }
}
