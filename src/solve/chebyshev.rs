//! Chebyshev iteration as a solver: it finds the correction x in A·x = r.
//!
//! The steps need no sums, so the residual is measured only after each leg of them. A leg's length
//! follows from the bounds and the last measurement, never from the kernel's variant or from timing.

use super::polynomial::{Passes, State, Steps};
use super::residual::{CorrectionCheck, Gauge, Measures, Problem};
use super::spectrum::{Bounds, Recurrence};
use super::system::System;
use crate::Result;
use crate::gpu::Stream;
use crate::grid::Field;

/// The steps in one submission, at most.
pub(super) const MOST_STEPS: u32 = 1024;
/// A whole leg should reduce the residual this much.
const LEG_REDUCTION: f64 = 100.0;
/// Within this factor of its rounding floor, the recurrence's own noise starts to show.
const NEAR_FLOOR: f64 = 1000.0;
/// A leg is slow if it gains less than this share of the digits that the bounds promise.
const SLOW: f64 = 0.75;

/// Why a run of steps ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// It reached its goal, or can do no better.
    Finished,
    Exhausted,
    /// The correction should be added to u, and a new one begun with these bounds.
    Refresh(Bounds),
}

/// What a run is asked for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Brief {
    pub bounds: Bounds,
    /// If so, slow progress means that an eigenvalue lies below the lower bound.
    pub is_estimated: bool,
    /// For ‖r‖₂.
    pub goal: f64,
    pub limit: u32,
    pub scale: f64,
}

#[derive(Debug)]
pub(super) struct Run {
    brief: Brief,
    recurrence: Recurrence,
    passes: Passes,
    /// The residual with the x of each state.
    problems: [Problem; 2],
    state: usize,
    pub steps_done: u32,
    leg_start: u32,
    leg_end: u32,
    /// At the start of the leg.
    pub measures: Measures,
}

impl Run {
    /// Starts on `residual`, whose `measures` are known.
    pub fn new(
        system: &System,
        steps: &Steps,
        (residual, measures): (&Field, Measures),
        states: [State<'_>; 2],
        brief: Brief,
    ) -> Result<Self> {
        let mut run = Self {
            brief,
            recurrence: brief.bounds.recurrence(),
            passes: steps.bind(system, residual, states)?,
            problems: states.map(|[x, _]| Problem { rhs: residual.alias(), solution: x.alias() }),
            state: 0,
            steps_done: 0,
            leg_start: 0,
            leg_end: 0,
            measures,
        };
        run.plan_leg();
        Ok(run)
    }

    pub fn correction(&self) -> &Field {
        &self.problems[self.state].solution
    }

    /// Makes the next step the last.
    pub fn exhaust(&mut self) {
        self.leg_end = self.steps_done + 1;
        self.brief.limit = self.leg_end;
    }

    /// Makes one submission, and waits for it if it ends a leg.
    pub fn advance(
        &mut self,
        system: &System,
        (steps, check): (&Steps, &CorrectionCheck),
        stream: &mut Stream,
    ) -> Result<Option<Ending>> {
        let passes =
            (stream.budget() / self.passes.cost()).clamp(1, (MOST_STEPS / steps.depth()).into());
        let count = (passes as u32 * steps.depth()).min(self.leg_end - self.steps_done);
        let program;
        (program, self.state) =
            steps.program(system, (&self.passes, self.state), &mut self.recurrence, count)?;
        self.steps_done += count;
        if self.steps_done < self.leg_end {
            stream.push(&program, &system.control)?;
            if stream.is_full() {
                stream.pop(|_| ((), true))?;
            }
            return Ok(None);
        }

        let before = self.measures;
        let problem = &self.problems[self.state];
        self.measures = check.after(system, &program, problem, self.brief.scale, stream)?;
        let ending = self.judge_leg(&before);
        self.plan_leg();
        Ok(ending)
    }

    fn plan_leg(&mut self) {
        let Brief { bounds, goal, limit, .. } = self.brief;
        let steps_for = |factor: f64| match self.steps_done {
            0 => bounds.steps_for(factor),
            _ => factor.ln() / bounds.rate(),
        };
        // The residual wavers about its trend, so aim a little past the goal.
        let needed = steps_for(1.1 * self.measures.value(Gauge::Residual) / goal);
        let steps = needed.min(steps_for(LEG_REDUCTION).max(16.0)).ceil().max(1.0);
        self.leg_start = self.steps_done;
        self.leg_end = self.steps_done.saturating_add(steps as u32).min(limit);
    }

    fn judge_leg(&self, before: &Measures) -> Option<Ending> {
        let Brief { bounds, is_estimated, goal, limit, .. } = self.brief;
        let residual = self.measures.value(Gauge::Residual);
        if !self.measures.are_finite() || residual <= goal {
            return Some(Ending::Finished);
        }
        if self.steps_done >= limit {
            return Some(Ending::Exhausted);
        }
        // The bounds speak of the preconditioned norm, and only over a long enough leg.
        let (from, to) = (self.leg_start, self.steps_done);
        let seen = self.measures.value(Gauge::Preconditioned) / before.value(Gauge::Preconditioned);
        let promised = bounds.damping(bounds.lower, from, to);
        let is_slow = promised < 0.1 && seen > promised.powf(SLOW);
        let floors = residual / self.measures.floor(Gauge::Residual);
        if is_slow && is_estimated && floors > NEAR_FLOOR.sqrt() {
            Some(Ending::Refresh(bounds.widened(seen, from, to)))
        } else if floors <= NEAR_FLOOR {
            // The next correction is far smaller, and so is its noise.
            Some(Ending::Refresh(bounds))
        } else {
            (is_slow && seen > 0.9).then_some(Ending::Finished)
        }
    }
}
