//! Makes a device's buffers, from its cache where it can, and writes to them.

use crate::gpu::memory::buffer::BINDABLE;
use crate::gpu::{Buffer, Gpu, lock};
use crate::{Error, Result};

impl Gpu {
    /// A buffer that shaders can bind as storage or as a uniform.
    pub fn buffer(&self, bytes: u64) -> Result<Buffer> {
        self.buffer_within(bytes, bytes)
    }

    /// As [`Gpu::buffer`], but it may be a window on a cached buffer of up to `most_bytes`.
    pub fn buffer_within(&self, bytes: u64, most_bytes: u64) -> Result<Buffer> {
        // The stamp is made now, so that the first submission allocates and compiles nothing.
        self.stamp()?;
        let cached = lock(&self.ledger).take(bytes..=most_bytes);
        let Some(raw) = cached else { return self.allocate(bytes) };
        lock(&self.ledger).usage.buffers_created += 1;
        let buffer = self.account_for(raw).window(0..bytes);
        // Cleared at once, since a write that follows goes ahead of the next submission.
        self.submit_with(|recording| {
            recording.compute([], None);
            recording.encoder.clear_buffer(buffer.raw(), 0, Some(bytes));
        })?;
        Ok(buffer)
    }

    fn allocate(&self, bytes: u64) -> Result<Buffer> {
        lock(&self.ledger).make_room(bytes, self.adapter.memory_bytes);
        let mut usage = BINDABLE;
        // wgpu makes such memory write-combined, so downloads are faster through staging.
        usage.set(
            wgpu::BufferUsages::MAP_WRITE,
            self.maps_buffers && bytes >= Buffer::LEAST_MAPPED_BYTES,
        );
        if self.usage().cached_bytes > 0 {
            if let Ok(buffer) = self.privately(|| self.tracked_buffer(bytes, usage)) {
                return Ok(buffer);
            }
            lock(&self.ledger).release();
            self.wait(None)?;
        }
        self.tracked_buffer(bytes, usage)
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
        raw: &wgpu::Buffer,
        bytes: u64,
        element_bytes: usize,
        role: &str,
    ) -> Result<Buffer> {
        if !raw.usage().contains(wgpu::BufferUsages::STORAGE) {
            return Err(Error::Invalid(format!("{role} was not made with BufferUsages::STORAGE")));
        }
        let limit = self.adapter.binding_bytes;
        let bytes = bytes.min(raw.size());
        self.adapter.check_limit(bytes.into(), limit, "its largest binding", || role.to_owned())?;
        Ok(Buffer::new(raw.clone(), None).window(0..bytes - bytes % element_bytes as u64))
    }

    pub(in crate::gpu) fn tracked_buffer(
        &self,
        bytes: u64,
        usage: wgpu::BufferUsages,
    ) -> Result<Buffer> {
        Ok(self.account_for(self.raw_buffer(bytes, usage)?))
    }

    fn account_for(&self, raw: wgpu::Buffer) -> Buffer {
        lock(&self.ledger).count(raw.size());
        Buffer::new(raw, Some(self.ledger.clone()))
    }

    /// Takes effect after what has been submitted, and before the next submission.
    pub fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        self.flush()?;
        lock(&self.ledger).usage.uploaded_bytes += bytes.len() as u64;
        self.guarded(|| self.queue.write_buffer(buffer.raw(), buffer.offset() + offset, bytes))
    }
}
