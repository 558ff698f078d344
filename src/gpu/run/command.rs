//! Work as a list of dispatches, built once and submitted often.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::gpu::device::Submission;
use crate::gpu::run::stamp::Stamp;
use crate::gpu::{Buffer, Gpu, Kernel, Pipeline, Precision, Transfer};
use crate::{Error, Result};

const COPY: Kernel = Kernel("gpu/copy");
/// What one workgroup of that kernel moves.
const COPY_GROUP_BYTES: u64 = 256 * 16;
/// Some 10 µs of a GPU's work.
const WORTH_OVERLAPPING: u64 = 1 << 18;

/// Commands that run in order.
pub(crate) type Program = Vec<Command>;

/// `first` and then `second`, but with the first transfer of each posted before either lands. What `second` does
/// before its first landing may not need what `first` does after its own.
pub(crate) fn sharing_a_trip(first: &[Command], second: &[Command]) -> Program {
    let landing = |program: &[Command]| program.iter().position(Command::is_landing);
    let (first, second) = (
        first.split_at(landing(first).unwrap_or(first.len())),
        second.split_at(landing(second).unwrap_or(0)),
    );
    [first.0, second.0, first.1, second.1].concat()
}

/// One kernel on one device, with its buffers bound.
#[derive(Debug)]
pub(crate) struct Dispatch {
    pub(in crate::gpu) device: u64,
    pub(in crate::gpu) pipeline: Arc<Pipeline>,
    pub(in crate::gpu) bindings: wgpu::BindGroup,
    /// Keeps its storage buffers out of the cache. Uniforms are too small to get there.
    pub(in crate::gpu) _buffers: Vec<Buffer>,
    pub(in crate::gpu) groups: [u32; 2],
    pub(in crate::gpu) has_sliding_uniform: bool,
}

/// One stage of the work, on all of this process's devices.
///
/// Every rank has the same commands with the same costs, though their dispatches differ. So all cut a
/// program at the same places, and none waits for a message that another never sends.
#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub(in crate::gpu) action: Action,
    /// The offset of the kernels' sliding uniform.
    slide: u32,
    /// Roughly the cells that a device updates, by which submissions are sized.
    pub cost: u64,
}

#[derive(Debug, Clone)]
pub(in crate::gpu) enum Action {
    Compute {
        dispatches: Arc<[Dispatch]>,
        side_by_side: bool,
    },
    /// A caller's own dispatches, which only the tuner submits.
    Recorded(Recorder),
    Post(Arc<Transfer>),
    Land(Arc<Transfer>),
}

#[derive(Clone)]
pub(in crate::gpu) struct Recorder(Arc<dyn Fn(&mut wgpu::ComputePass<'_>) + Send + Sync>);

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a caller's dispatches")
    }
}

impl Command {
    /// Each device runs its own dispatches, in order.
    pub fn new(dispatches: Vec<Dispatch>, cost: u64) -> Self {
        Self::with(Action::Compute { dispatches: dispatches.into(), side_by_side: false }, cost)
    }

    /// For long dispatches that write to different buffers. They start a pass, where wgpu puts no
    /// barrier before a buffer's first use, so a device can run them all at once.
    pub fn side_by_side(dispatches: Vec<Dispatch>, cost: u64) -> Self {
        Self::with(Action::Compute { dispatches: dispatches.into(), side_by_side: true }, cost)
    }

    pub fn recorded(record: impl Fn(&mut wgpu::ComputePass<'_>) + Send + Sync + 'static) -> Self {
        Self::with(Action::Recorded(Recorder(Arc::new(record))), 0)
    }

    pub(in crate::gpu) fn with(action: Action, cost: u64) -> Self {
        Self { action, slide: 0, cost }
    }

    /// The same command, with its sliding uniform at another offset.
    pub fn slid_to(&self, slide: u32) -> Self {
        Self { slide, ..self.clone() }
    }

    pub fn is_transfer(&self) -> bool {
        matches!(self.action, Action::Post(_) | Action::Land(_))
    }

    pub fn is_post(&self) -> bool {
        matches!(self.action, Action::Post(_))
    }

    pub fn is_landing(&self) -> bool {
        matches!(self.action, Action::Land(_))
    }

    /// Whether it lands what makes unlike devices agree. Until then their scalars may differ.
    pub fn lands_broadcast(&self) -> bool {
        matches!(&self.action, Action::Land(transfer) if transfer.is_broadcast)
    }

    /// Whether it is worth a submission of its own, to run while the host passes messages on.
    pub fn is_worth_overlapping(&self) -> bool {
        self.cost >= WORTH_OVERLAPPING
    }

    pub(in crate::gpu) fn runs_on(&self, gpu: &Gpu) -> bool {
        matches!(self.action, Action::Recorded(_)) || self.dispatches_on(gpu).next().is_some()
    }

    fn dispatches_on(&self, gpu: &Gpu) -> impl Iterator<Item = &Dispatch> {
        let dispatches = match &self.action {
            Action::Compute { dispatches, .. } => &dispatches[..],
            Action::Recorded(_) | Action::Post(_) | Action::Land(_) => &[],
        };
        dispatches.iter().filter(move |dispatch| dispatch.device == gpu.id)
    }

    fn starts_pass(&self, gpu: &Gpu) -> bool {
        matches!(self.action, Action::Compute { side_by_side: true, .. })
            && self.dispatches_on(gpu).nth(1).is_some()
    }
}

impl Dispatch {
    pub(in crate::gpu) fn record(
        &self,
        gpu: &Gpu,
        pass: &mut wgpu::ComputePass<'_>,
        slide: u32,
    ) -> Result<()> {
        pass.set_pipeline(gpu.compiled(&self.pipeline)?);
        #[cfg(test)]
        self.pipeline.has_run.store(true, Ordering::Relaxed);
        pass.set_bind_group(
            0,
            &self.bindings,
            self.has_sliding_uniform.then_some(slide).as_slice(),
        );
        pass.dispatch_workgroups(self.groups[0], self.groups[1], 1);
        Ok(())
    }
}

/// One submission, as it is put together.
pub(in crate::gpu) struct Recording<'a> {
    gpu: &'a Gpu,
    pub stamp: &'a Stamp,
    pub encoder: wgpu::CommandEncoder,
    passes: u32,
    /// Of a kernel that was still being compiled.
    failure: Option<Error>,
}

impl Recording<'_> {
    /// Adds this device's dispatches, between the two timestamps of `queries` if there are any. Even with
    /// none it adds a pass, so that the submission is stamped.
    pub fn compute<'a>(
        &mut self,
        commands: impl IntoIterator<Item = &'a Command>,
        queries: Option<&wgpu::QuerySet>,
    ) {
        let gpu = self.gpu;
        let own: Vec<_> = commands.into_iter().filter(|command| command.runs_on(gpu)).collect();
        let mut passes: Vec<_> = own.chunk_by(|_, next| !next.starts_pass(gpu)).collect();
        passes.resize(passes.len().max(1), &[]);
        for (index, commands) in passes.iter().enumerate() {
            let (is_first, is_last) = (index == 0, index + 1 == passes.len());
            let timestamp_writes = queries.filter(|_| is_first || is_last).map(|query_set| {
                wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: is_first.then_some(0),
                    end_of_pass_write_index: is_last.then_some(1),
                }
            });
            self.pass(commands, timestamp_writes);
        }
    }

    fn pass(
        &mut self,
        commands: &[&Command],
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) {
        self.passes += 1;
        #[cfg(test)]
        if self.stamp.passes_until_drop.fetch_sub(1, Ordering::Relaxed) == 0 {
            return;
        }
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        let mut pass = self.encoder.begin_compute_pass(&descriptor);
        for command in commands {
            if let Action::Recorded(Recorder(record)) = &command.action {
                record(&mut pass);
            }
            let mut own = command.dispatches_on(self.gpu);
            let record =
                || own.try_for_each(|it| it.record(self.gpu, &mut pass, command.slide)).err();
            self.failure = self.failure.take().or_else(record);
        }
        self.failure = self.failure.take().or(self.stamp.record(self.gpu, &mut pass).err());
    }
}

impl Gpu {
    /// Submits this device's dispatches among `commands`, and no transfer. It does not wait.
    pub fn submit<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a Command>,
    ) -> Result<Submission> {
        self.submit_with(|recording| recording.compute(commands, None))
    }

    /// `record` must call [`Recording::compute`].
    pub(in crate::gpu) fn submit_with(
        &self,
        record: impl FnOnce(&mut Recording<'_>),
    ) -> Result<Submission> {
        self.flush()?;
        self.submit_at_once(record)
    }

    pub(in crate::gpu) fn submit_at_once(
        &self,
        record: impl FnOnce(&mut Recording<'_>),
    ) -> Result<Submission> {
        let stamp = self.stamp()?;
        let (earlier, is_done) = (stamp.submitted(), Arc::new(AtomicBool::new(false)));
        let (index, passes, failure) = self.guarded(|| {
            let encoder = self.device.create_command_encoder(&Default::default());
            let mut recording = Recording { gpu: self, stamp, encoder, passes: 0, failure: None };
            record(&mut recording);
            let flag = is_done.clone();
            recording.encoder.on_submitted_work_done(move || flag.store(true, Ordering::Release));
            // Even then it is submitted, since it hands staging buffers back.
            (self.queue.submit([recording.encoder.finish()]), recording.passes, recording.failure)
        })?;
        stamp.count(passes);
        failure.map_or(Ok(()), Err)?;
        Ok(Submission { index, is_done, passes: earlier.wrapping_add(passes) })
    }

    /// The shape of a dispatch of at least `count` workgroups, which one axis may be too short for.
    pub fn folded(&self, count: u32) -> [u32; 2] {
        let rows = count.div_ceil(self.limits.max_compute_workgroups_per_dimension);
        [count.div_ceil(rows), rows]
    }

    /// Copies `source` to the end of `destination`. Both sizes are multiples of 16 bytes.
    pub fn copy(&self, source: &Buffer, destination: &Buffer) -> Result<Dispatch> {
        assert!(source.bytes() <= destination.bytes(), "the kernel does not check");
        self.moving("copy", source, destination)
    }

    pub fn clear(&self, buffer: &Buffer) -> Result<Dispatch> {
        self.moving("clear", buffer, buffer)
    }

    fn moving(
        &self,
        entry: &'static str,
        source: &Buffer,
        destination: &Buffer,
    ) -> Result<Dispatch> {
        let pipeline = self.pipeline(&COPY.shader(Precision::Single).entry(entry))?;
        let groups = self.folded(source.bytes().div_ceil(COPY_GROUP_BYTES) as u32);
        let buffers = [("source", source), ("destination", destination)];
        self.dispatch(&pipeline, &buffers, groups)
    }

    /// Compiles the kernel of [`Gpu::copy`] ahead of its first use.
    pub fn prepare_copy(&self) -> Result<()> {
        self.pipeline(&COPY.shader(Precision::Single).entry("copy")).map(drop)
    }

    pub fn prepare_clear(&self) -> Result<()> {
        self.pipeline(&COPY.shader(Precision::Single).entry("clear")).map(drop)
    }
}
