//! The one way by which arrays go between the host and the devices.
//!
//! An array moves in pieces, through a ring of staging buffers that each device keeps. While the bus carries some
//! pieces, the host's threads convert others. One thread copies at a quarter of the bus's speed.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use wgpu::MapMode;

use crate::Result;
use crate::gpu::device::stamp::STAMP_BYTES;
use crate::gpu::memory::staging::Staging;
use crate::gpu::{Buffer, Gpu, Gpus, Mapped, Readback, Writeback, lock};

/// The most that should move at once. It hides a submission, and with a stamp it fits a staging buffer of under 4 MiB.
pub(crate) const TRANSFER_BYTES: usize = (4 << 20) - (128 << 10);
/// More threads gain nothing on PCIe 5 × 16.
const MOST_THREADS: usize = 8;
/// The uploads that may wait for the bus.
const UPLOADS_IN_FLIGHT: usize = 4;
/// The downloads that each thread asks for ahead.
const DOWNLOADS_AHEAD: usize = 2;

/// Some bytes of a buffer on one of this process's devices, and what tells the caller which they are.
pub(crate) struct Piece<T> {
    pub device: usize,
    pub window: Buffer,
    pub tag: T,
}

impl<T> Piece<T> {
    /// All of `buffer`. Each of `tags` but the last stands for [`TRANSFER_BYTES`].
    pub fn covering(
        device: usize,
        buffer: &Buffer,
        tags: impl Iterator<Item = T>,
    ) -> impl Iterator<Item = Self> {
        (0..buffer.bytes()).step_by(TRANSFER_BYTES).zip(tags).map(move |(start, tag)| {
            let end = buffer.bytes().min(start + TRANSFER_BYTES as u64);
            Self { device, window: buffer.window(start..end), tag }
        })
    }
}

/// The size of a staging buffer for `bytes`: a little under a power of two.
/// Buffers that filled wgpu's blocks of memory would leave no room for small writes, each
/// of which would then allocate a block.
fn staging_bytes_for(bytes: u64) -> u64 {
    (bytes + bytes / 63 + 1).max(4096).next_power_of_two() / 64 * 63
}

impl Gpu {
    fn take_staging(&self, bytes: u64, mode: MapMode) -> Result<Staging> {
        let least = if mode == MapMode::Write { UPLOADS_IN_FLIGHT } else { 1 };
        let oldest =
            |idle: &mut VecDeque<_>| if idle.len() >= least { idle.pop_front() } else { None };
        let kept = oldest(lock(&self.ring).towards(mode));
        let rounded = staging_bytes_for(bytes).min(self.limits.max_buffer_size / 8 * 8).max(bytes);
        kept.filter(|it: &Staging| it.bytes() >= bytes)
            .map_or_else(|| self.staging(rounded, mode), Ok)
    }

    fn keep_staging(&self, staging: Staging, mode: MapMode) {
        let mut ring = lock(&self.ring);
        if ring.towards(mode).len() < DOWNLOADS_AHEAD * MOST_THREADS {
            ring.towards(mode).push_back(staging);
        }
    }
}

impl Gpus {
    /// Has `fill` set the bytes of each piece. Each thread takes a clone of it.
    pub(crate) fn upload<T: Send>(
        &self,
        pieces: Vec<Piece<T>>,
        fill: impl FnMut(T, Mapped<'_>) + Clone + Sync,
    ) -> Result<()> {
        let is_large =
            pieces.iter().any(|piece| piece.window.bytes() >= Buffer::LEAST_MAPPED_BYTES);
        if is_large && pieces.iter().all(|piece| piece.window.can_be_mapped()) {
            return self.write_in_place(pieces, fill);
        }
        self.in_parallel(pieces, |pieces| {
            let mut fill = fill.clone();
            self.upload_in_order(pieces, |tag, bytes| {
                fill(tag, bytes);
                Ok(())
            })
        })
    }

    /// As [`Gpus::upload`], on this thread alone.
    pub(crate) fn upload_in_order<T>(
        &self,
        pieces: impl IntoIterator<Item = Piece<T>>,
        mut fill: impl FnMut(T, Mapped<'_>) -> Result<()>,
    ) -> Result<()> {
        for Piece { device, window, tag } in pieces {
            let gpu = self.local()[device].clone();
            let staging = gpu.take_staging(window.bytes(), MapMode::Write)?;
            let mut staged = Writeback { gpu, staging };
            staged.write(0..window.bytes(), |bytes| fill(tag, bytes))??;
            staged.send(&window)?;
            staged.gpu.keep_staging(staged.staging, MapMode::Write);
        }
        Ok(())
    }

    /// Shows the bytes of each piece to `read`, on several threads.
    pub(crate) fn download<T: Send>(
        &self,
        pieces: Vec<Piece<T>>,
        read: impl Fn(T, &[u8]) + Sync,
    ) -> Result<()> {
        self.in_parallel(pieces, |pieces| {
            self.download_in_order(pieces, |tag, bytes| {
                read(tag, bytes);
                Ok(())
            })
        })
    }

    /// As [`Gpus::download`], on this thread alone.
    pub(crate) fn download_in_order<T>(
        &self,
        pieces: impl IntoIterator<Item = Piece<T>>,
        mut read: impl FnMut(T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut pieces, mut requested) = (pieces.into_iter(), VecDeque::new());
        loop {
            for Piece { device, window, tag } in
                pieces.by_ref().take(DOWNLOADS_AHEAD - requested.len())
            {
                let gpu = &self.local()[device];
                let staging = gpu.take_staging(window.bytes() + STAMP_BYTES, MapMode::Read)?;
                let mut staged = Readback::through(gpu, staging);
                staged.request(&window, 0..window.bytes())?;
                requested.push_back((staged, tag));
            }
            let Some((mut staged, tag)) = requested.pop_front() else { return Ok(()) };
            staged.receive(|bytes| read(tag, bytes))??;
            staged.gpu.keep_staging(staged.staging, MapMode::Read);
        }
    }

    /// Whether `test` holds for some value on the host. It uses a transfer's threads, so as to keep up with one.
    pub(crate) fn any_value(
        &self,
        values: &[f64],
        test: impl Fn(f64) -> bool + Sync,
    ) -> Result<bool> {
        let waiting = Mutex::new(values.chunks(TRANSFER_BYTES / size_of::<f64>()));
        let is_found = AtomicBool::new(false);
        self.on_threads((size_of_val(values) / TRANSFER_BYTES).min(MOST_THREADS), || {
            for run in std::iter::from_fn(|| lock(&waiting).next()) {
                // The fold has no early exit, so that it is vectorised.
                is_found.fetch_or(
                    run.iter().fold(false, |any, &value| any | test(value)),
                    Ordering::Relaxed,
                );
            }
            Ok(())
        })?;
        Ok(is_found.into_inner())
    }

    /// Runs `work` on as many threads as the pieces are worth. The threads draw on all devices' pieces in turn.
    fn in_parallel<T: Send>(
        &self,
        pieces: Vec<Piece<T>>,
        work: impl Fn(&mut dyn Iterator<Item = Piece<T>>) -> Result<()> + Sync,
    ) -> Result<()> {
        let bytes: u64 = pieces.iter().map(|piece| piece.window.bytes()).sum();
        let mut taken = vec![0; self.local().len()];
        let mut turns: Vec<_> = pieces
            .into_iter()
            .map(|piece| {
                taken[piece.device] += 1;
                (taken[piece.device], piece)
            })
            .collect();
        turns.sort_by_key(|(turn, _)| *turn);
        let threads = (bytes as usize / TRANSFER_BYTES).min(MOST_THREADS * self.local().len());
        let waiting = Mutex::new(turns.into_iter().map(|(_, piece)| piece));
        self.on_threads(threads, || work(&mut std::iter::from_fn(|| lock(&waiting).next())))
    }

    /// Maps the buffers themselves, once the devices are done with them.
    fn write_in_place<T: Send>(
        &self,
        pieces: Vec<Piece<T>>,
        fill: impl FnMut(T, Mapped<'_>) + Clone + Sync,
    ) -> Result<()> {
        let buffers = pieces.iter().map(|piece| (piece.device, piece.window.raw().clone()));
        let mut buffers: Vec<_> = buffers.collect();
        buffers.sort_unstable();
        buffers.dedup();
        let map =
            |(device, raw): (usize, wgpu::Buffer)| MappedBuffer::new(&self.local()[device], raw);
        let _mapped: Vec<_> = buffers.into_iter().map(map).collect::<Result<_>>()?;
        self.in_parallel(pieces, |pieces| {
            let mut fill = fill.clone();
            for Piece { device, window, tag } in pieces {
                let (gpu, start) = (&self.local()[device], window.offset());
                let view = window.raw().get_mapped_range_mut(start..start + window.bytes());
                fill(tag, view.map_err(|error| gpu.transfer_failed(error))?.slice(..));
                lock(&gpu.ledger).usage.uploaded_bytes += window.bytes();
            }
            Ok(())
        })
    }
}

/// A buffer that is with the host until this is dropped.
struct MappedBuffer {
    gpu: Arc<Gpu>,
    raw: wgpu::Buffer,
}

impl MappedBuffer {
    fn new(gpu: &Arc<Gpu>, raw: wgpu::Buffer) -> Result<Self> {
        gpu.flush()?;
        let (sender, mapped) = mpsc::sync_channel(1);
        let report = move |outcome| sender.try_send(outcome).unwrap_or_default();
        gpu.guarded(|| raw.map_async(MapMode::Write, .., report))?;
        let buffer = Self { gpu: gpu.clone(), raw };
        gpu.wait(None).and_then(|()| gpu.await_map(&mapped)).map(|()| buffer)
    }
}

impl Drop for MappedBuffer {
    fn drop(&mut self) {
        // A device that cannot take it back fails the next call too.
        self.gpu.guarded(|| self.raw.unmap()).ok();
    }
}
