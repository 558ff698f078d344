//! Chebyshev iteration as a solver: it finds the correction x in A·x = r.
//!
//! The steps need no sums, so the residual is measured only after each interval of them. An interval's length
//! follows from the bounds and the last measurement, never from the kernel's variant or from timing.

use super::cg::Vectors;
use super::correct::Correct;
use super::opening::Opener;
use crate::Result;
use crate::array::Field;
use crate::gpu::{PerKind, Program, Stream};
use crate::solve::SolverState;
use crate::solve::control::Control;
use crate::solve::driver::{
    Algorithm, CorrectionCheck, EndReason, Metric, Norms, Problem, Stage, StageEnd, StageProgress,
};
use crate::solve::precondition::{ChebyshevSteps, Passes, SingleSteps, SingleSystem};
use crate::solve::spectrum::{Bounds, Recurrence};
use crate::solve::system::System;
use crate::solve::variant::Variant;

/// The steps in one submission, at most.
const MOST_STEPS: u32 = 1024;
/// A whole interval should reduce the residual this much.
const INTERVAL_REDUCTION: f64 = 100.0;
/// Within this factor of its rounding floor, the recurrence's own noise starts to show.
const NEAR_FLOOR: f64 = 1000.0;
/// An interval is slow if it gains less than this share of the digits that the bounds promise.
const SLOW: f64 = 0.75;
/// Past this condition number, f32's rounding of x hides the slow convergence that shows an estimate to be too high.
const MOST_ESTIMATED_SINGLE_CONDITION: f64 = 1e5;
/// Past this condition number, a step's change is lost in f32's rounding of x.
const MOST_SINGLE_CONDITION: f64 = 1e8;

#[derive(Debug)]
pub(super) struct Chebyshev {
    opener: Opener,
    steps: ChebyshevSteps,
    check: CorrectionCheck,
    /// The steps and the check in f32, which replace `steps` and `check` wherever they can.
    single: Option<(SingleSteps, CorrectionCheck)>,
    correct: Correct,
    residual: Field,
    /// Two pairs of x and d, in the opener's vectors.
    states: [[Field; 2]; 2],
    /// The stage under way unless it is an opening, and whether it is in f32.
    correction: Option<(Correction, bool)>,
}

impl Chebyshev {
    pub fn new(
        system: &System,
        residual: &Field,
        single: Option<SingleSystem>,
        variant: PerKind<Variant>,
    ) -> Result<Self> {
        let vectors = Vectors::new(residual, true)?;
        let opener = Opener::new(system, &vectors)?;
        let Vectors { residual, product, directions: [first, second], preconditioned } = vectors;
        let (steps, single) =
            ChebyshevSteps::in_both_precisions(system, single, variant, MOST_STEPS)?;
        let checked = |steps: SingleSteps| {
            CorrectionCheck::new(&steps.single.system).map(|check| (steps, check))
        };
        Ok(Self {
            opener,
            steps,
            check: CorrectionCheck::new(system)?,
            single: single.map(checked).transpose()?,
            correct: Correct::new(system)?,
            residual,
            states: [[product, first], [second, preconditioned]],
            correction: None,
        })
    }

    /// Adds the correction `x` to u.
    fn update(
        &self,
        stage: &Stage<'_>,
        x: &Field,
        single: Option<&SingleSteps>,
    ) -> Result<Program> {
        let control = stage.goal.control(Metric::Residual, &stage.norms, 0);
        stage.system.set_control(&Control { step: control.unscale, ..control })?;
        let [[widened, _], _] = &self.states;
        let (mut update, x) = match single {
            Some(steps) => (steps.single.widening(x, widened)?, widened),
            None => (Program::new(), x),
        };
        update.extend(self.correct.program(stage.system, [x; 2], &stage.problem.solution)?);
        Ok(update)
    }
}

impl Algorithm for Chebyshev {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.correction = None;
        let Some(bounds) = self.opener.start(stage)? else { return Ok(()) };
        let Stage { system, goal, norms, limit, .. } = *stage;
        let control = goal.control(Metric::Preconditioned, &norms, limit);
        system.set_control(&control)?;
        let (is_estimated, scale) = (system.exact_bounds().is_none(), goal.scale);
        let target =
            Target { bounds, is_estimated, goal: goal.for_chebyshev(&norms), limit, scale };
        let most =
            if is_estimated { MOST_ESTIMATED_SINGLE_CONDITION } else { MOST_SINGLE_CONDITION };
        let single = self.single.as_ref().filter(|_| bounds.condition() <= most);
        let correction = match single {
            Some((SingleSteps { single, steps, residual, states }, _)) => {
                system.gpus().submit(&single.rounding(&self.residual, residual)?)?;
                let norms = norms.with_preconditioner_times(single.preconditioner_factor());
                let scale = scale * system.precision().value(control.per_norm);
                Correction::new(
                    &single.system,
                    steps,
                    residual,
                    norms,
                    states,
                    Target { scale, ..target },
                )
            }
            None => {
                Correction::new(system, &self.steps, &self.residual, norms, &self.states, target)
            }
        };
        self.correction = Some((correction?, single.is_some()));
        Ok(())
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        let Some((mut correction, is_single)) = self.correction.take() else {
            return self.opener.advance(stage);
        };
        let single = self.single.as_ref().filter(|_| is_single);
        let ending = match single {
            Some((SingleSteps { single, steps, .. }, check)) => {
                correction.advance(&single.system, steps, check, stage.stream)?
            }
            None => correction.advance(stage.system, &self.steps, &self.check, stage.stream)?,
        };
        let (iterations, metric) = (correction.steps_done, Metric::Residual);
        let progress = StageProgress {
            iterations,
            metric,
            measure: correction.norms.value(metric),
            end: None,
        };
        let began_at_floor = stage.norms.value(metric) <= stage.norms.floor(metric);
        let reason = match ending {
            None => {
                self.correction = Some((correction, is_single));
                return Ok(progress);
            }
            // Another stage in f32 would start from the same residual.
            Some(CorrectionEnd::Refresh(_)) if is_single && began_at_floor => EndReason::Finished,
            Some(CorrectionEnd::Refresh(bounds)) => {
                self.opener.bounds = Some(bounds);
                EndReason::HandedOver
            }
            Some(CorrectionEnd::Finished) => EndReason::Finished,
            Some(CorrectionEnd::Exhausted) => EndReason::Exhausted,
        };
        let update = self.update(stage, correction.x(), single.map(|(steps, _)| steps))?;
        Ok(StageProgress { end: Some(StageEnd { reason, update, bound: None }), ..progress })
    }

    fn interrupt(&mut self, system: &System) -> Result<()> {
        let Some((correction, _)) = &mut self.correction else { return system.exhaust() };
        correction.exhaust();
        Ok(())
    }

    fn set_operator(&mut self, system: &System) -> Result<()> {
        self.opener.bounds = system.exact_bounds();
        self.single.iter_mut().try_for_each(|(steps, _)| steps.single.update_from(system))
    }

    fn save(&self, state: &mut SolverState) {
        self.opener.save(state);
    }

    fn restore(&mut self, system: &System, state: &SolverState) {
        self.opener.restore(system, state);
    }
}

/// Why the steps towards a correction ended.
#[derive(Debug, Clone, Copy, PartialEq)]
enum CorrectionEnd {
    /// The correction reached its goal, or can do no better.
    Finished,
    Exhausted,
    /// The correction should be added to u, and a new one begun with these bounds.
    Refresh(Bounds),
}

/// What a correction is asked for.
#[derive(Debug, Clone, Copy)]
struct Target {
    bounds: Bounds,
    /// With estimated bounds, slow progress means that an eigenvalue lies below the lower bound.
    is_estimated: bool,
    /// The ‖r‖₂ to reach.
    goal: f64,
    limit: u32,
    scale: f64,
}

/// One stage's steps.
#[derive(Debug)]
struct Correction {
    target: Target,
    recurrence: Recurrence,
    passes: Passes,
    /// The residual with the x of each state.
    problems: [Problem; 2],
    state: usize,
    steps_done: u32,
    interval_start: u32,
    interval_end: u32,
    /// The residual's norms at the start of the interval.
    norms: Norms,
}

impl Correction {
    /// Starts on `residual`, whose `norms` are known.
    fn new(
        system: &System,
        steps: &ChebyshevSteps,
        residual: &Field,
        norms: Norms,
        states: &[[Field; 2]; 2],
        target: Target,
    ) -> Result<Self> {
        let states = states.each_ref().map(|state| state.each_ref());
        let mut correction = Self {
            target,
            recurrence: target.bounds.recurrence(),
            passes: steps.bind(system, residual, states)?,
            problems: states.map(|[x, _]| Problem { rhs: residual.alias(), solution: x.alias() }),
            state: 0,
            steps_done: 0,
            interval_start: 0,
            interval_end: 0,
            norms,
        };
        correction.plan_interval();
        Ok(correction)
    }

    fn x(&self) -> &Field {
        &self.problems[self.state].solution
    }

    /// Makes the next step the last.
    fn exhaust(&mut self) {
        self.interval_end = self.steps_done + 1;
        self.target.limit = self.interval_end;
    }

    /// Makes one submission, and waits for it if it ends an interval.
    fn advance(
        &mut self,
        system: &System,
        steps: &ChebyshevSteps,
        check: &CorrectionCheck,
        stream: &mut Stream,
    ) -> Result<Option<CorrectionEnd>> {
        let passes =
            (stream.budget() / self.passes.cost()).clamp(1, (MOST_STEPS / steps.depth()).into());
        let count = (passes as u32 * steps.depth()).min(self.interval_end - self.steps_done);
        let program;
        (program, self.state) =
            steps.program(system, &self.passes, self.state, &mut self.recurrence, count)?;
        self.steps_done += count;
        if self.steps_done < self.interval_end {
            stream.push(&program, &system.control)?;
            if stream.is_full() {
                stream.pop(|_| ((), true))?;
            }
            return Ok(None);
        }

        let before = self.norms;
        let problem = &self.problems[self.state];
        self.norms = check.after(system, &program, problem, self.target.scale, stream)?;
        let ending = self.judge_interval(&before);
        self.plan_interval();
        Ok(ending)
    }

    fn plan_interval(&mut self) {
        let Target { bounds, goal, limit, .. } = self.target;
        let steps_for = |factor: f64| match self.steps_done {
            0 => bounds.steps_for(factor),
            _ => factor.ln() / bounds.rate(),
        };
        // The residual wavers about its trend, so aim a little past the goal.
        let needed = steps_for(1.1 * self.norms.value(Metric::Residual) / goal);
        let steps = needed.min(steps_for(INTERVAL_REDUCTION).max(16.0)).ceil().max(1.0);
        self.interval_start = self.steps_done;
        self.interval_end = self.steps_done.saturating_add(steps as u32).min(limit);
    }

    fn judge_interval(&self, before: &Norms) -> Option<CorrectionEnd> {
        let Target { bounds, is_estimated, goal, limit, .. } = self.target;
        let residual = self.norms.value(Metric::Residual);
        if !self.norms.are_finite() || residual <= goal {
            return Some(CorrectionEnd::Finished);
        }
        if self.steps_done >= limit {
            return Some(CorrectionEnd::Exhausted);
        }
        // The bounds hold for the preconditioned norm, and only over a long enough interval.
        let (from, to) = (self.interval_start, self.steps_done);
        let seen = self.norms.value(Metric::Preconditioned) / before.value(Metric::Preconditioned);
        let promised = bounds.damping(bounds.lower, from, to);
        let is_slow = promised < 0.1 && seen > promised.powf(SLOW);
        let floors = residual / self.norms.floor(Metric::Residual);
        if is_slow && is_estimated && floors > NEAR_FLOOR.sqrt() {
            Some(CorrectionEnd::Refresh(bounds.widened(seen, from, to)))
        } else if floors <= NEAR_FLOOR {
            // The next correction is far smaller, and so is its noise.
            Some(CorrectionEnd::Refresh(bounds))
        } else {
            (is_slow && seen > 0.9).then_some(CorrectionEnd::Finished)
        }
    }
}
