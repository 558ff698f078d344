//! Measures how fast each device is, so that each can be given its fair share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Result;
use crate::gpu::{Adapter, AdapterKind, Command, Gpu, Gpus, Timer};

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

/// A discrete GPU has 1, as has every adapter where there is none.
pub(in crate::gpu) fn weights_by_kind(adapters: &[Adapter]) -> Vec<f64> {
    let has_discrete = adapters.iter().any(|adapter| adapter.kind == AdapterKind::Discrete);
    let share =
        |adapter: &Adapter| adapter.kind.usual_speed() / AdapterKind::Discrete.usual_speed();
    adapters.iter().map(|adapter| if has_discrete { share(adapter) } else { 1.0 }).collect()
}

impl AdapterKind {
    /// Bytes a second for a middling adapter of this kind.
    pub(crate) fn usual_speed(self) -> f64 {
        match self {
            Self::Discrete => 5e11,
            Self::Integrated | Self::Other => 8e10,
            Self::Software => 4e9,
        }
    }
}

impl Gpu {
    /// In bytes read and written a second: the best of the copies that fit into `time`, and of at least three.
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

#[cfg(test)]
mod tests {
    use wgpu::DeviceType::{DiscreteGpu, IntegratedGpu};

    use crate::gpu::device::adapter::tests::described;

    #[test]
    fn an_integrated_gpu_gets_a_small_share_only_beside_a_discrete_one() {
        let weights = |kinds: [_; 2]| {
            let adapter =
                |kind| described("", wgpu::Backend::Vulkan, kind, wgpu::Features::empty());
            super::weights_by_kind(&kinds.map(adapter))
        };
        assert_eq!(weights([IntegratedGpu, DiscreteGpu]), [0.16, 1.0]);
        assert_eq!(weights([IntegratedGpu; 2]), [1.0; 2]);
        assert_eq!(weights([DiscreteGpu; 2]), [1.0; 2]);
    }
}
