//! One solve, as a state machine.
//!
//! A solve is a series of a method's stages. After each, the driver forms the true residual, and decides by
//! it and by the method's estimate of the error whether another follows.

mod algorithm;
mod goal;
mod load;
mod means;
mod residual;
mod workspace;

pub(super) use algorithm::{Algorithm, DriftBound, End, Estimate, Reason, Stage, Step};
pub(super) use goal::Goal;
pub(super) use residual::{CorrectionCheck, Metric, Norms, Problem};
pub(super) use workspace::Workspace;

use super::control::Control;
use super::{Progress, Report, Status, Stop, Verdict};
use crate::gpu::Command;
use crate::{Error, Result};

/// A restart has helped if it leaves less than this share of the true residual, or of the estimated error.
const HELPED: f64 = 0.5;
/// A stage that is to reduce the error aims this much lower with the residual: usually, and after one such
/// stage has not helped.
const MARGINS: [f64; 2] = [0.3, 1e-4];

#[derive(Debug)]
pub(super) struct Driver {
    problem: Problem,
    stop: Stop,
    /// Filled in as the solve goes. Its counts leave out the stage under way.
    report: Report,
    /// There once the first guess has been measured.
    goal: Option<Goal>,
    /// Of the true residual, when it was last formed.
    norms: Norms,
    /// The smallest true measure that has been judged too large.
    best_rejected: f64,
    /// The same for the estimated error, and the stages since then.
    best_error: f64,
    vain_stages: usize,
    stages: u32,
    is_in_stage: bool,
    pub progress: Progress,
}

/// What follows a call's work.
#[derive(PartialEq)]
enum Next {
    Running,
    Converged,
}

impl Driver {
    pub fn new(problem: Problem, stop: Stop) -> Self {
        Self {
            problem,
            stop,
            report: Report::default(),
            goal: None,
            norms: Norms::default(),
            best_rejected: f64::INFINITY,
            best_error: f64::INFINITY,
            vain_stages: 0,
            stages: 0,
            is_in_stage: false,
            progress: Progress::default(),
        }
    }

    pub fn advance(&mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<Status> {
        let next = match self.goal {
            None => self.begin(work, method)?,
            Some(goal) if self.is_in_stage => self.iterate(work, method, &goal)?,
            Some(goal) => self.start_stage(work, method, &goal)?,
        };
        if next == Next::Running {
            return Ok(Status::Running(self.progress));
        }
        method.describe(&mut self.report);
        Ok(Status::Converged(self.report.clone()))
    }

    /// Ends as at the iteration limit, which brings u up to date.
    pub fn cancel(mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<()> {
        if !self.is_in_stage {
            return Ok(());
        }
        self.stop.max_iterations = 0;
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
        if !work.prepare(method)? {
            return Ok(Next::Running);
        }
        if let Some(load) = &mut work.load {
            self.problem.rhs = load.form(&work.system.operator, &self.problem.rhs)?;
        }
        self.measure_first_guess(work)?;
        self.report.initial_residual = self.report.residual;
        // No iteration ends on zero, and no other answer is within a rounding of itself.
        if self.norms.rhs_norm() == 0.0 && self.report.residual > 0.0 {
            work.system.gpus().submit(&self.problem.solution.clear()?)?;
            self.measure_first_guess(work)?;
        }
        (self.report.measure, self.progress.measure) = (self.report.residual, self.report.residual);
        self.report.rhs_norm = self.norms.rhs_norm();
        let goal = *self.goal.insert(Goal::new(self.stop, &work.system, work.scale, self.norms));
        if goal.is_met_by_first_guess() {
            return self.judge_error(work, method, &goal);
        }
        self.start_stage(work, method, &goal)
    }

    /// Forms the true residual, at a scale that keeps its sums in range.
    fn measure_first_guess(&mut self, work: &mut Workspace) -> Result<()> {
        let (precision, problem) = (work.system.precision(), self.problem.alias());
        // A power of two changes no bits, so the last solve's serves as long as it can.
        let mut measure = |work: &mut Workspace| {
            work.system.set_control(&Control::endless(precision, work.scale))?;
            self.form_residual(work, &[]).map(|()| self.norms)
        };
        match measure(work) {
            Ok(norms) if norms.are_well_scaled(precision) => Ok(()),
            Ok(_) | Err(Error::NotFinite { .. }) => {
                work.scale = work.true_residual.scale(&work.system, &problem, &mut work.stream)?;
                measure(work).map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Runs `update`, which brings u up to date, and forms the true residual.
    fn form_residual(&mut self, work: &mut Workspace, mut update: &[Command]) -> Result<()> {
        let Workspace { system, load, true_residual, residual, scale, stream, .. } = work;
        if let (Some(load), Some(_)) = (load, system.operator.pieces()) {
            system.gpus().submit(std::mem::take(&mut update))?;
            load.centre(&system.operator, &self.problem.solution)?;
        }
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
            self.is_in_stage = true;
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
        let Some(End { reason, update, bound }) = end else { return Ok(Next::Running) };

        (self.report.iterations, self.report.measure) = (iterations, measure);
        (self.stages, self.is_in_stage) = (self.stages + 1, false);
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
            return Err(self.failure(true));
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
        let checks = self.stop.checks_error;
        let enough = if checks { goal.wanted_error() } else { goal.tolerable_error() };
        let estimate = method.estimate(&mut self.stage(work, goal), enough)?;
        let Some(Estimate { error, is_trusted }) = estimate else { return Ok(Next::Converged) };
        self.report.error_estimate = Some(error);
        let wanted = if is_trusted { enough } else { goal.least_error() };
        if !checks || error <= wanted {
            return Ok(Next::Converged);
        }

        let has_helped = error < HELPED * self.best_error;
        self.vain_stages = if has_helped { 0 } else { self.vain_stages + 1 };
        self.best_error = self.best_error.min(error);
        let is_tolerable = error <= goal.tolerable_error();
        let has_iterations = self.report.iterations < self.stop.max_iterations;
        if is_tolerable && !(has_helped && has_iterations) {
            self.report.verdict =
                if error <= enough { self.report.verdict } else { Verdict::RoundingFloor };
            return Ok(Next::Converged);
        }
        if !has_helped && method.escalate() {
            (self.best_error, self.vain_stages) = (f64::INFINITY, 0);
        }
        let Some(margin) = MARGINS.get(self.vain_stages).filter(|_| has_iterations) else {
            return Err(self.failure(has_iterations));
        };
        if let Some(load) = &mut work.load {
            load.centre(&work.system.operator, &work.residual)?;
        }
        let refined = Some(self.report.residual * margin * wanted / error);
        self.restart(work, method, goal.refined(refined))
    }

    fn restart(
        &mut self,
        work: &mut Workspace,
        method: &mut dyn Algorithm,
        goal: Goal,
    ) -> Result<Next> {
        self.report.restarts += 1;
        (self.goal, self.report.error_estimate) = (Some(goal), None);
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
        let verdict = rule.filter(|_| goal.is_refined());
        let verdict = verdict.or(goal.is_at_floor(&self.norms).then_some(Verdict::RoundingFloor));
        self.report.verdict = verdict.ok_or_else(|| self.failure(false))?;
        self.judge_error(work, method, goal)
    }

    fn failure(&self, stalled: bool) -> Error {
        let Report { iterations, residual, initial_residual, error_estimate, .. } = self.report;
        Error::NotConverged { iterations, residual, initial_residual, stalled, error_estimate }
    }
}
