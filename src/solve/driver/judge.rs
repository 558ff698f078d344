//! What follows a stage: success, failure, another stage, or a closer look at the error.

use super::accuracy::{Decision, ErrorMonitor, PROGRESS_RATIO, Remaining};
use super::{Algorithm, Basis, Driver, Estimate, Goal, Metric, Next, Phase, Quantity, Workspace};
use crate::gpu::Precision;
use crate::solve::stop::ErrorRule;
use crate::solve::{Cycle, Report, Verdict};
use crate::{Error, Result};

impl Driver {
    /// Accepts the solution by its true residual, or restarts while that helps.
    pub(super) fn judge(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
        metric: Metric,
        measure: f64,
    ) -> Result<Next> {
        if let Some(verdict) = goal.verdict(&self.norms, metric, measure) {
            self.report.verdict = verdict;
            return self.judge_error(work, method, goal);
        }
        if measure >= PROGRESS_RATIO * self.best_rejected && !method.escalate() {
            return Err(self.failure(work, method, goal, true));
        }
        self.best_rejected = measure;
        self.restart(work, method, goal.refined(None))
    }

    /// Accepts a solution whose residual will do by its estimated error, or restarts while that helps.
    pub(super) fn judge_error(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
    ) -> Result<Next> {
        let (accuracy, rule) = (&goal.accuracy, self.stop.error_rule);
        if self.report.rhs_norm == 0.0 && work.system.operator.diffusion().is_some() {
            self.estimate = Some(Estimate { error: 0.0, rounding: 0.0, basis: Basis::Bound });
            return Ok(Next::Converged);
        }
        let enough = match rule {
            ErrorRule::Enforced | ErrorRule::Measured => accuracy.wanted,
            ErrorRule::Ignored => 0.3 * accuracy.promised,
        };
        self.estimate = method.estimate(&mut self.stage(work, goal), enough)?;
        let Some(estimate) = self.estimate else { return Ok(Next::Converged) };
        match estimate.basis {
            _ if rule == ErrorRule::Ignored => return Ok(Next::Converged),
            Basis::UncalibratedCycle => self.phase = Phase::Calibrating,
            Basis::UnsuitedCycle if method.escalate() => self.phase = Phase::BeforeCheck,
            _ => return self.act_on_estimate(work, method, goal, &estimate),
        }
        Ok(Next::Running)
    }

    fn act_on_estimate(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
        estimate: &Estimate,
    ) -> Result<Next> {
        let accuracy = &goal.accuracy;
        let has_iterations = self.report.iterations < self.stop.max_iterations;
        let floor = self.norms.floor(Metric::Residual) / self.report.residual;
        let remaining = Remaining { has_iterations, floor };
        let (mut decision, wants_check) = match self.stop.error_rule {
            ErrorRule::Enforced => self.monitor.decide(estimate, accuracy, remaining),
            _ => (Decision::Accept, !accuracy.is_decided_by(estimate)),
        };
        let has_failed = matches!(decision, Decision::Refine(_) | Decision::Fail);
        if has_failed && self.monitor.has_stalled() && method.escalate() {
            self.monitor = ErrorMonitor::default();
            (decision, _) = self.monitor.decide(estimate, accuracy, remaining);
        }
        if wants_check && method.request_check() {
            (self.phase, self.monitor) = (Phase::BeforeCheck, ErrorMonitor::default());
            return Ok(Next::Running);
        }
        let (share, goal) = match decision {
            Decision::Accept => return Ok(Next::Converged),
            Decision::Tolerate => {
                self.report.verdict = Verdict::RoundingFloor;
                return Ok(Next::Converged);
            }
            Decision::Fail => return Err(self.failure(work, method, goal, has_iterations)),
            Decision::Refine(share) => (share, *goal),
            Decision::HandOver(share) => {
                method.hand_over();
                (self.report.handed_over_at, self.best_rejected) =
                    (Some(self.report.iterations), f64::INFINITY);
                (share, goal.for_multigrid())
            }
        };
        work.centre(&work.residual.alias(), Quantity::Load)?;
        self.restart(work, method, goal.refined(Some(self.report.residual * share)))
    }

    fn restart(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: Goal,
    ) -> Result<Next> {
        self.report.restarts += 1;
        (self.goal, self.estimate) = (Some(goal), None);
        self.start_stage(work, method, &goal)
    }

    /// Ends a solve at its iteration limit, with success if nothing was left to gain.
    pub(super) fn give_up(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
    ) -> Result<Next> {
        let rule = goal.verdict(&self.norms, Metric::Residual, self.report.residual);
        // A stage that only refines has started from a residual that met the rule.
        let verdict = rule.filter(|_| goal.is_refined() || self.stop.error_bound().is_some());
        let verdict = verdict.or(goal.is_at_floor(&self.norms).then_some(Verdict::RoundingFloor));
        self.report.verdict = verdict.ok_or_else(|| self.failure(work, method, goal, false))?;
        self.judge_error(work, method, goal)
    }

    pub(super) fn error_estimate(&self) -> Option<f64> {
        self.estimate.map(|estimate| estimate.total()).filter(|error| error.is_finite())
    }

    fn failure(
        &self,
        work: &Workspace,
        method: &dyn Algorithm,
        goal: &Goal,
        stalled: bool,
    ) -> Error {
        let mut report = self.report.clone();
        method.describe(&mut report);
        let is_rounding = self.estimate.is_some_and(|it| goal.accuracy.is_out_of_reach(&it));
        let is_single = work.system.precision() == Precision::Single;
        let advice = match report.cycle {
            _ if work.system.operator.diffusion().is_none() => "",
            _ if !work.system.operator.is_symmetric()
                && (stalled || is_rounding)
                && report.cycle.is_some() =>
            {
                if is_single {
                    "The flow is beyond multigrid in single precision. Use doubles, and see that it enters through a \
                     Dirichlet side"
                } else {
                    "The flow may leave the problem nearly singular. Let it enter through a Dirichlet side and have a \
                     way out, or add a shift"
                }
            }
            _ if is_rounding && is_single => {
                "Rounding the input to single precision moves the answer that much, even with multigrid. Use \
                 doubles, set a tiny shift to 0, or rescale values that are near underflow"
            }
            _ if is_rounding => {
                "Rounding the input moves the answer that much, even with multigrid. Set a tiny shift or \
                 conductivity to 0"
            }
            None => "Try multigrid, which is the default method",
            Some(Cycle::Geometric) => "Try multigrid's algebraic cycle",
            Some(_) if !stalled => "Allow multigrid more iterations",
            Some(_) if is_single => {
                "The problem is beyond multigrid in single precision. Use doubles, or less contrast"
            }
            Some(_) => {
                "The problem is beyond multigrid. Use less contrast, and set a tiny shift or conductivity to 0"
            }
        };
        let Report { iterations, residual, initial_residual, .. } = report;
        let error_estimate = self.error_estimate();
        Error::NotConverged {
            iterations,
            residual,
            initial_residual,
            stalled,
            error_estimate,
            advice,
        }
    }
}
