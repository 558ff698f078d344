//! A stopping rule in one solve's numbers: what to iterate to, and what counts as converged.

use super::{Accuracy, Metric, Norms};
use crate::gpu::{Number, Precision};
use crate::solve::control::Control;
use crate::solve::stop::ErrorRule;
use crate::solve::system::System;
use crate::solve::{Norm, Stop, Verdict};

/// The true residual's measure may be this many tolerances...
const TOLERANCES: f64 = 10.0;
/// ...or this many rounding floors.
const FLOORS: f64 = 100.0;

#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Goal {
    stop: Stop,
    precision: Precision,
    /// The factor by which residuals are multiplied on the device.
    pub scale: f64,
    /// The norms of the first guess's residual.
    pub initial: Norms,
    /// What the rule's measure must reach.
    tolerance: f64,
    pub accuracy: Accuracy,
    /// What the next stage iterates to in place of `tolerance`, once only the error is too large.
    refined: Option<f64>,
    is_singular: bool,
    /// Whether the operator is a user's, which may be singular without the solver knowing.
    is_custom: bool,
}

impl Goal {
    /// `tolerance` is what the rule's measure must reach.
    pub fn new(
        system: &System,
        scale: f64,
        stop: Stop,
        tolerance: f64,
        initial: Norms,
        is_multigrid: bool,
    ) -> Self {
        let (precision, is_singular) = (system.precision(), system.operator.pieces().is_some());
        let accuracy = match stop.error_bound() {
            Some(error) => Accuracy::of_error(error, precision),
            None => Accuracy::of_residual(tolerance / initial.rhs_norm(), precision, is_multigrid),
        };
        let is_custom = system.operator.diffusion().is_none();
        Self {
            stop,
            precision,
            scale,
            initial,
            tolerance,
            accuracy,
            refined: None,
            is_singular,
            is_custom,
        }
    }

    /// The metric that the rule reads, while a method with this metric of its own is at work.
    pub fn metric(&self, own: Metric) -> Metric {
        match self.stop.norm {
            Norm::Residual => Metric::Residual,
            Norm::Method => own,
        }
    }

    pub fn refined(self, refined: Option<f64>) -> Self {
        Self { refined, ..self }
    }

    /// This goal, with its tolerance applied to ‖r‖₂, which is all that multigrid measures.
    pub fn for_multigrid(self) -> Self {
        Self { stop: self.stop.by_residual(), ..self }
    }

    pub fn checks_error(&self) -> bool {
        self.stop.error_rule != ErrorRule::Ignored
    }

    pub fn is_refined(&self) -> bool {
        self.refined.is_some()
    }

    pub fn is_met_by_first_guess(&self) -> bool {
        let residual = self.initial.value(Metric::Residual);
        residual == 0.0 || self.stop.norm == Norm::Residual && residual <= self.tolerance
    }

    /// What a recurrence iterates to: the tolerance, unless its squares would underflow first.
    pub fn for_recurrence(&self, metric: Metric) -> f64 {
        self.tolerance.max(self.reach() * self.initial.value(metric))
    }

    /// The share of a residual that a recurrence can leave.
    fn reach(&self) -> f64 {
        let epsilon = self.precision.epsilon();
        match self.precision {
            // Far below anything useful, so that the counts are those of a plain implementation.
            Precision::Double | Precision::Emulated => epsilon * epsilon,
            Precision::Single => epsilon / 64.0,
        }
    }

    /// What a stage that starts from `latest` iterates to. Rounding leaves a little of the residual in a
    /// singular matrix's null space, and a recurrence that gets down to that diverges.
    pub fn for_stage(&self, metric: Metric, latest: &Norms) -> f64 {
        let resolved = self.precision.epsilon().powf(0.75) * latest.value(metric);
        // A guess that is worse than zero sets no lasting standard.
        let norm = |norms: &Norms| norms.value(Metric::Residual);
        let gained = (norm(latest).max(latest.rhs_norm()) / norm(&self.initial)).min(1.0);
        let usual = self.tolerance.max(self.reach() * gained * self.initial.value(metric));
        match self.refined {
            // The driver has projected the null space out of the residual.
            Some(refined) => refined.max(resolved),
            None if self.is_singular => usual.max(resolved).max(latest.floor(metric)),
            None => usual,
        }
    }

    /// What Chebyshev iterates to, given the latest norms of u. It ends a little under the floor:
    /// the residual stalls there, but the smooth part of the error, which it hides, still shrinks.
    pub fn for_chebyshev(&self, latest: &Norms) -> f64 {
        let resolved =
            self.precision.epsilon().powf(2.0 / 3.0) * self.initial.value(Metric::Residual);
        let stalled = (latest.floor(Metric::Residual) / 64.0).min(resolved);
        self.for_stage(Metric::Residual, latest).max(stalled)
    }

    /// The scalars that start a method whose own metric is `own`, on a residual of `latest` norms,
    /// with `limit` iterations left.
    pub fn control(&self, own: Metric, latest: &Norms, limit: u32) -> Control {
        let mut control = Control { limit, ..Control::endless(self.precision, self.scale) };
        control.residual = self.device_sum(Metric::Residual, latest.value(Metric::Residual));
        let norm = latest.value(Metric::Residual) * self.scale;
        control.per_norm = Control::per_norm_for(self.precision, norm);
        control.measure = self.device_sum(own, latest.value(own));
        let metric = self.metric(own);
        let goal = self.device_sum(metric, self.for_stage(metric, latest));
        match self.stop.norm {
            Norm::Residual => control.residual_goal = goal,
            Norm::Method => control.measure_goal = goal,
        }
        if let Some((period, bound)) = self.stop.periodic {
            control.residual_period = period;
            control.residual_goal = self.device_sum(Metric::Residual, bound);
        }
        control
    }

    /// A measure as the device compares it.
    pub fn device_sum(&self, metric: Metric, measure: f64) -> Number {
        // Kept finite in either precision: fast-math may assume that it is.
        self.precision.number(metric.sum_for(measure, self.scale).min(1e37))
    }

    /// The rule's measure according to the device's scalars.
    pub fn measure_in(&self, control: &Control, own: Metric) -> f64 {
        let metric = self.metric(own);
        let sum = if metric == Metric::Residual { control.residual } else { control.measure };
        metric.of_sum(self.precision.value(sum), self.scale)
    }

    /// How much of the way to the goal `measure` has come, on a logarithmic scale.
    pub fn fraction(&self, metric: Metric, measure: f64) -> f64 {
        let initial = self.initial.value(metric);
        let fraction = (initial / measure).ln() / (initial / self.for_recurrence(metric)).ln();
        if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) }
    }

    /// Whether a solve that ran out of iterations had nothing left to gain. The rule has not vouched for
    /// it, and in f32 a first guess can be near the floor, so this asks more than [`Goal::verdict`].
    pub fn is_at_floor(&self, norms: &Norms) -> bool {
        let reduced = self.precision.epsilon().sqrt() * self.initial.value(Metric::Residual);
        norms.value(Metric::Residual) <= reduced.min(FLOORS.sqrt() * norms.floor(Metric::Residual))
    }

    /// Judges the true residual. `measure` is the rule's measure of it, or a bound on that.
    pub fn verdict(&self, norms: &Norms, metric: Metric, measure: f64) -> Option<Verdict> {
        let meets_periodic =
            |(_, bound): (u32, f64)| norms.value(Metric::Residual) <= TOLERANCES * bound;
        let is_met = measure <= TOLERANCES * self.tolerance
            || self.stop.periodic.is_some_and(meets_periodic);
        if is_met || self.stop.error_bound().is_some() {
            Some(Verdict::Tolerance)
        } else {
            // If a custom operator is singular, u grows until the floor has risen to meet the residual.
            let most = self.precision.epsilon().powf(0.25) * norms.rhs_norm();
            let is_doubtful = self.is_custom && norms.value(Metric::Residual) > most;
            (norms.value(metric) <= FLOORS * norms.floor(metric) && !is_doubtful)
                .then_some(Verdict::RoundingFloor)
        }
    }
}
