//! One solve, as a state machine.
//!
//! A solve is a series of a method's stages. After each, the driver forms the true residual, and decides by
//! it and by the method's estimate of the error whether another follows.

mod accuracy;
mod algorithm;
mod goal;
mod judge;
mod load;
mod means;
mod residual;
mod workspace;

pub(super) use accuracy::{Accuracy, Basis, Estimate, error_floor};
pub(super) use algorithm::{Algorithm, DriftBound, EndReason, Stage, StageEnd, StageProgress};
pub(super) use goal::Goal;
pub(super) use means::Quantity;
pub(super) use residual::{CorrectionCheck, Metric, Norms, Problem};
pub(super) use workspace::Workspace;

use super::control::Control;
use super::stop::ErrorRule;
use super::{Progress, Report, Status, Stop};
use crate::gpu::{Command, round_trips_of};
use crate::{Error, Result};
use accuracy::ErrorMonitor;

#[derive(Debug)]
pub(super) struct Driver {
    problem: Problem,
    stop: Stop,
    /// Whether the caller's method is multigrid.
    is_multigrid: bool,
    /// Filled in as the solve goes. Its counts leave out the stage under way.
    report: Report,
    /// Present once the first guess has been measured.
    goal: Option<Goal>,
    /// The norms of the true residual, when it was last formed.
    norms: Norms,
    /// The smallest true measure that has been judged too large.
    best_rejected: f64,
    monitor: ErrorMonitor,
    /// The error that goes with the latest residual.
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
    Calibrating,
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
            monitor: ErrorMonitor::default(),
            estimate: None,
            stages: 0,
            phase: Phase::BeforeStage,
            progress: Progress::default(),
        }
    }

    pub fn advance(&mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<Status> {
        let (next, round_trips) = round_trips_of(|| self.advance_phase(work, method));
        self.report.round_trips += round_trips;
        if next? == Next::Running {
            return Ok(Status::Running(self.progress));
        }
        method.describe(&mut self.report);
        self.report.error_estimate = self.error_estimate();
        Ok(Status::Converged(self.report.clone()))
    }

    fn advance_phase(&mut self, work: &mut Workspace, method: &mut dyn Algorithm) -> Result<Next> {
        Ok(match (self.goal, self.phase) {
            (None, _) => self.begin(work, method)?,
            (Some(goal), Phase::BeforeStage) => self.start_stage(work, method, &goal)?,
            (Some(goal), Phase::InStage) => self.iterate(work, method, &goal)?,
            (Some(goal), Phase::BeforeCheck) if work.prepare(method)? => {
                self.phase = Phase::BeforeStage;
                self.judge_error(work, method, &goal)?
            }
            (Some(goal), Phase::Calibrating)
                if method.calibrate_cycle(&mut self.stage(work, &goal))? =>
            {
                self.phase = Phase::BeforeStage;
                self.renew_residual(work)?;
                self.judge_error(work, method, &goal)?
            }
            (Some(_), Phase::BeforeCheck | Phase::Calibrating) => Next::Running,
        })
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
        let tolerance = self.stop.bound(self.report.initial_residual, self.report.rhs_norm);
        let goal = Goal::new(
            &work.system,
            work.scale,
            self.stop,
            tolerance,
            self.norms,
            self.is_multigrid,
        );
        self.goal = Some(goal);
        if goal.is_met_by_first_guess() {
            return self.judge_error(work, method, &goal);
        }
        self.start_stage(work, method, &goal)
    }

    /// Forms the true residual, at a scale that keeps its sums in range.
    fn measure_first_guess(&mut self, work: &mut Workspace) -> Result<()> {
        let (precision, problem) = (work.system.precision(), self.problem.alias());
        work.centre(&problem.solution, Quantity::Value)?;
        let set_held_cells = work.set_held_cells(&problem.solution)?;
        if !set_held_cells.is_empty() {
            work.system.gpus().submit(&set_held_cells)?;
        }
        // A power of two changes no bits, so the last solve's scale serves as long as it can.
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
            true_residual.renew(system, update, &self.problem, residual, *scale, stream)?;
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
        let StageProgress { iterations, metric, measure, end } =
            method.advance(&mut self.stage(work, goal))?;
        let iterations = self.report.iterations + iterations;
        self.progress = Progress { iterations, measure, fraction: goal.fraction(metric, measure) };
        let Some(StageEnd { reason, mut update, bound }) = end else { return Ok(Next::Running) };

        (self.report.iterations, self.report.measure) = (iterations, measure);
        (self.stages, self.phase) = (self.stages + 1, Phase::BeforeStage);
        if let (Some(load), Some(_)) = (&mut work.load, work.system.operator.pieces()) {
            work.system.gpus().submit(&std::mem::take(&mut update))?;
            load.centre(&work.system.operator, &self.problem.solution, Quantity::Value)?;
        }
        update.extend(work.set_held_cells(&self.problem.solution)?);
        self.form_residual(work, &update)?;
        match reason {
            EndReason::Exhausted => self.give_up(work, method, goal),
            EndReason::HandedOver => self.start_stage(work, method, goal),
            EndReason::Finished => {
                let bounded = |it: DriftBound| it.recurrence + it.factor * self.norms.drift();
                let measure = bound.map_or(self.norms.value(metric), bounded);
                self.judge(work, method, goal, metric, measure)
            }
        }
    }
}
