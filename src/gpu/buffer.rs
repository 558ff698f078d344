//! Device buffers.

use std::sync::{Arc, Mutex};

use super::device::lock;
use super::{Gpu, Usage};
use crate::Result;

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

    pub fn raw(&self) -> &wgpu::Buffer {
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

    /// A buffer that holds an array, which may not be empty.
    pub fn buffer_with<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.buffer(size_of_val(values) as u64)?;
        self.write(&buffer, 0, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    pub(super) fn counted(&self, bytes: u64, usage: wgpu::BufferUsages) -> Result<Buffer> {
        let raw = self.raw_buffer(bytes, usage, false)?;
        let mut counts = lock(&self.usage);
        counts.bytes += bytes;
        counts.peak_bytes = counts.peak_bytes.max(counts.bytes);
        Ok(Buffer(Arc::new(Counted { raw, usage: self.usage.clone() })))
    }

    pub(super) fn raw_buffer(
        &self,
        size: u64,
        usage: wgpu::BufferUsages,
        mapped_at_creation: bool,
    ) -> Result<wgpu::Buffer> {
        lock(&self.usage).buffers_created += 1;
        let label = Some("halocline");
        let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation };
        self.guarded(|| self.device.create_buffer(&descriptor))
    }

    /// Takes effect after what has been submitted, and before the next submission.
    pub fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        self.flush()?;
        self.guarded(|| self.queue.write_buffer(buffer.raw(), offset, bytes))
    }
}
