//! Chooses among a kernel's variants by timing them, and remembers the choice.
//!
//! Our kernels are tuned through [`Trial`], and yours can be too. `examples/tune_own_kernel.rs` does so.
//!
//! ```
//! use halocline::tune::{Subject, Trial, Workgroup, Workload};
//! use halocline::{Effort, Gpus, Precision, Result, Tuner};
//!
//! struct Widths;
//!
//! impl Trial for Widths {
//!     type Variant = u32;
//!
//!     fn subject(&self) -> Subject {
//!         Subject::new("mine", "its WGSL", Precision::Single, [1000, 1, 1])
//!     }
//!     fn candidates(&self) -> Vec<(u32, Workgroup)> {
//!         [128, 64].map(|threads| (threads, Workgroup::new(threads, 0))).into()
//!     }
//!     fn verify(&mut self, threads: u32) -> Result<bool> {
//!         Ok(threads == 64) // Run the kernel here, and compare it with the CPU.
//!     }
//!     fn workload(&mut self, _threads: u32) -> Result<Workload> {
//!         Ok(Workload::new(10, 8000, |_pass| { /* Dispatch it here. */ }))
//!     }
//! }
//!
//! assert_eq!(Tuner::new(Effort::Full).cache_dir(None).choose(&Gpus::best()?, Widths)?, 64);
//! # Ok::<(), halocline::Error>(())
//! ```

mod choices;
mod effort;
mod race;
mod report;
mod store;
mod trial;
mod tuner;

pub use effort::Effort;
pub use report::{Candidate, Rejection, Timing, Tuning};
pub(crate) use trial::{JointTrial, fitting};
pub use trial::{Subject, Trial, Workgroup, Workload};
pub use tuner::Tuner;

use crate::gpu::Gpu;

/// How many doublings apart two lists of sizes are, in hundredths.
pub(crate) fn distance<const N: usize>(a: [u32; N], b: [u32; N]) -> u32 {
    let doublings = a.into_iter().zip(b).map(|(a, b)| (f64::from(a) / f64::from(b)).log2().abs());
    (100.0 * doublings.sum::<f64>()) as u32
}

/// Bytes a second for a middling adapter of this kind: enough to tell a small job from a large one.
pub(crate) fn assumed_bandwidth(gpu: &Gpu) -> f64 {
    gpu.adapter.kind.usual_speed()
}

#[cfg(test)]
mod tests;
