//! What the tuner needs to know of a kernel.

use std::fmt::{self, Display};

use crate::Result;
use crate::gpu::{Command, Gpus, Precision, Program};

/// One kernel on one size of problem, as a [`Tuner`](super::Tuner) sees it.
///
/// Its work goes to the first of [`Gpus::devices`], and only on rank 0. A wgpu error within
/// [`Trial::verify`] or [`Trial::workload`] is caught, and rejects that variant.
pub trait Trial {
    /// A choice is stored as the variant's text, so no two may show the same.
    type Variant: Clone + Display;

    /// What a choice is valid for.
    fn subject(&self) -> Subject;

    /// Every variant with what it needs, the likeliest first. The first that fits is the untimed default.
    fn candidates(&self) -> Vec<(Self::Variant, Workgroup)>;

    /// Runs the variant, and tells whether its answer is right. One that is found wrong is never chosen.
    /// Where nothing is timed, the first candidate is taken on trust.
    ///
    /// # Errors
    /// Whatever keeps the variant from running.
    fn verify(&mut self, variant: Self::Variant) -> Result<bool>;

    /// The work to time, which is the same for every variant and should take a millisecond or more.
    ///
    /// # Errors
    /// Whatever keeps the variant from running.
    fn workload(&mut self, variant: Self::Variant) -> Result<Workload>;
}

/// Whole plans, which all devices and ranks run together. They are too large to be held all at once.
pub(crate) trait JointTrial {
    type Variant: Copy + Display;

    fn subject(&self) -> Subject;

    /// The likeliest first.
    fn candidates(&self) -> Vec<Self::Variant>;

    /// Whether this rank's share of the answer is right.
    fn verify(&self, variant: Self::Variant) -> Result<bool>;

    fn workload(&self, variant: Self::Variant) -> Result<Workload>;
}

/// What a choice is valid for, on one adapter with one driver.
#[derive(Debug, Clone)]
pub struct Subject {
    pub(crate) kernel: String,
    pub(crate) source: String,
    pub(crate) precision: Precision,
    pub(crate) extent: [usize; 3],
}

impl Subject {
    /// A choice holds while the `kernel`'s name, its `source` and its `precision` stay the same, and the
    /// `extent` of the problem rounds up to the same powers of two.
    pub fn new(kernel: &str, source: &str, precision: Precision, extent: [usize; 3]) -> Self {
        Self { kernel: kernel.to_owned(), source: source.to_owned(), precision, extent }
    }
}

/// What one workgroup of a variant needs. A variant that passes a device's limits is never run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Workgroup {
    /// Its threads.
    pub threads: u32,
    /// The memory that its threads share.
    pub bytes: u32,
}

impl Workgroup {
    /// So many threads, which share so many bytes.
    pub fn new(threads: u32, bytes: u32) -> Self {
        Self { threads, bytes }
    }

    pub(crate) fn fits(self, gpus: &Gpus) -> bool {
        gpus.fits_workgroup(self.threads, self.bytes)
    }
}

/// The variants within the devices' limits, in order.
pub(crate) fn fitting<V>(gpus: &Gpus, candidates: Vec<(V, Workgroup)>) -> Vec<V> {
    let fitting = candidates.into_iter().filter(|(_, workgroup)| workgroup.fits(gpus));
    fitting.map(|(variant, _)| variant).collect()
}

/// One sample's work.
pub struct Workload {
    /// Runs before each sample, untimed.
    pub(crate) reset: Program,
    pub(crate) timed: Program,
    /// The calls or iterations that it stands for.
    pub(crate) calls: f64,
    /// What each of those cannot avoid moving.
    pub(crate) bytes: f64,
}

impl Workload {
    /// `calls` calls of your kernel, up to 4,096, each of which `record` adds to a pass. `bytes` is what a
    /// call reads and writes, for the report.
    pub fn new(
        calls: u32,
        bytes: u64,
        record: impl Fn(&mut wgpu::ComputePass<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self::repeating(
            vec![Command::recorded(record)],
            calls.clamp(1, 4096) as usize,
            bytes as f64,
        )
    }

    pub(crate) fn repeating(call: Program, calls: usize, bytes: f64) -> Self {
        let timed = vec![call; calls].concat();
        Self { reset: Program::new(), timed, calls: calls as f64, bytes }
    }

    /// Reports this workload as a job that is `scale` times as large as the sample.
    pub(crate) fn scaled(self, scale: f64) -> Self {
        Self { calls: self.calls / scale, bytes: self.bytes * scale, ..self }
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} calls of {} bytes", self.calls, self.bytes)
    }
}
