//! One solve, as a state machine.
//!
//! A solve is a series of a method's stages. After each, the driver forms the true residual, and decides by
//! it and by the method's estimate of the error whether another follows.

mod accuracy;
mod algorithm;
mod balance;
mod goal;
mod load;
mod means;
mod residual;
mod workspace;

pub(super) use accuracy::{Accuracy, Basis, Estimate, error_floor};
pub(super) use algorithm::{Algorithm, DriftBound, End, Reason, Stage, Step};
pub(super) use balance::Balance;
pub(super) use goal::Goal;
pub(super) use residual::{CorrectionCheck, Metric, Norms, Problem};
pub(super) use workspace::Workspace;

use super::control::Control;
use super::stop::ErrorRule;
use super::{Cycle, Progress, Report, Status, Stop, Verdict};
use crate::gpu::{Command, Precision};
use crate::{Error, Result};
use accuracy::{HELPED, Leeway, Referee, Ruling};

#[derive(Debug)]
pub(super) struct Driver {
    problem: Problem,
    stop: Stop,
    /// Whether that is the caller's method.
    is_multigrid: bool,
    /// Filled in as the solve goes. Its counts leave out the stage under way.
    report: Report,
    /// There once the first guess has been measured.
    goal: Option<Goal>,
    /// Of the true residual, when it was last formed.
    norms: Norms,
    /// The smallest true measure that has been judged too large.
    best_rejected: f64,
    referee: Referee,
    /// Of the latest residual.
    estimate: Option<Estimate>,
    stages: u32,
    phase: Phase,
    pub progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    BeforeStage,
    InStage,
    /// A cycle is being prepared to check the answer.
    BeforeCheck,
    InTrial,
}

/// What follows a call's work.
#[derive(PartialEq)]
enum Next {
    Running,
    Converged,
}

impl Driver {
    pub fn new(problem: Problem, stop: Stop, is_multigrid: bool) -> Self {
        Self {
            problem,
            stop,
            is_multigrid,
            report: Report::default(),
            goal: None,
            norms: Norms::default(),
            best_rejected: f64::INFINITY,
            referee: Referee::default(),
            estimate: None,
            stages: 0,
            phase: Phase::BeforeStage,
            progress: Progress::default(),
        }
    }

    pub fn advance(&mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<Status> {
        let next = match (self.goal, self.phase) {
            (None, _) => self.begin(work, method)?,
            (Some(goal), Phase::BeforeStage) => self.start_stage(work, method, &goal)?,
            (Some(goal), Phase::InStage) => self.iterate(work, method, &goal)?,
            (Some(goal), Phase::BeforeCheck) if work.prepare(method)? => {
                self.phase = Phase::BeforeStage;
                self.judge_error(work, method, &goal)?
            }
            (Some(goal), Phase::InTrial) if method.try_cycle(&mut self.stage(work, &goal))? => {
                self.phase = Phase::BeforeStage;
                self.renew_residual(work)?;
                self.judge_error(work, method, &goal)?
            }
            (Some(_), Phase::BeforeCheck | Phase::InTrial) => Next::Running,
        };
        if next == Next::Running {
            return Ok(Status::Running(self.progress));
        }
        method.describe(&mut self.report);
        self.report.error_estimate = self.error_estimate();
        Ok(Status::Converged(self.report.clone()))
    }

    /// Ends as at the iteration limit, which brings u up to date.
    pub fn cancel(mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<()> {
        if self.phase != Phase::InStage {
            return Ok(());
        }
        self.stop = self.stop.max_iterations(0).whatever_the_error();
        method.interrupt(&work.system)?;
        loop {
            match self.advance(work, method) {
                Ok(Status::Running(_)) => {}
                Ok(Status::Converged(_)) | Err(Error::NotConverged { .. }) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    fn begin(&mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<Next> {
        method.begin();
        if !work.prepare(method)? {
            return Ok(Next::Running);
        }
        if let Some(load) = &mut work.load {
            (self.problem.rhs, self.report.dropped_mean) =
                load.form(&work.system.operator, &self.problem.rhs, &mut work.balance)?;
        }
        self.measure_first_guess(work)?;
        self.report.initial_residual = self.report.residual;
        // With b = 0 no iteration ends on zero. Beside a guess this far off, b is lost to rounding too.
        let is_plain = self.stop.error_rule != ErrorRule::Enforced;
        let share = if is_plain { 0.0 } else { work.system.precision().epsilon() };
        let is_noise = self.report.residual <= self.norms.floor(Metric::Residual);
        let is_useless = share * self.report.residual > self.norms.rhs_norm() && !is_noise;
        if is_useless || self.norms.rhs_norm() == 0.0 {
            work.system.gpus().submit(&self.problem.solution.clear()?)?;
            self.measure_first_guess(work)?;
        }
        (self.report.measure, self.progress.measure) = (self.report.residual, self.report.residual);
        self.report.rhs_norm = self.norms.rhs_norm();
        if self.report.rhs_norm == 0.0 {
            load::check_underflow(&work.system.operator)?;
        }
        let rule = (self.stop, self.stop.bound(self.report.initial_residual, self.report.rhs_norm));
        let goal = *self.goal.insert(Goal::new(rule, work, self.norms, self.is_multigrid));
        if goal.is_met_by_first_guess() {
            return self.judge_error(work, method, &goal);
        }
        self.start_stage(work, method, &goal)
    }

    /// Forms the true residual, at a scale that keeps its sums in range.
    fn measure_first_guess(&mut self, work: &mut Workspace) -> Result<()> {
        let (precision, problem) = (work.system.precision(), self.problem.alias());
        // A power of two changes no bits, so the last solve's serves as long as it can.
        if let Some(load) = &mut work.load {
            load.centre(&work.system.operator, &problem.solution)?;
        }
        let mut measure = |work: &mut Workspace| self.renew_residual(work).map(|()| self.norms);
        match measure(work) {
            Ok(norms) if norms.are_well_scaled(precision) => Ok(()),
            Ok(_) | Err(Error::NotFinite { .. }) => {
                work.scale = work.true_residual.scale(&work.system, &problem, &mut work.stream)?;
                measure(work).map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Forms the true residual, whatever the device's scalars were.
    fn renew_residual(&mut self, work: &mut Workspace) -> Result<()> {
        work.system.set_control(&Control::endless(work.system.precision(), work.scale))?;
        self.form_residual(work, &[])
    }

    /// Runs `update`, which brings u up to date, and forms the true residual.
    fn form_residual(&mut self, work: &mut Workspace, update: &[Command]) -> Result<()> {
        let Workspace { system, true_residual, residual, scale, stream, .. } = work;
        self.norms =
            true_residual.renew(system, update, (&self.problem, residual), *scale, stream)?;
        self.report.residual = self.norms.value(Metric::Residual);
        if self.norms.are_finite() {
            return Ok(());
        }
        Err(Error::NotFinite { iterations: self.report.iterations })
    }

    fn stage<'a>(&'a mut self, work: &'a mut Workspace, goal: &'a Goal) -> Stage<'a> {
        Stage {
            system: &work.system,
            stream: &mut work.stream,
            problem: &self.problem,
            goal,
            norms: self.norms,
            limit: self.stop.max_iterations.saturating_sub(self.report.iterations),
            is_first: self.stages == 0,
            opening: work.opening,
            report: &mut self.report,
            load: work.load.as_mut(),
        }
    }

    fn start_stage(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
    ) -> Result<Next> {
        if self.report.iterations >= self.stop.max_iterations {
            return self.give_up(work, method, goal);
        }
        if work.prepare(method)? {
            method.start(&mut self.stage(work, goal))?;
            self.phase = Phase::InStage;
        }
        Ok(Next::Running)
    }

    fn iterate(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
    ) -> Result<Next> {
        let Step { iterations, metric, measure, end } =
            method.advance(&mut self.stage(work, goal))?;
        let iterations = self.report.iterations + iterations;
        self.progress = Progress { iterations, measure, fraction: goal.fraction(metric, measure) };
        let Some(End { reason, mut update, bound }) = end else { return Ok(Next::Running) };

        (self.report.iterations, self.report.measure) = (iterations, measure);
        (self.stages, self.phase) = (self.stages + 1, Phase::BeforeStage);
        if let (Some(load), Some(_)) = (&mut work.load, work.system.operator.pieces()) {
            work.system.gpus().submit(&std::mem::take(&mut update))?;
            load.centre(&work.system.operator, &self.problem.solution)?;
        }
        self.form_residual(work, &update)?;
        match reason {
            Reason::Exhausted => self.give_up(work, method, goal),
            Reason::HandedOver => self.start_stage(work, method, goal),
            Reason::Finished => {
                let bounded = |it: DriftBound| it.recurrence + it.factor * self.norms.drift();
                let measure = bound.map_or(self.norms.value(metric), bounded);
                self.judge(work, method, goal, (metric, measure))
            }
        }
    }

    /// Accepts the solution by its true residual, or restarts while that helps.
    fn judge(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
        (metric, measure): (Metric, f64),
    ) -> Result<Next> {
        if let Some(verdict) = goal.verdict(&self.norms, metric, measure) {
            self.report.verdict = verdict;
            return self.judge_error(work, method, goal);
        }
        if measure >= HELPED * self.best_rejected && !method.escalate() {
            return Err(self.failure(work, method, goal, true));
        }
        self.best_rejected = measure;
        self.restart(work, method, goal.refined(None))
    }

    /// Accepts a solution whose residual will do by its estimated error, or restarts while that helps.
    fn judge_error(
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
            Basis::UntriedCycle => self.phase = Phase::InTrial,
            Basis::UnsuitedCycle if method.escalate() => self.phase = Phase::BeforeCheck,
            _ => return self.follow_ruling(work, method, goal, &estimate),
        }
        Ok(Next::Running)
    }

    fn follow_ruling(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: &Goal,
        estimate: &Estimate,
    ) -> Result<Next> {
        let accuracy = &goal.accuracy;
        let has_iterations = self.report.iterations < self.stop.max_iterations;
        let floor = self.norms.floor(Metric::Residual) / self.report.residual;
        let leeway = Leeway { has_iterations, floor };
        let (mut ruling, wants_check) = match self.stop.error_rule {
            ErrorRule::Enforced => self.referee.rule(estimate, accuracy, leeway),
            _ => (Ruling::Accept, !accuracy.is_settled_by(estimate)),
        };
        let has_failed = matches!(ruling, Ruling::Refine(_) | Ruling::Fail);
        if has_failed && self.referee.has_stalled() && method.escalate() {
            self.referee = Referee::default();
            (ruling, _) = self.referee.rule(estimate, accuracy, leeway);
        }
        if wants_check && method.call_for_check() {
            (self.phase, self.referee) = (Phase::BeforeCheck, Referee::default());
            return Ok(Next::Running);
        }
        let (share, goal) = match ruling {
            Ruling::Accept => return Ok(Next::Converged),
            Ruling::Tolerate => {
                self.report.verdict = Verdict::RoundingFloor;
                return Ok(Next::Converged);
            }
            Ruling::Fail => return Err(self.failure(work, method, goal, has_iterations)),
            Ruling::Refine(share) => (share, *goal),
            Ruling::HandOver(share) => {
                method.hand_over();
                (self.report.handed_over_at, self.best_rejected) =
                    (Some(self.report.iterations), f64::INFINITY);
                (share, goal.for_multigrid())
            }
        };
        if let Some(load) = &mut work.load {
            load.centre(&work.system.operator, &work.residual)?;
        }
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

    /// At the iteration limit.
    fn give_up(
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

    fn error_estimate(&self) -> Option<f64> {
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
