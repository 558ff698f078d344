//! Measures how fast each device is, so that each can be given its fair share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Result;
use crate::gpu::{Command, Gpu, Gpus, Timer};

/// A GPU needs this long at work to reach its full clocks.
const MEASURING: Duration = Duration::from_millis(400);

impl Gpus {
    /// Weights each device by the speed at which it copies memory, which bounds nearly every kernel.
    /// It blocks for about 0.4 s a device.
    ///
    /// The split then differs a little from run to run, and so does the rounding of sums.
    ///
    /// # Errors
    /// If a device fails.
    pub fn weighted_by_speed(&self) -> Result<Self> {
        let own: Vec<_> = self.local().iter().map(copy_speed).collect::<Result<_>>()?;
        self.weighted(&self.all_gather(own)?.concat())
    }
}

/// In bytes a second, at best.
fn copy_speed(gpu: &Arc<Gpu>) -> Result<f64> {
    // Far larger than any cache.
    let wanted = if gpu.adapter.is_software() { 16 << 20 } else { 256 << 20 };
    let room = gpu.adapter.memory_bytes.map_or(u64::MAX, |memory| memory / 8);
    let bytes = room.min(wanted).min(gpu.adapter.binding_bytes) / 16 * 16;
    let copy = [Command::new(vec![gpu.copy(&gpu.buffer(bytes)?, &gpu.buffer(bytes)?)?], 0)];
    let mut timer = Timer::new(gpu)?;
    // The first run also compiles, on some drivers.
    let mut best = timer.seconds(&copy)?;
    let started = Instant::now();
    while started.elapsed() < MEASURING {
        best = best.min(timer.seconds(&copy)?);
    }
    Ok(bytes as f64 / best)
}
