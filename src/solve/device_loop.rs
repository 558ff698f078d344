//! Feeds iterations to the device, which decides by itself when they end.

use super::control::{Control, RUNNING};
use super::system::System;
use crate::Result;
use crate::gpu::{Command, Program, Stream};

/// The commands in a submission. Fewer cannot hide a read-back; more gain nothing.
const BATCH: std::ops::RangeInclusive<usize> = 32..=256;

/// The same with several devices, whose transfers wait for the host even past the end.
const SHARED_BATCH: usize = 32;

/// An iteration's commands. Two are spelt out, as their buffers alternate.
#[derive(Debug)]
pub(super) struct Cycle {
    pub prologue: Program,
    pub pair: Program,
}

impl Cycle {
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
    cycle: Cycle,
    /// The commands submitted so far.
    submitted: usize,
}

impl DeviceLoop {
    pub fn new(cycle: Cycle) -> Self {
        Self { cycle, submitted: 0 }
    }

    /// Tops the device's work up, waits for one submission, and returns the scalars after it.
    ///
    /// Submissions shrink near `expected_iterations`, as those past the end still cost their
    /// dispatches. How the iterations are batched has no effect on their results.
    pub fn advance(
        &mut self,
        system: &System,
        stream: &mut Stream,
        expected_iterations: f64,
    ) -> Result<Control> {
        let expected_end = expected_iterations * self.cycle.per_iteration() as f64;
        while !stream.is_full() {
            let wanted = (expected_end - self.submitted as f64) as usize;
            let first = self.submitted;
            // The device idles while the first are recorded, so those are short.
            let most = if system.gpus().sites().len() > 1 { SHARED_BATCH } else { *BATCH.end() };
            let last = first + wanted.min(first).clamp(*BATCH.start(), most);
            let mut cost = 0;
            // The scalars are read only once they have been handed round.
            while self.submitted < last && cost <= stream.budget()
                || self.cycle.command(self.submitted).is_transfer()
            {
                cost += self.cycle.command(self.submitted).cost;
                self.submitted += 1;
            }
            stream
                .push((first..self.submitted).map(|at| self.cycle.command(at)), &system.control)?;
        }

        stream.pop(|bytes| {
            let control = Control::read(bytes);
            (control, control.status == RUNNING)
        })
    }
}
