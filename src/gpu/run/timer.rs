//! Times programs, by the device's own clock where it has one.

use std::sync::Arc;
use std::time::Instant;

use crate::Result;
use crate::gpu::device::recording::Recording;
use crate::gpu::{Buffer, Command, Gpu, Readback};

#[derive(Debug)]
pub(crate) struct Timer {
    gpu: Arc<Gpu>,
    clock: Option<DeviceClock>,
}

#[derive(Debug)]
struct DeviceClock {
    queries: wgpu::QuerySet,
    resolved: Buffer,
    readback: Readback,
}

impl Timer {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let clock = || {
            let descriptor =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
            let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
            Ok(DeviceClock {
                queries: gpu.guarded(|| gpu.device.create_query_set(&descriptor))?,
                resolved: gpu.tracked_buffer(16, usage)?,
                readback: Readback::new(gpu, 16)?,
            })
        };
        Ok(Self { gpu: gpu.clone(), clock: gpu.adapter.timestamps.then(clock).transpose()? })
    }

    /// The seconds that this device's share of `commands` takes, once the work before them is done.
    pub fn seconds(&mut self, commands: &[Command]) -> Result<f64> {
        self.gpu.wait(None)?;
        let started = Instant::now();
        let queries = self.clock.as_ref().map(|clock| &clock.queries);
        let commands = commands.iter().filter_map(Command::compute);
        self.gpu.wait(Some(self.gpu.submit_with(|it| it.compute(commands, queries))?))?;
        let wall = started.elapsed().as_secs_f64();
        let Some(clock) = &mut self.clock else { return Ok(wall) };
        let period = f64::from(self.gpu.queue.get_timestamp_period());
        let seconds = ticks_between(clock.timestamps()?).map(|ticks| ticks as f64 * period * 1e-9);
        Ok(seconds.map_or(wall, |seconds| seconds.min(wall)))
    }
}

impl DeviceClock {
    /// Call once the submission that takes them has ended. Before that, Metal resolves stale values.
    fn timestamps(&mut self) -> Result<[u64; 2]> {
        let Self { queries, resolved, readback } = self;
        let resolve = |recording: &mut Recording<'_>| {
            recording.compute([], None);
            recording.encoder.resolve_query_set(queries, 0..2, resolved.raw(), 0);
        };
        readback.request_after(resolve, resolved, 0..16)?;
        readback.receive(bytemuck::pod_read_unaligned)
    }
}

/// A counter can be reset in between, and Metal gives 0 or all ones for a timestamp that it missed.
fn ticks_between([begin, end]: [u64; 2]) -> Option<u64> {
    (0 < begin && begin < end && end < u64::MAX).then(|| end - begin)
}

#[cfg(test)]
mod tests {
    #[test]
    fn missed_timestamps_give_no_time() {
        assert_eq!(super::ticks_between([5, 12]), Some(7));
        for missed in [[0, 0], [0, 12], [5, 0], [12, 5], [5, u64::MAX], [u64::MAX, 5]] {
            assert_eq!(super::ticks_between(missed), None);
        }
    }
}
