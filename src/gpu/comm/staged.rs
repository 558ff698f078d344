//! Copies between one device and the host, through a staging buffer.

use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, mpsc};

use crate::gpu::device::gpu::WAIT_LIMIT;
use crate::gpu::device::recording::Recording;
use crate::gpu::device::stamp::STAMP_BYTES;
use crate::gpu::memory::staging::{MapOutcome, Staging};
use crate::gpu::submission::Submission;
use crate::gpu::{Buffer, Gpu, Gpus, Mapped, lock};
use crate::{Error, Result};

impl Gpu {
    /// A staging buffer that the host writes starts out mapped.
    pub(super) fn staging(&self, bytes: u64, mode: wgpu::MapMode) -> Result<Staging> {
        use wgpu::BufferUsages as U;
        let is_written = mode == wgpu::MapMode::Write;
        let usage = if is_written { U::MAP_WRITE | U::COPY_SRC } else { U::MAP_READ | U::COPY_DST };
        Ok(Staging::new(self.create_buffer(bytes, usage, is_written)?, mode))
    }

    /// Call once the submission is done. Another thread's poll may have taken our callback, and not
    /// have run it yet.
    pub(super) fn await_map(&self, mapped: &mpsc::Receiver<MapOutcome>) -> Result<()> {
        let mapped =
            mapped.recv_timeout(WAIT_LIMIT).map_err(|error| self.transfer_failed(error))?;
        mapped.map_err(|error| self.transfer_failed(error))
    }

    pub(super) fn transfer_failed(&self, error: impl Display) -> Error {
        self.failed(Error::Device(format!("a transfer broke off: {error}")))
    }
}

/// Host memory that the device copies results into. It can be used again and again.
#[derive(Debug)]
pub(crate) struct Readback {
    pub(super) gpu: Arc<Gpu>,
    pub(super) staging: Staging,
    /// The bytes that have been requested.
    pending: u64,
}

impl Gpus {
    /// One for each of this process's devices.
    pub(crate) fn readbacks(&self, bytes: u64) -> Result<Vec<Readback>> {
        self.local().iter().map(|gpu| Readback::new(gpu, bytes)).collect()
    }
}

impl Readback {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64) -> Result<Self> {
        lock(&gpu.ledger).usage.buffers_created += 1;
        Ok(Self::through(gpu, gpu.staging(bytes + STAMP_BYTES, wgpu::MapMode::Read)?))
    }

    pub(super) fn through(gpu: &Arc<Gpu>, staging: Staging) -> Self {
        Self { gpu: gpu.clone(), staging, pending: 0 }
    }

    /// Submits a copy of `range` of `source`. It does not wait.
    pub fn request(&mut self, source: &Buffer, range: Range<u64>) -> Result<()> {
        self.request_after(|recording| recording.compute([], None), source, range)
    }

    /// As [`Readback::request`], in one submission with what `record` adds. Bytes that were never read are dropped.
    pub(in crate::gpu) fn request_after(
        &mut self,
        record: impl FnOnce(&mut Recording<'_>),
        source: &Buffer,
        range: Range<u64>,
    ) -> Result<()> {
        self.discard_unread()?;
        let submission = self.gpu.submit_with(|recording| {
            record(recording);
            self.record(recording, &source.window(range.clone()));
            self.record_stamp(recording);
        })?;
        self.mark_submitted(submission, range.end - range.start);
        Ok(())
    }

    pub(in crate::gpu) fn discard_unread(&mut self) -> Result<()> {
        if self.staging.submission.is_some() { self.receive(|_| ()) } else { Ok(()) }
    }

    /// Adds the copy of `source`.
    pub(in crate::gpu) fn record(&self, recording: &mut Recording<'_>, source: &Buffer) {
        let (start, buffer) = (source.offset(), &self.staging.buffer);
        recording.encoder.copy_buffer_to_buffer(source.raw(), start, buffer, 0, source.bytes());
    }

    /// Adds the copy of the stamp, which must follow the last pass. After submitting, call [`Readback::mark_submitted`].
    pub(in crate::gpu) fn record_stamp(&self, recording: &mut Recording<'_>) {
        let (Recording { encoder, stamp, .. }, buffer) = (recording, &self.staging.buffer);
        // The stamp has a place of its own, where no earlier read's bytes can pass for it.
        let end = buffer.size() - STAMP_BYTES;
        encoder.copy_buffer_to_buffer(stamp.counter.raw(), 0, buffer, end, STAMP_BYTES);
        self.staging.map_after(encoder);
    }

    pub(in crate::gpu) fn mark_submitted(&mut self, submission: Submission, bytes: u64) {
        lock(&self.gpu.ledger).usage.downloaded_bytes += bytes;
        (self.staging.submission, self.pending) = (Some(submission), bytes);
    }

    /// Waits for what was requested.
    pub(in crate::gpu) fn wait(&self) -> Result<()> {
        let failed = || self.gpu.transfer_failed("an earlier one failed");
        self.gpu.wait(Some(self.staging.submission.clone().ok_or_else(failed)?))
    }

    /// Waits for what was requested, and shows it to `read`.
    pub fn receive<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let waited = self.wait();
        let (submission, Self { gpu, staging, pending }) = (self.staging.submission.take(), &*self);
        waited.and_then(|()| gpu.await_map(&staging.mapped))?;
        let passes = submission.expect("it has been waited for").passes;
        let view =
            staging.buffer.get_mapped_range(..).map_err(|error| gpu.transfer_failed(error))?;
        let stamped = gpu.check_stamp(&view[view.len() - STAMP_BYTES as usize..], passes);
        let value = stamped.map(|()| read(&view[..*pending as usize]));
        drop(view);
        gpu.guarded(|| staging.buffer.unmap())?;
        value
    }
}

/// Host memory that the device copies from. It can be used again and again.
#[derive(Debug)]
pub(crate) struct Writeback {
    pub(super) gpu: Arc<Gpu>,
    pub(super) staging: Staging,
}

impl Writeback {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64) -> Result<Self> {
        lock(&gpu.ledger).usage.buffers_created += 1;
        Ok(Self { gpu: gpu.clone(), staging: gpu.staging(bytes, wgpu::MapMode::Write)? })
    }

    /// Shows some of its `bytes` to `fill`. It waits only if the device has yet to copy the last ones.
    pub fn write<T>(&mut self, bytes: Range<u64>, fill: impl FnOnce(Mapped<'_>) -> T) -> Result<T> {
        let Self { gpu, staging } = self;
        if !staging.is_with_host {
            match staging.mapped.try_recv() {
                Ok(mapped) => mapped.map_err(|error| gpu.transfer_failed(error))?,
                Err(_) => gpu
                    .wait(staging.submission.clone())
                    .and_then(|()| gpu.await_map(&staging.mapped))?,
            }
            (staging.is_with_host, staging.submission) = (true, None);
        }
        // A view must start at a multiple of 8 bytes, and a message need not.
        let view = staging.buffer.get_mapped_range_mut(..);
        let place = bytes.start as usize..bytes.end as usize;
        Ok(fill(view.map_err(|error| gpu.transfer_failed(error))?.slice(place)))
    }

    /// Submits the copy of what was written to `destination`.
    pub(super) fn send(&mut self, destination: &Buffer) -> Result<()> {
        let submission = self.gpu.clone().submit_with(|recording| {
            self.record(&mut recording.encoder, destination);
            recording.compute([], None);
        })?;
        self.staging.submission = Some(submission);
        Ok(())
    }

    /// Records the copy of what was written to `destination`.
    pub(in crate::gpu) fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        destination: &Buffer,
    ) {
        let staging = &mut self.staging;
        lock(&self.gpu.ledger).usage.uploaded_bytes += destination.bytes();
        staging.buffer.unmap();
        encoder.copy_buffer_to_buffer(
            &staging.buffer,
            0,
            destination.raw(),
            destination.offset(),
            destination.bytes(),
        );
        staging.map_after(encoder);
        staging.is_with_host = false;
    }
}
