//! Times programs, by the device's own clock where it has one.

use std::sync::Arc;
use std::time::Instant;

use super::{Buffer, Command, Gpu, Readback};
use crate::Result;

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
                resolved: gpu.counted(16, usage)?,
                readback: Readback::new(gpu, 16)?,
            })
        };
        Ok(Self { gpu: gpu.clone(), clock: gpu.adapter.timestamps.then(clock).transpose()? })
    }

    /// The seconds that this device's share of `commands` takes, once the work before them is done.
    pub fn seconds(&mut self, commands: &[Command]) -> Result<f64> {
        self.gpu.wait(None)?;
        let started = Instant::now();
        let Some(clock) = &mut self.clock else {
            self.gpu.wait(Some(self.gpu.submit(commands)?))?;
            return Ok(started.elapsed().as_secs_f64());
        };
        self.gpu.submit_with(|recording| {
            recording.compute(commands, Some(&clock.queries));
            recording.encoder.resolve_query_set(&clock.queries, 0..2, clock.resolved.raw(), 0);
        })?;
        clock.readback.request(&clock.resolved, 0..16)?;
        let [begin, end] = clock.readback.receive(bytemuck::pod_read_unaligned::<[u64; 2]>)?;
        let wall = started.elapsed().as_secs_f64();
        let period = f64::from(self.gpu.queue.get_timestamp_period());
        let seconds = end.wrapping_sub(begin) as f64 * period * 1e-9;
        // A counter can wrap or be reset in between.
        Ok(if seconds > 0.0 { seconds.min(wall) } else { wall })
    }
}
