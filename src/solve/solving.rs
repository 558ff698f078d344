//! One solve, as a state machine.
//!
//! A solve is a series of stages. Each starts from the true residual and ends by adding its correction
//! to u and forming that residual again, which decides whether another follows.

use super::cg::{Cg, Vectors};
use super::chebyshev::{self, Brief, Ending};
use super::control::{Control, EXHAUSTED, OPENED, RUNNING};
use super::device_loop::DeviceLoop;
use super::equipment::{Accelerated, Equipment, Kernels, MOST_DEFAULT_INNER_STEPS, Outer};
use super::goal::Goal;
use super::jacobi::Jacobi;
use super::polynomial::Polynomial;
use super::residual::{Gauge, Measures, Problem};
use super::rounded::RoundedSteps;
use super::spectrum::Bounds;
use super::{Apply, Opening, Progress, Report, Status, Stop, Switch, Verdict};
use crate::gpu::{Command, Program};
use crate::{Error, Result};

/// The CG iterations that estimate the lower bound: by default, and at least.
const ESTIMATING: (u32, u32) = (30, 4);
/// A restart has helped if it leaves less than this share of the true residual.
const HELPED: f64 = 0.5;

#[derive(Debug)]
pub(super) struct Solving {
    problem: Problem,
    stop: Stop,
    /// Filled in as the solve goes. Its counts leave out the stage under way.
    report: Report,
    /// Both are there once the first guess has been measured.
    under_way: Option<(Goal, Stage)>,
    /// The true residual when it was last formed.
    latest: Measures,
    /// The smallest true measure that has been judged too large.
    best_rejected: f64,
    has_opened: bool,
    pub progress: Progress,
}

#[derive(Debug)]
enum Stage {
    /// Iterations that the device ends by itself.
    Loop {
        kind: LoopKind,
        feed: DeviceLoop,
        expected_iterations: f64,
    },
    Chebyshev {
        run: Box<chebyshev::Run>,
        is_rounded: bool,
    },
}

#[derive(Debug, Clone, Copy)]
enum LoopKind {
    Jacobi,
    Cg,
    Ppcg { bounds: Bounds, inner_steps: u32 },
}

impl LoopKind {
    fn own_gauge(self) -> Gauge {
        if matches!(self, Self::Jacobi) { Gauge::Change } else { Gauge::Preconditioned }
    }
}

/// What follows a call's work.
enum Next {
    Stage(Stage),
    Converged,
}

impl Solving {
    pub fn new(problem: Problem, stop: Stop) -> Self {
        let (report, latest) = Default::default();
        Self {
            problem,
            stop,
            report,
            under_way: None,
            latest,
            best_rejected: f64::INFINITY,
            has_opened: false,
            progress: Progress::default(),
        }
    }

    pub fn advance(&mut self, kit: &mut Equipment) -> Result<Status> {
        let mut progress = self.progress;
        let (goal, next) = match self.under_way.take() {
            None => {
                let begun = self.begin(kit)?;
                progress.measure = self.report.measure;
                begun
            }
            Some((goal, Stage::Loop { kind, feed, expected_iterations })) => (
                goal,
                self.advance_loop(kit, &goal, (kind, feed, expected_iterations), &mut progress)?,
            ),
            Some((goal, Stage::Chebyshev { run, is_rounded })) => {
                (goal, self.advance_chebyshev(kit, &goal, (run, is_rounded), &mut progress)?)
            }
        };
        Ok(match next {
            Next::Converged => Status::Converged(self.report.clone()),
            Next::Stage(stage) => {
                (self.under_way, self.progress) = (Some((goal, stage)), progress);
                Status::Running(progress)
            }
        })
    }

    /// Ends as at the iteration limit, which brings u up to date.
    pub fn cancel(mut self, kit: &mut Equipment) -> Result<()> {
        self.stop.max_iterations = 0;
        match &mut self.under_way {
            None => return Ok(()),
            Some((_, Stage::Loop { .. })) => kit.system.exhaust()?,
            Some((_, Stage::Chebyshev { run, .. })) => run.exhaust(),
        }
        loop {
            match self.advance(kit) {
                Ok(Status::Running(_)) => {}
                Ok(Status::Converged(_)) | Err(Error::NotConverged { .. }) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    fn begin(&mut self, kit: &mut Equipment) -> Result<(Goal, Next)> {
        if let (Kernels::Multigrid { cycle, .. }, false) = (&kit.kernels, kit.has_levels) {
            cycle.form_levels(&kit.system.operator)?;
            kit.has_levels = true;
        }
        if let Some(load) = &mut kit.load {
            self.problem.rhs = load.form(&kit.system.operator, &self.problem.rhs)?;
        }
        self.measure_first_guess(kit)?;
        self.report.initial_residual = self.report.residual;
        // No iteration ends on zero, and no other answer is within a rounding of itself.
        if self.latest.rhs_norm() == 0.0 && self.report.residual > 0.0 {
            kit.system.gpus().submit(&self.problem.solution.clear()?)?;
            self.measure_first_guess(kit)?;
        }
        self.report.measure = self.report.residual;
        self.report.rhs_norm = self.latest.rhs_norm();
        let goal = Goal::new(self.stop, &kit.system, kit.scale, self.latest);
        let next =
            if goal.is_met_by_first_guess() { Next::Converged } else { self.launch(kit, &goal)? };
        Ok((goal, next))
    }

    /// Forms the true residual, at a scale that keeps its sums in range.
    fn measure_first_guess(&mut self, kit: &mut Equipment) -> Result<()> {
        let (precision, problem) = (kit.system.precision(), self.problem.alias());
        // A power of two changes no bits, so the last solve's serves as long as it can.
        let mut measure = |kit: &mut Equipment| {
            kit.system.set_control(&Control::endless(precision, kit.scale))?;
            self.renew(kit, &[], kit.scale).map(|()| self.latest)
        };
        match measure(kit) {
            Ok(measures) if measures.are_well_scaled(precision) => Ok(()),
            Ok(_) | Err(Error::NotFinite { .. }) => {
                kit.scale = kit.true_residual.scale(&kit.system, &problem, &mut kit.stream)?;
                measure(kit).map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Runs `settle`, which brings u up to date, and forms the true residual.
    fn renew(&mut self, kit: &mut Equipment, mut settle: &[Command], scale: f64) -> Result<()> {
        if let (Some(load), Some(_)) = (&mut kit.load, kit.system.operator.pieces()) {
            kit.system.gpus().submit(std::mem::take(&mut settle))?;
            load.centre(&kit.system.operator, &self.problem.solution)?;
        }
        let fields = (&self.problem, &kit.fields[0]);
        self.latest =
            kit.true_residual.renew(&kit.system, settle, fields, scale, &mut kit.stream)?;
        self.report.residual = self.latest.value(Gauge::Residual);
        if self.latest.are_finite() {
            return Ok(());
        }
        Err(Error::NotFinite { iterations: self.report.iterations })
    }

    /// The stage that goes on from the true residual.
    fn launch(&mut self, kit: &mut Equipment, goal: &Goal) -> Result<Next> {
        let limit = self.stop.max_iterations.saturating_sub(self.report.iterations);
        if limit == 0 {
            return self.give_up(goal);
        }
        let Equipment { system, fields, .. } = &*kit;
        let plain = |cg: &Cg| {
            let vectors = Vectors::among(fields, system.is_preconditioned());
            cg.cycle(system, vectors, &self.problem.solution, None)
        };
        let mut opening = None;
        let (kind, cycle) = match &kit.kernels {
            Kernels::Jacobi(jacobi) => {
                (LoopKind::Jacobi, jacobi.cycle(system, &self.problem, &fields[1])?)
            }
            Kernels::Cg(cg) => (LoopKind::Cg, plain(cg)?),
            Kernels::Multigrid { flexible, cycle } => {
                let (vectors, solution) = (Vectors::among(fields, true), &self.problem.solution);
                (LoopKind::Cg, flexible.cycle(system, vectors, solution, Some(&**cycle))?)
            }
            Kernels::Accelerated(accelerated) => {
                opening = self.opening(kit);
                match kit.bounds {
                    Some(bounds) if opening.is_none() => {
                        return self.accelerate(kit, accelerated, goal, bounds, limit);
                    }
                    _ => (LoopKind::Cg, plain(&accelerated.opener)?),
                }
            }
        };
        let mut control = goal.control(kind.own_gauge(), &self.latest, limit);
        if let Some(Opening { least, most, until }) = opening {
            (control.open_least, control.open_most) = (least, most);
            control.open_goal = goal.device_sum(Gauge::Preconditioned, until);
        }
        system.set_control(&control)?;
        let expected_iterations =
            opening.map_or(kit.last_loop_iterations, |opening| opening.least).into();
        Ok(Next::Stage(Stage::Loop { kind, feed: DeviceLoop::new(cycle), expected_iterations }))
    }

    /// The CG iterations that Chebyshev or PPCG must begin with now.
    fn opening(&self, kit: &Equipment) -> Option<Opening> {
        if kit.bounds.is_some() {
            return kit.opening.filter(|opening| !self.has_opened && opening.most > 0);
        }
        let asked = kit.opening.unwrap_or(Opening::iterations(ESTIMATING.0));
        Some(Opening::iterations(asked.least.max(ESTIMATING.1)).then_until(asked.until, asked.most))
    }

    fn accelerate(
        &mut self,
        kit: &Equipment,
        Accelerated { steps, rounded, outer, .. }: &Accelerated,
        goal: &Goal,
        bounds: Bounds,
        limit: u32,
    ) -> Result<Next> {
        let Equipment { system, fields, .. } = kit;
        let chebyshev_goal = goal.for_chebyshev(&self.latest);
        self.report.switch.get_or_insert(Switch {
            iterations: self.report.iterations,
            measure: self.latest.value(Gauge::Preconditioned),
            eigen_min: bounds.lower,
            eigen_max: bounds.upper,
            predicted_steps: bounds.steps_for(self.report.residual / chebyshev_goal).ceil() as u32,
        });
        let control = goal.control(Gauge::Preconditioned, &self.latest, limit);
        system.set_control(&control)?;
        Ok(Next::Stage(match outer {
            Outer::Legs(_) => {
                let is_estimated = system.exact_bounds().is_none();
                let brief =
                    Brief { bounds, is_estimated, goal: chebyshev_goal, limit, scale: goal.scale };
                let (residual, per_norm) =
                    ((&fields[0], self.latest), system.precision().value(control.per_norm));
                let rounded = rounded.as_ref().filter(|_| RoundedSteps::can_solve(brief));
                let states = [[&fields[1], &fields[2]], [&fields[3], &fields[4]]];
                let run = match rounded {
                    Some(rounded) => rounded.run(residual, per_norm, brief)?,
                    None => chebyshev::Run::new(system, steps, residual, states, brief)?,
                };
                Stage::Chebyshev { run: Box::new(run), is_rounded: rounded.is_some() }
            }
            Outer::Cg { flexible, inner_steps } => {
                let usual = (bounds.condition().sqrt() / 2.0) as u32;
                let inner_steps = inner_steps.unwrap_or(usual.clamp(4, MOST_DEFAULT_INNER_STEPS));
                // The first step only scales the residual, and TeaLeaf does not count it.
                let (degree, scratch) = (inner_steps + 1, [&fields[5], &fields[6]]);
                let polynomial = Polynomial { system, steps, bounds, degree, scratch };
                let rounded = rounded.as_ref().map(|rounded| rounded.polynomial(bounds, degree));
                let map = rounded.as_ref().map_or(&polynomial as &dyn Apply, |rounded| rounded);
                let vectors = Vectors::among(fields, true);
                let cycle = flexible.cycle(system, vectors, &self.problem.solution, Some(map))?;
                let kind = LoopKind::Ppcg { bounds, inner_steps };
                let expected_iterations = kit.last_loop_iterations.into();
                Stage::Loop { kind, feed: DeviceLoop::new(cycle), expected_iterations }
            }
        }))
    }

    fn advance_loop(
        &mut self,
        kit: &mut Equipment,
        goal: &Goal,
        (kind, mut feed, expected_iterations): (LoopKind, DeviceLoop, f64),
        progress: &mut Progress,
    ) -> Result<Next> {
        let control = feed.advance(&kit.system, &mut kit.stream, expected_iterations)?;
        let gauge = goal.gauge(kind.own_gauge());
        let measure = goal.measure_in(&control, kind.own_gauge());
        let iterations = self.report.iterations + control.iteration;
        *progress = Progress { iterations, measure, fraction: goal.fraction(gauge, measure) };
        if control.status == RUNNING {
            let at_start = goal.fraction(gauge, self.latest.value(gauge));
            let share = (progress.fraction - at_start) / (1.0 - at_start);
            // Solves in a series are alike. Failing that, extrapolate, though not far.
            let expected_iterations = match kit.last_loop_iterations {
                last if control.iteration < last => last.into(),
                _ => f64::from(control.iteration) / share.max(0.2),
            };
            return Ok(Next::Stage(Stage::Loop { kind, feed, expected_iterations }));
        }

        (self.report.iterations, self.report.measure) = (iterations, measure);
        if control.status != OPENED {
            kit.last_loop_iterations = control.iteration;
        }
        self.settle_loop(kit, goal, kind, &control)?;
        let mut true_measure = self.latest.value(gauge);
        if let LoopKind::Ppcg { bounds, inner_steps } = kind {
            self.report.inner_iterations +=
                u64::from(control.applications) * u64::from(inner_steps);
            if gauge == Gauge::Preconditioned {
                // By the triangle inequality, which spares applying the polynomial once more.
                let recurrence = gauge.of_sum(kit.system.precision().value(control.rz), goal.scale);
                let peak = bounds.polynomial_peak(inner_steps + 1);
                true_measure = recurrence + peak.sqrt() * self.latest.drift();
            }
        }
        match control.status {
            EXHAUSTED => self.give_up(goal),
            OPENED => {
                self.has_opened = true;
                if let (None, Kernels::Accelerated(accelerated)) = (kit.bounds, &mut kit.kernels) {
                    let Accelerated { opener, history, .. } = &mut **accelerated;
                    let history = opener.history(&kit.system, control.iteration, history)?;
                    kit.bounds = Some(Bounds::from_cg(&history, kit.system.upper_bound()));
                }
                self.launch(kit, goal)
            }
            _ => self.judge(kit, goal, gauge, true_measure),
        }
    }

    fn settle_loop(
        &mut self,
        kit: &mut Equipment,
        goal: &Goal,
        kind: LoopKind,
        control: &Control,
    ) -> Result<()> {
        let Equipment { system, fields, correct, .. } = &*kit;
        let settle_cg = |cg: &Cg| {
            let fields = (Vectors::among(fields, false), &self.problem.solution);
            cg.settle(system, correct, fields, control)
        };
        let settle = match &kit.kernels {
            Kernels::Jacobi(_) => Jacobi::settle(&self.problem, &fields[1], control.iteration)?,
            Kernels::Cg(cg) | Kernels::Multigrid { flexible: cg, .. } => settle_cg(cg)?,
            Kernels::Accelerated(accelerated) => match (&accelerated.outer, kind) {
                (Outer::Cg { flexible, .. }, LoopKind::Ppcg { .. }) => settle_cg(flexible)?,
                _ => settle_cg(&accelerated.opener)?,
            },
        };
        self.renew(kit, &settle, goal.scale)
    }

    fn advance_chebyshev(
        &mut self,
        kit: &mut Equipment,
        goal: &Goal,
        (mut run, is_rounded): (Box<chebyshev::Run>, bool),
        progress: &mut Progress,
    ) -> Result<Next> {
        let Kernels::Accelerated(accelerated) = &kit.kernels else {
            unreachable!("it made the run")
        };
        let Outer::Legs(check) = &accelerated.outer else { unreachable!("it made the run") };
        let rounded = accelerated.rounded.as_ref().filter(|_| is_rounded);
        let ending = match rounded {
            Some(rounded) => rounded.advance(&mut run, &mut kit.stream)?,
            None => run.advance(&kit.system, (&accelerated.steps, check), &mut kit.stream)?,
        };
        let measure = run.measures.value(Gauge::Residual);
        let iterations = self.report.iterations + run.steps_done;
        *progress =
            Progress { iterations, measure, fraction: goal.fraction(Gauge::Residual, measure) };
        let Some(ending) = ending else {
            return Ok(Next::Stage(Stage::Chebyshev { run, is_rounded }));
        };

        (self.report.iterations, self.report.measure) = (iterations, measure);
        let control = goal.control(Gauge::Residual, &self.latest, 0);
        kit.system.set_control(&Control { stride: control.unscale, ..control })?;
        let (mut settle, correction) = match rounded {
            Some(steps) => {
                (steps.rounded.widening(run.correction(), &kit.fields[1])?, &kit.fields[1])
            }
            None => (Program::new(), run.correction()),
        };
        settle.extend(kit.correct.program(&kit.system, [correction; 2], &self.problem.solution)?);
        let began_at_floor =
            self.latest.value(Gauge::Residual) <= self.latest.floor(Gauge::Residual);
        self.renew(kit, &settle, goal.scale)?;
        match ending {
            // Another run in f32 would start from the same residual.
            Ending::Refresh(_) if is_rounded && began_at_floor => {
                self.judge(kit, goal, Gauge::Residual, self.report.residual)
            }
            Ending::Finished => self.judge(kit, goal, Gauge::Residual, self.report.residual),
            Ending::Exhausted => self.give_up(goal),
            Ending::Refresh(bounds) => {
                kit.bounds = Some(bounds);
                self.launch(kit, goal)
            }
        }
    }

    /// Accepts the solution by its true residual, or restarts while that helps.
    fn judge(
        &mut self,
        kit: &mut Equipment,
        goal: &Goal,
        gauge: Gauge,
        measure: f64,
    ) -> Result<Next> {
        if let Some(verdict) = goal.verdict(&self.latest, gauge, measure) {
            self.report.verdict = verdict;
            return Ok(Next::Converged);
        }
        if measure >= HELPED * self.best_rejected {
            return Err(self.failure(true));
        }
        self.best_rejected = measure;
        self.report.restarts += 1;
        self.launch(kit, goal)
    }

    /// At the iteration limit.
    fn give_up(&mut self, goal: &Goal) -> Result<Next> {
        self.report.verdict = Verdict::RoundingFloor;
        if goal.is_at_floor(&self.latest) { Ok(Next::Converged) } else { Err(self.failure(false)) }
    }

    fn failure(&self, stalled: bool) -> Error {
        let Report { iterations, residual, initial_residual, .. } = self.report;
        Error::NotConverged { iterations, residual, initial_residual, stalled }
    }
}
