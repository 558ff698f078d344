//! Device buffers, and reading them back.

use std::sync::{Arc, Mutex, mpsc};

use super::device::{WAIT_LIMIT, lock};
use super::{Command, Gpu, Usage};
use crate::{Error, Result};

/// Device memory, zero when new. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Buffer(Arc<Counted>);

#[derive(Debug)]
struct Counted {
    raw: wgpu::Buffer,
    usage: Arc<Mutex<Usage>>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        lock(&self.usage).bytes -= self.raw.size();
    }
}

impl Buffer {
    pub fn bytes(&self) -> u64 {
        self.0.raw.size()
    }

    pub(super) fn raw(&self) -> &wgpu::Buffer {
        &self.0.raw
    }
}

impl Gpu {
    /// A buffer that shaders can bind as storage or as a uniform.
    pub fn buffer(&self, bytes: u64) -> Result<Buffer> {
        use wgpu::BufferUsages as U;
        self.counted(bytes, U::STORAGE | U::UNIFORM | U::COPY_SRC | U::COPY_DST)
    }

    /// A buffer that holds one struct.
    pub fn buffer_of<T: bytemuck::Pod>(&self, value: &T) -> Result<Buffer> {
        // Some backends round a uniform struct's size up to 16 bytes.
        let buffer = self.buffer(size_of::<T>().next_multiple_of(16) as u64)?;
        self.write(&buffer, 0, bytemuck::bytes_of(value))?;
        Ok(buffer)
    }

    pub(super) fn counted(&self, bytes: u64, usage: wgpu::BufferUsages) -> Result<Buffer> {
        let raw = self.raw_buffer(bytes, usage)?;
        let mut counts = lock(&self.usage);
        counts.bytes += bytes;
        counts.peak_bytes = counts.peak_bytes.max(counts.bytes);
        Ok(Buffer(Arc::new(Counted { raw, usage: self.usage.clone() })))
    }

    fn raw_buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        lock(&self.usage).buffers_created += 1;
        let label = Some("halocline");
        let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false };
        self.guarded(|| self.device.create_buffer(&descriptor))
    }

    /// Takes effect after what has been submitted, and before the next submission.
    pub fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        self.flush()?;
        self.guarded(|| self.queue.write_buffer(buffer.raw(), offset, bytes))
    }
}

/// The most that a transfer moves at once: it stays in the host's cache, and hides a submission.
pub(crate) const TRANSFER_BYTES: usize = 4 << 20;

/// Uploads piece after piece, while wgpu holds staging memory for no more than two.
pub(crate) struct Uploader<'a> {
    gpu: &'a Gpu,
    in_flight: Option<wgpu::SubmissionIndex>,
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

/// Host memory that the device copies results into. It can be used again and again.
#[derive(Debug)]
pub(crate) struct Readback {
    gpu: Arc<Gpu>,
    staging: wgpu::Buffer,
    pending: Option<Pending>,
}

#[derive(Debug)]
struct Pending {
    submission: wgpu::SubmissionIndex,
    bytes: u64,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Readback {
    pub fn new(gpu: &Arc<Gpu>, bytes: u64) -> Result<Self> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        Ok(Self { gpu: gpu.clone(), staging: gpu.raw_buffer(bytes, usage)?, pending: None })
    }

    /// Submits `commands`, followed by a copy of `range` of `source`. It does not wait.
    pub fn request<'a>(
        &mut self,
        commands: impl IntoIterator<Item = &'a Command>,
        source: &Buffer,
        range: std::ops::Range<u64>,
    ) -> Result<()> {
        let bytes = range.end - range.start;
        let (sender, mapped) = mpsc::channel();
        let submission = self.gpu.submit_with(|encoder| {
            super::command::encode(encoder, commands, None);
            encoder.copy_buffer_to_buffer(source.raw(), range.start, &self.staging, 0, bytes);
            encoder.map_buffer_on_submit(&self.staging, wgpu::MapMode::Read, .., move |result| {
                // Nobody listens if the solve was dropped meanwhile.
                sender.send(result).ok();
            });
        })?;
        self.pending = Some(Pending { submission, bytes, mapped });
        Ok(())
    }

    /// Waits for what was requested, and shows it to `read`.
    pub fn receive<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let failed = |error: &dyn std::fmt::Display| Error::Device(format!("read-back: {error}"));
        let pending = self.pending.take().ok_or_else(|| failed(&"an earlier one failed"))?;
        self.gpu.wait(Some(pending.submission))?;
        // Another thread's poll may have taken our callback, and not have run it yet.
        let mapped = pending.mapped.recv_timeout(WAIT_LIMIT).map_err(|error| failed(&error))?;
        mapped.map_err(|error| failed(&error))?;
        let view = self.staging.get_mapped_range(..).map_err(|error| failed(&error))?;
        let value = read(&view[..pending.bytes as usize]);
        drop(view);
        self.gpu.guarded(|| self.staging.unmap())?;
        Ok(value)
    }
}
