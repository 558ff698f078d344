//! Device buffers.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::gpu::device::lock;
use crate::gpu::{Gpu, Usage};
use crate::{Error, Result};

/// Device memory, zero when new, or a window on some. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Buffer {
    whole: Arc<Counted>,
    window: Range<u64>,
}

#[derive(Debug)]
struct Counted {
    raw: wgpu::Buffer,
    /// `None` if it is the caller's.
    usage: Option<Arc<Mutex<Usage>>>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.usage.iter().for_each(|usage| lock(usage).bytes -= self.raw.size());
    }
}

impl Buffer {
    pub(in crate::gpu) fn new(raw: wgpu::Buffer, usage: Option<Arc<Mutex<Usage>>>) -> Self {
        Self { window: 0..raw.size(), whole: Arc::new(Counted { raw, usage }) }
    }

    pub fn bytes(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// Where it starts in [`Buffer::raw`].
    pub(in crate::gpu) fn offset(&self) -> u64 {
        self.window.start
    }

    pub fn raw(&self) -> &wgpu::Buffer {
        &self.whole.raw
    }

    /// Some of its bytes. To be bound, they must start at a multiple of 256.
    pub fn window(&self, bytes: Range<u64>) -> Self {
        assert!(bytes.end <= self.bytes(), "kernels do not check");
        Self {
            whole: self.whole.clone(),
            window: self.offset() + bytes.start..self.offset() + bytes.end,
        }
    }
}

impl Gpu {
    /// A buffer that shaders can bind as storage or as a uniform.
    pub fn buffer(&self, bytes: u64) -> Result<Buffer> {
        use wgpu::BufferUsages as U;
        // Made now, so that the first submission allocates and compiles nothing.
        self.stamp()?;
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

    /// The whole elements in the first `bytes` of a caller's buffer, to bind as storage.
    pub fn borrow_buffer(
        &self,
        (raw, bytes): (&wgpu::Buffer, u64),
        element_bytes: usize,
        role: &str,
    ) -> Result<Buffer> {
        if !raw.usage().contains(wgpu::BufferUsages::STORAGE) {
            return Err(Error::Invalid(format!("{role} was not made with BufferUsages::STORAGE")));
        }
        let limit = (self.adapter.binding_bytes, "its largest binding");
        let bytes = bytes.min(raw.size());
        self.adapter.check_limit(bytes.into(), limit, || role.to_owned())?;
        Ok(Buffer::new(raw.clone(), None).window(0..bytes - bytes % element_bytes as u64))
    }

    pub(in crate::gpu) fn counted(&self, bytes: u64, usage: wgpu::BufferUsages) -> Result<Buffer> {
        let raw = self.raw_buffer(bytes, usage, false)?;
        let mut counts = lock(&self.usage);
        counts.bytes += bytes;
        counts.peak_bytes = counts.peak_bytes.max(counts.bytes);
        Ok(Buffer::new(raw, Some(self.usage.clone())))
    }

    pub(in crate::gpu) fn raw_buffer(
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
        self.guarded(|| self.queue.write_buffer(buffer.raw(), buffer.offset() + offset, bytes))
    }
}
