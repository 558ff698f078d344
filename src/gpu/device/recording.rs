//! Records compute passes, ends each with the stamp, and hands them to the queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::dispatch::{Compute, Recorder};
use super::stamp::Stamp;
use crate::gpu::submission::Submission;
use crate::gpu::{Buffer, Dispatch, Gpu, Kernel, Precision};
use crate::{Error, Result};

const STAMP: Kernel = Kernel("gpu/stamp");

impl Dispatch {
    fn record(
        &self,
        gpu: &Gpu,
        pass: &mut wgpu::ComputePass<'_>,
        dynamic_offset: u32,
    ) -> Result<()> {
        pass.set_pipeline(gpu.compiled(&self.pipeline)?);
        #[cfg(test)]
        self.pipeline.has_run.store(true, Ordering::Relaxed);
        pass.set_bind_group(
            0,
            &self.bindings,
            self.has_dynamic_uniform.then_some(dynamic_offset).as_slice(),
        );
        pass.dispatch_workgroups(self.groups[0], self.groups[1], 1);
        Ok(())
    }
}

/// One submission, as it is put together.
pub(in crate::gpu) struct Recording<'a> {
    gpu: &'a Gpu,
    pub stamp: &'a Stamp,
    pub encoder: wgpu::CommandEncoder,
    passes: u32,
    /// The error of a kernel that was still being compiled.
    failure: Option<Error>,
}

impl Recording<'_> {
    /// Adds this device's dispatches, between the two timestamps of `queries` if there are any. Even with
    /// none it adds a pass, so that the submission is stamped.
    pub fn compute<'a>(
        &mut self,
        commands: impl IntoIterator<Item = &'a Compute>,
        queries: Option<&wgpu::QuerySet>,
    ) {
        let gpu = self.gpu;
        let own: Vec<_> = commands.into_iter().filter(|command| command.runs_on(gpu.id)).collect();
        let mut passes: Vec<_> = own.chunk_by(|_, next| !next.starts_pass(gpu.id)).collect();
        passes.resize(passes.len().max(1), &[]);
        for (index, commands) in passes.iter().enumerate() {
            let (is_first, is_last) = (index == 0, index + 1 == passes.len());
            let timestamp_writes = queries.filter(|_| is_first || is_last).map(|query_set| {
                wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: is_first.then_some(0),
                    end_of_pass_write_index: is_last.then_some(1),
                }
            });
            self.pass(commands, timestamp_writes);
        }
    }

    fn pass(
        &mut self,
        commands: &[&Compute],
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) {
        self.passes += 1;
        #[cfg(test)]
        if self.stamp.passes_until_drop.fetch_sub(1, Ordering::Relaxed) == 0 {
            return;
        }
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        let mut pass = self.encoder.begin_compute_pass(&descriptor);
        for command in commands {
            match command {
                Compute::Recorded(Recorder(record)) => record(&mut pass),
                Compute::Dispatches { dynamic_offset, .. } => {
                    let mut own = command.dispatches_on(self.gpu.id);
                    let record = |it: &Dispatch| it.record(self.gpu, &mut pass, *dynamic_offset);
                    self.failure = self.failure.take().or_else(|| own.try_for_each(record).err());
                }
            }
        }
        let stamped = self.stamp.increment().record(self.gpu, &mut pass, 0);
        self.failure = self.failure.take().or(stamped.err());
    }
}

impl Gpu {
    pub(super) fn submit_unflushed(
        &self,
        record: impl FnOnce(&mut Recording<'_>),
    ) -> Result<Submission> {
        let stamp = self.stamp()?;
        let (earlier, is_done) = (stamp.submitted(), Arc::new(AtomicBool::new(false)));
        let (index, passes, failure) = self.guarded(|| {
            let encoder = self.device.create_command_encoder(&Default::default());
            let mut recording = Recording { gpu: self, stamp, encoder, passes: 0, failure: None };
            record(&mut recording);
            let flag = is_done.clone();
            recording.encoder.on_submitted_work_done(move || flag.store(true, Ordering::Release));
            // Even after a failure the encoder is submitted, since it hands staging buffers back.
            (self.queue.submit([recording.encoder.finish()]), recording.passes, recording.failure)
        })?;
        stamp.count(passes);
        failure.map_or(Ok(()), Err)?;
        Ok(Submission { index, is_done, passes: earlier.wrapping_add(passes) })
    }

    pub(in crate::gpu) fn stamp(&self) -> Result<&Stamp> {
        if let Some(stamp) = self.stamp.get() {
            return Ok(stamp);
        }
        use wgpu::BufferUsages as U;
        let usage = U::STORAGE | U::COPY_SRC | U::COPY_DST;
        let counter = Buffer::new(self.raw_buffer(16, usage)?, None);
        let pipeline = self.pipeline(&STAMP.shader(Precision::Single))?;
        let increment = self.dispatch(&pipeline, &[("passes", &counter)], [1, 1])?;
        Ok(self.stamp.get_or_init(|| Stamp::new(counter, increment)))
    }

    /// `read` is the counter after a submission, and `least` the passes known to come before that.
    pub(in crate::gpu) fn check_stamp(&self, read: &[u8], least: u32) -> Result<()> {
        let most = self.stamp()?.recorded();
        // The counts wrap round.
        let is_before = |a: u32, b: u32| a.wrapping_sub(b).cast_signed() < 0;
        let passes = bytemuck::pod_read_unaligned(read);
        if is_before(passes, least) || is_before(most, passes) {
            return Err(self.failed(Error::Device("it dropped work that it was given".to_owned())));
        }
        Ok(())
    }
}
