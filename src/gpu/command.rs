//! Work as a list of dispatches, built once and submitted often.

use super::{Buffer, Gpu, Kernel, Precision, wgsl};
use crate::Result;

const COPY: Kernel = Kernel { name: "copy", source: wgsl!("gpu/copy") };
/// What one workgroup of that kernel moves.
const COPY_GROUP_BYTES: u64 = 256 * 16;

/// Commands that run in order.
pub(crate) type Program = Vec<Command>;

/// One dispatch, with its buffers bound.
#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) bindings: wgpu::BindGroup,
    pub(super) groups: [u32; 2],
    /// The offset of the kernel's sliding uniform, if it has one.
    pub(super) slide: Option<u32>,
    /// Roughly the cells updated, by which submissions are sized.
    pub cost: u64,
}

impl Command {
    /// The same command, with its sliding uniform at another offset.
    pub fn slid_to(&self, offset: u32) -> Self {
        Self { slide: self.slide.and(Some(offset)), ..self.clone() }
    }
}

/// Records `commands` as one pass, between the two timestamps of `queries` if there are any.
pub(super) fn encode<'a>(
    encoder: &mut wgpu::CommandEncoder,
    commands: impl IntoIterator<Item = &'a Command>,
    queries: Option<&wgpu::QuerySet>,
) {
    let mut commands = commands.into_iter().peekable();
    if commands.peek().is_none() {
        return;
    }
    let timestamp_writes = queries.map(|query_set| wgpu::ComputePassTimestampWrites {
        query_set,
        beginning_of_pass_write_index: Some(0),
        end_of_pass_write_index: Some(1),
    });
    let mut pass =
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    for command in commands {
        pass.set_pipeline(&command.pipeline);
        pass.set_bind_group(0, &command.bindings, command.slide.as_slice());
        pass.dispatch_workgroups(command.groups[0], command.groups[1], 1);
    }
}

impl Gpu {
    /// Submits `commands` without waiting for them.
    pub fn submit<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a Command>,
    ) -> Result<wgpu::SubmissionIndex> {
        self.submit_with(|encoder| encode(encoder, commands, None))
    }

    pub(super) fn submit_with(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<wgpu::SubmissionIndex> {
        self.flush()?;
        self.submit_at_once(record)
    }

    pub(super) fn submit_at_once(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<wgpu::SubmissionIndex> {
        self.guarded(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            record(&mut encoder);
            self.queue.submit([encoder.finish()])
        })
    }

    /// The shape of a dispatch of at least `count` workgroups, which one axis may be too short for.
    pub fn folded(&self, count: u32) -> [u32; 2] {
        let rows = count.div_ceil(self.limits.max_compute_workgroups_per_dimension);
        [count.div_ceil(rows), rows]
    }

    /// Copies `source` to the end of `destination`. Both sizes are multiples of 16 bytes.
    pub fn copy(&self, source: &Buffer, destination: &Buffer) -> Result<Command> {
        assert!(source.bytes() <= destination.bytes(), "the kernel does not check");
        self.moving("copy", source, destination)
    }

    pub fn clear(&self, buffer: &Buffer) -> Result<Command> {
        self.moving("clear", buffer, buffer)
    }

    fn moving(
        &self,
        entry: &'static str,
        source: &Buffer,
        destination: &Buffer,
    ) -> Result<Command> {
        let pipeline = self.pipeline(&COPY.shader(Precision::Single).entry(entry))?;
        let groups = self.folded(source.bytes().div_ceil(COPY_GROUP_BYTES) as u32);
        let buffers = [("source", source), ("destination", destination)];
        self.dispatch(&pipeline, &buffers, groups, source.bytes() / 32)
    }

    /// Compiles the kernels of [`Gpu::copy`] and [`Gpu::clear`] ahead of their first use.
    pub fn prepare_copies(&self) -> Result<()> {
        let shaders = ["copy", "clear"].map(|entry| COPY.shader(Precision::Single).entry(entry));
        shaders.iter().try_for_each(|shader| self.pipeline(shader).map(drop))
    }
}
