//! Host memory through which bytes reach a device, and leave it.

use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, mpsc};

use crate::gpu::device::{Submission, WAIT_LIMIT};
use crate::gpu::run::command::Recording;
use crate::gpu::run::stamp::STAMP_BYTES;
use crate::gpu::{Buffer, Gpu, Gpus, lock};
use crate::{Error, Result};

/// The most that a transfer moves at once: it stays in the host's cache, and hides a submission.
pub(crate) const TRANSFER_BYTES: usize = 4 << 20;

/// Uploads piece after piece, while wgpu holds staging memory for no more than two.
pub(crate) struct Uploader<'a> {
    gpu: &'a Gpu,
    in_flight: Option<Submission>,
}

impl<'a> Uploader<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, in_flight: None }
    }

    pub fn write(&mut self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        self.gpu.write(buffer, offset, bytes)?;
        let before = self.in_flight.replace(self.gpu.submit([])?);
        before.map_or(Ok(()), |before| self.gpu.wait(Some(before)))
    }
}

/// A buffer that the host and the device use in turn.
#[derive(Debug)]
struct Staging {
    gpu: Arc<Gpu>,
    buffer: wgpu::Buffer,
    mode: wgpu::MapMode,
    sender: mpsc::SyncSender<Result<(), wgpu::BufferAsyncError>>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Staging {
    /// One that the host writes starts in the host's hands.
    fn new(gpu: &Arc<Gpu>, bytes: u64, mode: wgpu::MapMode) -> Result<Self> {
        use wgpu::BufferUsages as U;
        let buffer = match mode {
            wgpu::MapMode::Read => gpu.raw_buffer(bytes, U::MAP_READ | U::COPY_DST, false)?,
            wgpu::MapMode::Write => gpu.raw_buffer(bytes, U::MAP_WRITE | U::COPY_SRC, true)?,
        };
        let (sender, mapped) = mpsc::sync_channel(1);
        Ok(Self { gpu: gpu.clone(), buffer, mode, sender, mapped })
    }

    fn map_after(&self, encoder: &wgpu::CommandEncoder) {
        let sender = self.sender.clone();
        encoder.map_buffer_on_submit(&self.buffer, self.mode, .., move |result| {
            // Nobody listens if the solve was dropped meanwhile.
            sender.try_send(result).ok();
        });
    }

    /// Call once the submission is done. Another thread's poll may have taken our callback, and not
    /// have run it yet.
    fn await_map(&self) -> Result<()> {
        let mapped = self.mapped.recv_timeout(WAIT_LIMIT).map_err(|error| self.failed(error))?;
        mapped.map_err(|error| self.failed(error))
    }

    fn failed(&self, error: impl Display) -> Error {
        self.gpu.failed(Error::Device(format!("a transfer broke off: {error}")))
    }
}

/// Host memory that the device copies results into. It can be used again and again.
#[derive(Debug)]
pub(crate) struct Readback {
    staging: Staging,
    /// The submission that fills it, and with how many bytes.
    pending: Option<(Submission, u64)>,
}

impl Gpus {
    /// One for each of this process's devices.
    pub(crate) fn readbacks(&self, bytes: u64) -> Result<Vec<Readback>> {
        self.local().iter().map(|gpu| Readback::new(gpu, bytes)).collect()
    }
}

impl Readback {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64) -> Result<Self> {
        Ok(Self {
            staging: Staging::new(gpu, bytes + STAMP_BYTES, wgpu::MapMode::Read)?,
            pending: None,
        })
    }

    /// Submits a copy of `range` of `source`. It does not wait.
    pub fn request(&mut self, source: &Buffer, range: Range<u64>) -> Result<()> {
        self.request_after(|recording| recording.compute([], None), source, range)
    }

    /// The same, in one submission with what `record` adds. An answer that was never read is dropped.
    pub(in crate::gpu) fn request_after(
        &mut self,
        record: impl FnOnce(&mut Recording<'_>),
        source: &Buffer,
        range: Range<u64>,
    ) -> Result<()> {
        if self.pending.is_some() {
            self.receive(|_| ())?;
        }
        let (staging, bytes) = (&self.staging, range.end - range.start);
        let submission = staging.gpu.submit_with(|recording| {
            record(recording);
            let Recording { encoder, stamp, .. } = recording;
            // The stamp has a place of its own, where no earlier answer's bytes can pass for it.
            let end = staging.buffer.size() - STAMP_BYTES;
            encoder.copy_buffer_to_buffer(
                stamp.counter.raw(),
                0,
                &staging.buffer,
                end,
                STAMP_BYTES,
            );
            let start = source.offset() + range.start;
            encoder.copy_buffer_to_buffer(source.raw(), start, &staging.buffer, 0, bytes);
            staging.map_after(encoder);
        })?;
        lock(&staging.gpu.ledger).usage.downloaded_bytes += bytes;
        self.pending = Some((submission, bytes));
        Ok(())
    }

    /// Waits for what was requested.
    pub(in crate::gpu) fn wait(&self) -> Result<()> {
        let failed = || self.staging.failed("an earlier one failed");
        let (submission, _) = self.pending.clone().ok_or_else(failed)?;
        self.staging.gpu.wait(Some(submission))
    }

    /// Waits for what was requested, and shows it to `read`.
    pub fn receive<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let waited = self.wait();
        let (staging, pending) = (&self.staging, self.pending.take());
        waited.and_then(|()| staging.await_map())?;
        let (submission, bytes) = pending.expect("it has been waited for");
        let view = staging.buffer.get_mapped_range(..).map_err(|error| staging.failed(error))?;
        let stamped =
            staging.gpu.check_stamp(&view[view.len() - STAMP_BYTES as usize..], submission.passes);
        let value = stamped.map(|()| read(&view[..bytes as usize]));
        drop(view);
        staging.gpu.guarded(|| staging.buffer.unmap())?;
        value
    }
}

/// Host memory that the device copies messages from. It can be used again and again.
#[derive(Debug)]
pub(crate) struct Writeback {
    staging: Staging,
    is_with_host: bool,
}

impl Writeback {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64) -> Result<Self> {
        Ok(Self { staging: Staging::new(gpu, bytes, wgpu::MapMode::Write)?, is_with_host: true })
    }

    /// It waits only if the device has yet to copy the last messages.
    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let staging = &self.staging;
        if !self.is_with_host {
            match staging.mapped.try_recv() {
                Ok(mapped) => mapped.map_err(|error| staging.failed(error))?,
                Err(_) => staging.gpu.wait(None).and_then(|()| staging.await_map())?,
            }
            self.is_with_host = true;
        }
        // A view must start at a multiple of 8 bytes, and a message need not.
        let view = staging.buffer.get_mapped_range_mut(..);
        let place = offset as usize..offset as usize + bytes.len();
        view.map_err(|error| staging.failed(error))?.slice(place).copy_from_slice(bytes);
        Ok(())
    }

    /// Records the copy of what was written to `destination`.
    pub(in crate::gpu) fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        destination: &Buffer,
    ) {
        let staging = &self.staging;
        lock(&staging.gpu.ledger).usage.uploaded_bytes += destination.bytes();
        staging.buffer.unmap();
        encoder.copy_buffer_to_buffer(
            &staging.buffer,
            0,
            destination.raw(),
            destination.offset(),
            destination.bytes(),
        );
        staging.map_after(encoder);
        self.is_with_host = false;
    }
}
