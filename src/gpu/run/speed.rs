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
        let own: Vec<_> =
            self.local().iter().map(|gpu| gpu.copy_speed(MEASURING)).collect::<Result<_>>()?;
        self.weighted(&self.all_gather(own)?.concat())
    }
}

impl Gpu {
    /// The speed in bytes read and written a second: the best of the copies that fit into `time`, and of at least three.
    pub fn copy_speed(self: &Arc<Self>, time: Duration) -> Result<f64> {
        // Far larger than any cache.
        let wanted = if self.adapter.is_software() { 16 << 20 } else { 256 << 20 };
        let room = self.adapter.memory_bytes.map_or(u64::MAX, |memory| memory / 8);
        let bytes = room.min(wanted).min(self.adapter.binding_bytes) / 16 * 16;
        let copy = [Command::new(vec![self.copy(&self.buffer(bytes)?, &self.buffer(bytes)?)?], 0)];
        let (mut timer, mut best, started) = (Timer::new(self)?, f64::INFINITY, Instant::now());
        for _ in (0..).take_while(|&copies| copies < 3 || started.elapsed() < time) {
            best = best.min(timer.seconds(&copy)?);
        }
        Ok(2.0 * bytes as f64 / best)
    }
}
