//! The account of a device's memory, and the freed buffers that are kept for reuse.
//!
//! NVIDIA's driver takes 19 µs to allocate a megabyte and nearly as long to free it. That is several times
//! what a multigrid solve spends on the same memory.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::gpu::Usage;

/// wgpu cuts smaller buffers from blocks that it keeps.
const LEAST_CACHED_BYTES: u64 = 1 << 20;

#[derive(Debug, Default)]
pub(in crate::gpu) struct Ledger {
    pub usage: Usage,
    pub caches: bool,
    /// The oldest first.
    cached: VecDeque<wgpu::Buffer>,
}

impl Ledger {
    pub fn new(caches: bool) -> Self {
        Self { caches, ..Self::default() }
    }

    pub fn count(&mut self, bytes: u64) {
        self.usage.bytes += bytes;
        self.usage.peak_bytes = self.usage.peak_bytes.max(self.usage.bytes);
    }

    /// Only a buffer that nobody else can hold `is_reusable`.
    pub fn free(&mut self, raw: &wgpu::Buffer, is_reusable: bool) {
        self.usage.bytes -= raw.size();
        if self.caches && is_reusable && raw.size() >= LEAST_CACHED_BYTES {
            self.usage.cached_bytes += raw.size();
            self.cached.push_back(raw.clone());
        }
    }

    /// The smallest cached buffer of one of these sizes. It is not cleared.
    pub fn take(&mut self, sizes: RangeInclusive<u64>) -> Option<wgpu::Buffer> {
        if *sizes.start() < LEAST_CACHED_BYTES {
            return None;
        }
        let fitting = self.cached.iter().enumerate().filter(|(_, raw)| sizes.contains(&raw.size()));
        let (index, _) = fitting.min_by_key(|(_, raw)| raw.size())?;
        self.remove(index)
    }

    /// Keeps the cache and what is in use, with `bytes` more, within a quarter more than the peak, and within
    /// half of the device's `memory`.
    pub fn make_room(&mut self, bytes: u64, memory: Option<u64>) {
        let in_use = self.usage.bytes + bytes;
        let most = (in_use.max(self.usage.peak_bytes) / 4 * 5).min(memory.unwrap_or(u64::MAX) / 2);
        while in_use + self.usage.cached_bytes > most && self.remove(0).is_some() {}
    }

    pub fn release(&mut self) {
        while self.remove(0).is_some() {}
    }

    fn remove(&mut self, index: usize) -> Option<wgpu::Buffer> {
        self.cached.remove(index).inspect(|raw| self.usage.cached_bytes -= raw.size())
    }
}

#[cfg(test)]
mod tests {
    use crate::gpu::lock;
    use crate::{Gpus, Grid};

    fn caching() -> (Gpus, Grid, u64) {
        let gpus = Gpus::best().unwrap();
        lock(&gpus.first().ledger).caches = true;
        let grid = Grid::new(&gpus, [400, 400]).unwrap();
        let bytes = grid.field_bytes();
        (gpus, grid, bytes)
    }

    #[test]
    fn a_reused_buffer_is_zero_and_takes_new_values() {
        let (gpus, grid, bytes) = caching();
        drop(grid.upload(&vec![1.0; grid.cells()]).unwrap());
        assert_eq!((gpus.usage().bytes, gpus.usage().cached_bytes), (0, bytes));
        let zeros = grid.zeros().unwrap();
        assert_eq!((gpus.usage().bytes, gpus.usage().cached_bytes), (bytes, 0));
        assert!(zeros.download().unwrap().iter().all(|&value| value == 0.0));
        drop(zeros);
        let twos = vec![2.0; grid.cells()];
        assert_eq!(grid.upload(&twos).unwrap().download().unwrap(), twos);
        gpus.release_cache();
        assert_eq!(gpus.usage().cached_bytes, 0);
    }

    #[test]
    fn a_buffer_that_a_caller_or_a_command_may_hold_is_not_reused() {
        let (gpus, grid, bytes) = caching();
        let _theirs = grid.zeros().unwrap().buffers()[0].buffer.clone();
        let clearing = grid.zeros().unwrap().clear().unwrap();
        assert_eq!(gpus.usage().cached_bytes, 0);
        drop(clearing);
        assert_eq!(gpus.usage().cached_bytes, bytes);
    }

    #[test]
    fn buffers_of_ever_new_sizes_do_not_pile_up() {
        let (gpus, ..) = caching();
        for rows in 400..420 {
            let _field = Grid::new(&gpus, [400, rows]).unwrap().zeros().unwrap();
            let usage = gpus.usage();
            assert!(usage.bytes + usage.cached_bytes <= usage.peak_bytes / 4 * 5, "{usage:?}");
        }
    }
}
