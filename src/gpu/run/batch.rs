//! Calls that share a submission. Each submission leaves the device idle for some 25 µs.

use std::thread;

use crate::Result;
use crate::gpu::{Command, Gpu, Gpus, lock};

/// A submission stays within these, so that it stays short.
const MOST_COMMANDS: usize = 64;
const MOST_COST: u64 = 200_000_000;

/// Closes the batch, even if its calls panic.
struct BatchGuard<'a>(&'a Gpus);

impl Drop for BatchGuard<'_> {
    fn drop(&mut self) {
        for gpu in self.0.local() {
            let openers = &mut lock(&gpu.batch).openers;
            let own = openers.iter().position(|&opener| opener == thread::current().id());
            openers.swap_remove(own.expect("it was added on opening"));
        }
    }
}

impl Gpus {
    /// Hands the kernels, arithmetic, transposes and copies that `calls` queues to each device together, which
    /// saves about 25 µs for each. They run in the same order and give the same results. A transfer or a wait
    /// in between sends on what is held so far, but a submission of your own would overtake it.
    ///
    /// # Errors
    /// Those of `calls`, or a failure of the device.
    pub fn batch<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.local().iter().for_each(|gpu| lock(&gpu.batch).openers.push(thread::current().id()));
        let guard = BatchGuard(self);
        let outcome = calls();
        drop(guard);
        let flushed = self.local().iter().try_for_each(|gpu| gpu.flush());
        outcome.and_then(|value| flushed.map(|()| value))
    }

    /// Submits `program`, or holds it back if a batch is open and it has no transfer.
    pub(crate) fn enqueue(&self, program: &[Command]) -> Result<()> {
        if program.iter().any(Command::is_transfer) {
            return self.submit(program);
        }
        self.local().iter().try_for_each(|gpu| gpu.enqueue(program))
    }
}

impl Gpu {
    /// Submits this device's share of `program`, or holds it back while this thread has a batch open.
    pub fn enqueue(&self, program: &[Command]) -> Result<()> {
        let mut batch = lock(&self.batch);
        let most_cost = if self.adapter.is_software() { MOST_COST / 200 } else { MOST_COST };
        for command in program {
            let Some(compute) = command.compute().filter(|it| it.runs_on(self.id)) else {
                continue;
            };
            batch.held.push(compute.clone());
            batch.held_cost += command.cost;
            if batch.held_cost >= most_cost || batch.held.len() >= MOST_COMMANDS {
                self.submit_held(&mut batch)?;
            }
        }
        if batch.openers.contains(&thread::current().id()) {
            Ok(())
        } else {
            self.submit_held(&mut batch)
        }
    }
}
