//! Flexible CG with a multigrid cycle M as its preconditioner, and the error that M·r estimates.

use super::cg::{Cg, Flavour, Flexible, Vectors};
use crate::Result;
use crate::gpu::{Command, Kernel};
use crate::grid::{Field, Reduction, Totals};
use crate::solve::control::Control;
use crate::solve::driver::{Algorithm, Estimate, Metric, Reason, Stage, Step};
use crate::solve::multigrid::{Multigrid, Settings};
use crate::solve::system::System;
use crate::solve::tuning::Variant;
use crate::solve::{Apply, Cycle, Report, SolverOptions, SolverState};

const LARGEST: Kernel = Kernel("solve/method/largest");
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

#[derive(Debug)]
pub(super) struct MultigridCg {
    outer: Cg,
    multigrid: Multigrid,
    largest: Totals<3>,
    /// The geometric cycle gives way at the next `prepare`.
    is_switching: bool,
    /// The condition number of M·A that explains the slowest stage of this solve.
    condition: f64,
    /// Whether an estimate has just left M·r in z.
    has_correction: bool,
    /// The latest estimate from the true residual.
    last_error: f64,
    /// An estimate from the recurrence of the stage that has just ended, if that stands in for the next.
    refined_error: Option<f64>,
}

impl MultigridCg {
    pub fn new(
        system: &System,
        residual: &Field,
        options: &SolverOptions,
        variant: Variant,
    ) -> Result<Self> {
        let (tiling, vectors) = (variant.tiling(system), Vectors::new(residual, true)?);
        let tuner = options.tuner.clone().map(|tuner| (tuner, options.expected_solves));
        let settings =
            Settings { tuner, ..Settings::new(system, options.cycle, variant.marching(system)) };
        let largest = LARGEST.shader(system.precision());
        Ok(Self {
            outer: Cg::new(system, tiling, Flavour::Multigrid, vectors)?,
            multigrid: Multigrid::new(system, settings)?,
            largest: Totals::new(system.grid(), largest, tiling, Reduction::Maxima)?,
            is_switching: false,
            condition: 1.0,
            has_correction: false,
            last_error: 1.0,
            refined_error: None,
        })
    }

    /// The error that goes with the residual vector, whose norm is about `norm`. It leaves M·r in z.
    fn by_cycle(&self, stage: &mut Stage<'_>, norm: f64) -> Result<f64> {
        let (system, scale, vectors) = (stage.system, stage.goal.scale, &self.outer.vectors);
        let per_norm = Control::per_norm_for(system.precision(), norm * scale);
        let control = Control { per_norm, ..Control::endless(system.precision(), scale) };
        system.set_control(&control)?;
        let (residual, correction) = (&vectors.residual, &vectors.preconditioned);
        let cycle = self.multigrid.preconditioner().program(residual, correction, correction)?;
        // The device starts on the first passes while the host records the rest.
        let (start, rest) =
            cycle.split_at(cycle.iter().take(3).take_while(|it| !it.is_transfer()).count());
        system.gpus().submit(start)?;
        let unit =
            self.multigrid.output_unit() / scale / system.precision().value(control.per_norm);
        // The cycle shrinks the modes that it is slow on, by up to the condition number.
        let slowness =
            if stage.is_first { 1.0 } else { (self.condition / WELL_CONDITIONED).max(1.0) };
        self.against_solution(stage, rest, (correction, unit * slowness))
    }

    /// Runs `before`, and returns max|`correction`| times `unit` over max|u|. It is at most 1.
    fn against_solution(
        &self,
        stage: &mut Stage<'_>,
        before: &[Command],
        (correction, unit): (&Field, f64),
    ) -> Result<f64> {
        let bindings =
            [("correction", correction.into()), ("solution", (&stage.problem.solution).into())];
        let [change, largest, is_lost] = self.largest.after(before, &bindings, stage.stream)?;
        Ok(if is_lost == 0.0 { (change * unit / largest).min(1.0) } else { 1.0 })
    }
}

impl Algorithm for MultigridCg {
    fn prepare(&mut self, system: &System, budget: u64) -> Result<bool> {
        if std::mem::take(&mut self.is_switching) {
            self.multigrid.switch_to(Cycle::Algebraic);
            (self.condition, self.has_correction) = (1.0, false);
        }
        self.multigrid.prepare(&system.operator, budget)
    }

    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.refined_error = None;
        self.condition = if stage.is_first { 1.0 } else { self.condition };
        let reduction = stage.norms.value(Metric::Residual)
            / stage.goal.for_stage(Metric::Residual, &stage.norms);
        let allowance = ALLOWANCE.0 + ALLOWANCE.1 * reduction.log10().max(0.0);
        let (first, mut later) = (self.multigrid.preconditioner(), self.multigrid.preconditioner());
        later.is_rounded = true;
        let has_correction = std::mem::take(&mut self.has_correction) && !stage.is_first;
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
        // error. A small correction's recurrence starts from the true residual, and is free of that.
        let is_at_floor =
            stage.norms.value(Metric::Residual) <= stage.norms.floor(Metric::Residual);
        let is_small = stage.goal.is_refined() && self.last_error < SMALL_ERROR;
        if is_small
            && is_at_floor
            && self.multigrid.cycle() == Cycle::Algebraic
            && step.measure > 0.0
        {
            // The update reads scalars that the cycle replaces.
            stage.system.gpus().submit(&std::mem::take(&mut end.update))?;
            let error = self.by_cycle(stage, step.measure)?;
            self.refined_error = Some(error + stage.system.precision().epsilon());
        }
        Ok(step)
    }

    fn estimate(&mut self, stage: &mut Stage<'_>, enough: f64) -> Result<Option<Estimate>> {
        if stage.norms.value(Metric::Residual) == 0.0 {
            return Ok(Some(Estimate { error: 0.0, is_trusted: true }));
        }
        if let Some(error) = self.refined_error.take().filter(|_| !stage.is_first) {
            return Ok(Some(Estimate { error, is_trusted: true }));
        }
        let (system, scale, vectors) = (stage.system, stage.goal.scale, &self.outer.vectors);
        let least_shift = system.operator.survey.least_shift;
        if least_shift > 0.0 {
            // max|r|/s bounds the error, and needs no cycle.
            let residual = (&vectors.residual, (scale * least_shift).recip());
            let bound = self.against_solution(stage, &[], residual)?;
            if bound <= enough.min(0.5) {
                return Ok(Some(Estimate { error: bound, is_trusted: true }));
            }
        }
        let error = self.by_cycle(stage, stage.norms.value(Metric::Residual))?;
        (self.has_correction, self.last_error) = (true, error);
        Ok(Some(Estimate { error, is_trusted: !self.multigrid.is_unsuited_to(&system.operator) }))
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
