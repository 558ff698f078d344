//! Feeds iterations to the device, which decides by itself when they end.

use crate::Result;
use crate::gpu::{Command, Program, Stream};
use crate::solve::control::{Control, EXHAUSTED, HANDED_OVER, RUNNING};
use crate::solve::driver::{EndReason, Metric, Stage, StageEnd, StageProgress};

/// The commands in a submission. Fewer cannot hide a read-back; more gain nothing.
const BATCH: std::ops::RangeInclusive<usize> = 32..=256;

/// With several devices, a call makes no more round trips than this.
const MOST_TRIPS: usize = 32;

/// Work of this cost hides a read-back however few its commands are.
const HIDING_COST: u64 = 40_000_000;

/// An iteration's commands. Two are spelt out, as their buffers alternate.
#[derive(Debug)]
pub(in crate::solve) struct LoopBody {
    pub prologue: Program,
    pub pair: Program,
}

impl LoopBody {
    fn command(&self, index: usize) -> &Command {
        match index.checked_sub(self.prologue.len()) {
            None => &self.prologue[index],
            Some(index) => &self.pair[index % self.pair.len()],
        }
    }

    fn per_iteration(&self) -> usize {
        self.pair.len() / 2
    }
}

#[derive(Debug)]
pub(super) struct DeviceLoop {
    /// What the method's own `measure` is.
    metric: Metric,
    active: Option<ActiveLoop>,
    /// Solves in a series are alike, so the last one sizes the next one's submissions.
    last_iterations: u32,
}

/// A loop under way.
#[derive(Debug)]
struct ActiveLoop {
    body: LoopBody,
    /// The commands submitted so far.
    submitted: usize,
    /// Submissions shrink near this, as iterations past the end still cost their dispatches.
    expected_iterations: f64,
}

impl DeviceLoop {
    pub fn new(metric: Metric) -> Self {
        Self { metric, active: None, last_iterations: 0 }
    }

    /// The scalars that run this loop to the stage's goal.
    pub fn control(&self, stage: &Stage<'_>) -> Control {
        stage.goal.control(self.metric, &stage.norms, stage.limit)
    }

    pub fn start(&mut self, stage: &Stage<'_>, body: LoopBody, control: &Control) -> Result<()> {
        let is_opening = control.open_least < u32::MAX;
        let expected = if is_opening { control.open_least } else { self.last_iterations };
        self.active = Some(ActiveLoop { body, submitted: 0, expected_iterations: expected.into() });
        stage.system.set_control(control)
    }

    /// Tops the device's work up, waits for one submission, and returns the scalars after it.
    ///
    /// How the iterations are batched has no effect on their results.
    pub fn advance(&mut self, stage: &mut Stage<'_>) -> Result<Control> {
        let mut active =
            self.active.take().expect("the driver starts a stage before it advances it");
        let control = if stage.system.gpus().sites().len() > 1 {
            active.run_round_trips(stage)?
        } else {
            active.top_up(stage)?;
            next_control(stage.stream)?
        };
        if control.status != RUNNING {
            self.last_iterations = control.iteration;
            return Ok(control);
        }
        let (goal, metric) = (stage.goal, stage.goal.metric(self.metric));
        let at_start = goal.fraction(metric, stage.norms.value(metric));
        let reached = goal.fraction(metric, goal.measure_in(&control, self.metric));
        active.expected_iterations = match self.last_iterations {
            last if control.iteration < last => last.into(),
            // Extrapolate, though not far.
            _ => f64::from(control.iteration) / ((reached - at_start) / (1.0 - at_start)).max(0.2),
        };
        self.active = Some(active);
        Ok(control)
    }

    /// What `control` tells the driver. If the loop has ended, `update` brings u up to date.
    pub fn progress(
        &self,
        stage: &Stage<'_>,
        control: &Control,
        update: impl FnOnce() -> Result<Program>,
    ) -> Result<StageProgress> {
        let reason = match control.status {
            RUNNING => None,
            EXHAUSTED => Some(EndReason::Exhausted),
            HANDED_OVER => Some(EndReason::HandedOver),
            _ => Some(EndReason::Finished),
        };
        let end =
            reason.map(|reason| update().map(|update| StageEnd { reason, update, bound: None }));
        Ok(StageProgress {
            iterations: control.iteration,
            metric: stage.goal.metric(self.metric),
            measure: stage.goal.measure_in(control, self.metric),
            end: end.transpose()?,
        })
    }
}

fn next_control(stream: &mut Stream) -> Result<Control> {
    stream.pop(|bytes| {
        let control = Control::read(bytes);
        (control, control.status == RUNNING)
    })
}

impl ActiveLoop {
    /// With several devices the host waits for every message. The scalars come along with each, so they cost no wait
    /// of their own, and nothing is exchanged past the end.
    fn run_round_trips(&mut self, Stage { system, stream, .. }: &mut Stage<'_>) -> Result<Control> {
        stream.drain()?;
        let (mut trips, mut cost) = (0, 0);
        loop {
            let first = self.submitted;
            let (posted, end) = self.next_round_trip(stream.budget());
            let commands = |range: std::ops::Range<usize>| range.map(|at| self.body.command(at));
            stream.push(commands(first..posted), &system.control)?;
            system.gpus().submit(commands(posted..end))?;
            cost += commands(first..end).map(|command| command.cost).sum::<u64>();
            (self.submitted, trips) = (end, trips + 1);
            let control = next_control(stream)?;
            if control.status != RUNNING || trips == MOST_TRIPS || cost > stream.budget() {
                return Ok(control);
            }
        }
    }

    /// The commands up to the next landing that the host must wait for: where the work starts that overlaps that
    /// wait, and where they end.
    fn next_round_trip(&self, budget: u64) -> (usize, usize) {
        let (mut has_posted, mut overlap, mut cost, mut at) = (false, None, 0, self.submitted);
        loop {
            let command = self.body.command(at);
            // The scalars are read only once they have been handed round.
            let is_due = has_posted && command.is_landing() && !command.lands_broadcast();
            if is_due || cost > budget && !has_posted && !command.is_transfer() {
                return (overlap.unwrap_or(at), at);
            }
            if has_posted && command.is_worth_overlapping() {
                overlap.get_or_insert(at);
            }
            has_posted = command.is_post() || has_posted && !command.is_landing();
            (cost, at) = (cost + command.cost, at + 1);
        }
    }

    fn top_up(&mut self, Stage { system, stream, .. }: &mut Stage<'_>) -> Result<()> {
        let expected_end = self.expected_iterations * self.body.per_iteration() as f64;
        while !stream.is_full() {
            let wanted = (expected_end - self.submitted as f64) as usize;
            let first = self.submitted;
            // The device idles while the first submissions are recorded, so those are short.
            let last = first + wanted.min(first).clamp(*BATCH.start(), *BATCH.end());
            let mut cost = 0;
            // Commands past the end do nothing, but on a large grid each still takes tens of microseconds.
            let is_due = |at: usize, cost| at < last && (at < first + wanted || cost < HIDING_COST);
            while is_due(self.submitted, cost) && cost <= stream.budget() {
                cost += self.body.command(self.submitted).cost;
                self.submitted += 1;
            }
            stream
                .push((first..self.submitted).map(|at| self.body.command(at)), &system.control)?;
        }
        Ok(())
    }
}
