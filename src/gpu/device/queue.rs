//! Submits work in order, behind what a batch has held back, and waits for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::gpu::{Batch, WAIT_LIMIT};
use super::recording::Recording;
use crate::gpu::submission::Submission;
use crate::gpu::{Gpu, Gpus, lock};
use crate::{Error, Result};

/// A wait polls this long before it sleeps, since waking takes about 50 µs.
const SPIN: Duration = Duration::from_micros(500);

impl Gpu {
    /// `record` must call [`Recording::compute`].
    pub(in crate::gpu) fn submit_with(
        &self,
        record: impl FnOnce(&mut Recording<'_>),
    ) -> Result<Submission> {
        self.flush()?;
        self.submit_unflushed(record)
    }

    /// Everything else that reaches the queue calls this first, which keeps the order.
    pub(in crate::gpu) fn flush(&self) -> Result<()> {
        self.submit_held(&mut lock(&self.batch))
    }

    pub(in crate::gpu) fn submit_held(&self, batch: &mut Batch) -> Result<()> {
        if batch.held.is_empty() {
            return Ok(());
        }
        let held = std::mem::take(&mut batch.held);
        batch.held_cost = 0;
        self.submit_unflushed(|recording| recording.compute(&held, None)).map(drop)
    }

    /// Waits for one submission, or for all.
    pub fn wait(&self, submission: Option<Submission>) -> Result<()> {
        self.flush()?;
        // A software adapter needs the core more than we do.
        let spin = if self.adapter.is_software() { Duration::ZERO } else { SPIN };
        let started = Instant::now();
        let is_done = |own: &Submission| own.is_done.load(Ordering::Acquire);
        // Not short waits: wgpu panics if one times out while another thread finds the work done.
        while started.elapsed() < spin {
            let is_idle = self.poll(wgpu::PollType::Poll)?.is_queue_empty();
            if is_idle || submission.as_ref().is_some_and(is_done) {
                return Ok(());
            }
        }
        let submission_index = submission.map(|submission| submission.index);
        self.poll(wgpu::PollType::Wait { submission_index, timeout: Some(WAIT_LIMIT) }).map(drop)
    }

    fn poll(&self, how: wgpu::PollType) -> Result<wgpu::PollStatus> {
        // wgpu panics if it finds the device lost while polling.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))) {
            Ok(Ok(status)) => Ok(status),
            Ok(Err(wgpu::PollError::Timeout)) => Err(self.failed(Error::Timeout(WAIT_LIMIT))),
            Ok(Err(error)) => Err(self.failed(Error::Device(error.to_string()))),
            Err(_) => Err(self.failed(Error::Device("it was lost".to_owned()))),
        }
    }
}

impl Gpus {
    /// Blocks until this process's devices are idle.
    ///
    /// # Errors
    /// If a device fails or does not answer.
    pub fn wait(&self) -> Result<()> {
        self.local().iter().try_for_each(|gpu| gpu.flush())?;
        self.local().iter().try_for_each(|gpu| gpu.wait(None))
    }
}
