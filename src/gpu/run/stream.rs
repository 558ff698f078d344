//! Keeps the devices busy with short submissions while the host watches a few scalars.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crate::Result;
use crate::gpu::{Command, Gpus, Readback, Shared};

/// How long a submission should take. Desktops reset a GPU that stays busy.
const SUBMISSION_SECONDS: f64 = 0.02;
/// A shorter submission would be mostly latency.
const LEAST_SUBMISSION_SECONDS: f64 = 0.0005;
/// However slow a submission was, the estimate can grow again from this.
const LEAST_COST_PER_SECOND: f64 = 1e5;
/// A new stream's kernels may be this much slower than those that the device was last timed on.
const SAFETY_FACTOR: f64 = 8.0;
/// The largest buffer that can be watched.
const WATCH_BYTES: u64 = 256;

/// Up to two submissions in flight, so that the device works on one while the host reads the other.
#[derive(Debug)]
pub(crate) struct Stream {
    gpus: Gpus,
    slots: [Readback; 2],
    oldest: usize,
    /// The cost of each submission in flight.
    in_flight: VecDeque<u64>,
    /// When the device started on the oldest one, as near as the host can tell.
    busy_since: Instant,
    cost_per_second: f64,
    /// How long a submission should take now.
    seconds: f64,
}

impl Stream {
    pub fn new(gpus: &Gpus) -> Result<Self> {
        let gpu = gpus.first();
        let has_software = gpus.sites().iter().any(|site| site.adapter.is_software());
        Ok(Self {
            gpus: gpus.clone(),
            slots: [Readback::new(gpu, WATCH_BYTES)?, Readback::new(gpu, WATCH_BYTES)?],
            oldest: 0,
            in_flight: VecDeque::with_capacity(2),
            busy_since: Instant::now(),
            seconds: SUBMISSION_SECONDS,
            // A slow device of its kind, until this one has been seen at work.
            cost_per_second: match (has_software, gpus.ranks()) {
                (true, _) => 2e7,
                (false, None) => {
                    (gpu.cost_per_second.load(Ordering::Relaxed) as f64 / SAFETY_FACTOR).max(5e8)
                }
                // With ranks the device will not be timed, and every transfer ends a submission anyway.
                (false, Some(_)) => 2e10,
            },
        })
    }

    /// The cost that one submission should not pass.
    pub fn budget(&self) -> u64 {
        (self.cost_per_second * self.seconds) as u64
    }

    /// Keeps submissions to a quarter of a caller's `time`, or with `None` to their usual length.
    pub fn fit_into(&mut self, time: Option<Duration>) {
        // Ranks must cut their work at the same places, whatever each is told.
        let time = time.filter(|_| self.gpus.ranks().is_none()).unwrap_or(Duration::MAX);
        self.seconds =
            (time.as_secs_f64() / 4.0).clamp(LEAST_SUBMISSION_SECONDS, SUBMISSION_SECONDS);
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.in_flight.len() == self.slots.len()
    }

    /// Submits `commands` and a read of `watched`, dropping the oldest read if there is no room.
    pub fn push<'a>(
        &mut self,
        commands: impl IntoIterator<Item = &'a Command>,
        watched: &Shared,
    ) -> Result<()> {
        if self.is_full() {
            self.pop(|_| ((), false))?;
        }
        if self.is_idle() {
            self.busy_since = Instant::now();
        }
        let mut cost = 0;
        let commands = commands.into_iter().inspect(|command| cost += command.cost);
        let slot = (self.oldest + self.in_flight.len()) % self.slots.len();
        self.gpus.submit_watching(commands, Some((watched.on(0), &mut self.slots[slot])))?;
        self.in_flight.push_back(cost);
        Ok(())
    }

    /// Waits for the oldest submission. `read` also tells whether all its commands did their work,
    /// in which case its time sizes the submissions to come.
    pub fn pop<T>(&mut self, read: impl FnOnce(&[u8]) -> (T, bool)) -> Result<T> {
        let cost = self.in_flight.pop_front().unwrap_or_default();
        let slot = self.oldest;
        self.oldest = (slot + 1) % self.slots.len();
        let waiting_since = Instant::now();
        let (value, worked) = self.slots[slot].receive(read)?;
        // Ranks must cut their work at the same places, so none may go by its own clock.
        if worked && self.gpus.ranks().is_none() {
            let seconds = self.busy_since.elapsed().as_secs_f64();
            let seen = cost as f64 / seconds;
            // A short submission is mostly latency, and one that we did not wait for may have ended long
            // ago. Those can only show that more would fit.
            let was_slow = seconds > self.seconds
                && waiting_since.elapsed().as_secs_f64() > self.seconds / 4.0;
            if seen > self.cost_per_second || was_slow {
                self.cost_per_second =
                    seen.clamp(LEAST_COST_PER_SECOND, 2.0 * self.cost_per_second);
                self.gpus
                    .first()
                    .cost_per_second
                    .store(self.cost_per_second as u64, Ordering::Relaxed);
            }
        }
        self.busy_since = Instant::now();
        Ok(value)
    }

    /// Waits for everything in flight and drops the reads.
    pub fn drain(&mut self) -> Result<()> {
        while !self.is_idle() {
            self.pop(|_| ((), false))?;
        }
        Ok(())
    }

    /// Runs `commands` after whatever is in flight, and waits for `watched`.
    pub fn run<'a, T>(
        &mut self,
        commands: impl IntoIterator<Item = &'a Command>,
        watched: &Shared,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        self.push(commands, watched)?;
        if self.is_full() {
            self.pop(|_| ((), false))?;
        }
        self.pop(|bytes| (read(bytes), false))
    }
}
