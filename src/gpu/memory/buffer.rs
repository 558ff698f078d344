//! Device buffers.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::cache::Ledger;
use crate::gpu::lock;

pub(in crate::gpu) const BINDABLE: wgpu::BufferUsages = {
    use wgpu::BufferUsages as U;
    U::STORAGE.union(U::UNIFORM).union(U::COPY_SRC).union(U::COPY_DST)
};

/// Device memory, zero when new, or a window on some. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Buffer {
    whole: Arc<Allocation>,
    window: Range<u64>,
}

#[derive(Debug)]
struct Allocation {
    raw: wgpu::Buffer,
    /// `None` if the buffer is the caller's.
    ledger: Option<Arc<Mutex<Ledger>>>,
    /// Cleared once a caller has seen it, and may have cloned it.
    is_reusable: AtomicBool,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let is_reusable = *self.is_reusable.get_mut();
        self.ledger.iter().for_each(|ledger| lock(ledger).free(&self.raw, is_reusable));
    }
}

impl Buffer {
    /// Mapping waits for the device, which fewer bytes do not repay.
    pub(in crate::gpu) const LEAST_MAPPED_BYTES: u64 = 1 << 20;

    pub(in crate::gpu) fn new(raw: wgpu::Buffer, ledger: Option<Arc<Mutex<Ledger>>>) -> Self {
        let is_reusable = AtomicBool::new(ledger.is_some() && raw.usage().contains(BINDABLE));
        Self { window: 0..raw.size(), whole: Arc::new(Allocation { raw, ledger, is_reusable }) }
    }

    pub fn bytes(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// Where it starts in [`Buffer::raw`].
    pub fn offset(&self) -> u64 {
        self.window.start
    }

    pub fn raw(&self) -> &wgpu::Buffer {
        &self.whole.raw
    }

    /// [`Buffer::raw`] for a caller, who may clone it, so it is never reused.
    pub fn exposed(&self) -> &wgpu::Buffer {
        self.whole.is_reusable.store(false, Ordering::Relaxed);
        self.raw()
    }

    /// Whether the host can write it where it lies. A caller who has seen it may submit work on it at any time.
    pub(in crate::gpu) fn can_be_mapped(&self) -> bool {
        self.raw().usage().contains(wgpu::BufferUsages::MAP_WRITE)
            && self.whole.is_reusable.load(Ordering::Relaxed)
            && self.offset().is_multiple_of(wgpu::MAP_ALIGNMENT)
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
