//! Chooses among a kernel's variants by timing them, and remembers the choice.

mod race;
mod store;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::gpu::{AdapterKind, Gpu, Gpus, Precision, Program};
use store::{Choice, Key, Store};

/// The most that [`Effort::Quick`] spends on one kernel.
const QUICK_BUDGET: Duration = Duration::from_secs(2);
/// Tuning gains some tens of percent, so a job shorter than this does not repay it.
const SHORTEST_JOB_TUNED: f64 = 4.0;

/// How hard to look for the fastest kernels. It changes the rounding of sums, and nothing else.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effort {
    /// Untimed defaults. Stored choices are ignored.
    Off,
    /// A stored choice if there is one. Otherwise up to about 2 s of timing, unless the job is too
    /// small to repay it.
    #[default]
    Quick,
    /// Times every candidate, unless that has been done and stored.
    Full,
}

/// Decides how kernels are tuned, and where the choices are kept.
#[derive(Debug, Clone)]
pub struct Tuner {
    effort: Effort,
    directory: Option<PathBuf>,
}

/// One kernel family on one problem size, as the tuner sees it.
pub(crate) trait Trial {
    type Variant: Copy + PartialEq + Display + Serialize + DeserializeOwned;

    fn subject(&self) -> Subject;

    /// The variants within the device's limits, likeliest first. The first is the untimed default.
    fn candidates(&self) -> Vec<Self::Variant>;

    /// Whether the variant gives the CPU twin's answer.
    fn verify(&mut self, variant: Self::Variant) -> Result<bool>;

    /// The same amount of work for every variant.
    fn workload(&mut self, variant: Self::Variant) -> Result<Workload>;
}

/// What a choice is valid for, on one adapter.
pub(crate) struct Subject {
    pub kernel: String,
    pub source: String,
    pub precision: Precision,
    pub extent: [usize; 3],
}

pub(crate) struct Workload {
    /// Runs before each sample, untimed.
    pub reset: Program,

    pub timed: Program,
}

impl Tuner {
    /// Keeps its choices in `HALOCLINE_CACHE_DIR`, or else in `halocline` in the user's cache folder.
    pub fn new(effort: Effort) -> Self {
        let chosen = std::env::var_os("HALOCLINE_CACHE_DIR").filter(|path| !path.is_empty());
        let usual = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("halocline"));
        Self { effort, directory: chosen.map(PathBuf::from).or_else(usual) }
    }

    /// Keeps the choices in `directory` or, with `None`, never touches the disk.
    #[must_use]
    pub fn cache_dir(mut self, directory: Option<PathBuf>) -> Self {
        self.directory = directory;
        self
    }

    /// What a caller gets who names no tuner: a host's device is not ours to keep busy.
    pub(crate) fn default_for(gpus: &Gpus) -> Self {
        Self::new(if gpus.local().iter().any(|gpu| gpu.borrowed) {
            Effort::Off
        } else {
            Effort::Quick
        })
    }

    /// The variant to use for a job that will move about `job_bytes` on each device with this kernel.
    ///
    /// Only rank 0's first device runs the trial, so its workloads may hold no transfer.
    pub(crate) fn choose<T: Trial>(
        &self,
        gpus: &Gpus,
        trial: T,
        job_bytes: f64,
    ) -> Result<T::Variant> {
        // One device's trial would vouch for no other kind.
        let effort = if gpus.are_alike() { self.effort } else { Effort::Off };
        let (tuner, gpu) = (Self { effort, ..self.clone() }, gpus.first());
        gpus.lead_decides(|| Ok(gpu.privately(|| tuner.choose_on(gpu, trial, job_bytes))))
    }

    fn choose_on<T: Trial>(&self, gpu: &Arc<Gpu>, mut trial: T, job_bytes: f64) -> T::Variant {
        let candidates = trial.candidates();
        if self.effort == Effort::Off {
            return candidates[0];
        }
        let key = Key::new(&gpu.adapter, &trial.subject());
        let store = self.directory.as_deref().map(Store::in_directory);
        let stored = store.as_ref().and_then(|store| store.find(&key));
        let stored = stored
            .filter(|choice| choice.effort >= self.effort)
            .and_then(|choice| serde_json::from_value(choice.variant).ok())
            // Anything else might pass this device's limits, or never have been verified.
            .filter(|variant| candidates.contains(variant));
        if let Some(variant) = stored {
            return variant;
        }

        let quick = self.effort == Effort::Quick;
        if quick && job_bytes / assumed_bandwidth(gpu) < SHORTEST_JOB_TUNED {
            return candidates[0];
        }

        let Some(winner) = race::run(gpu, &mut trial, &candidates, quick.then_some(QUICK_BUDGET))
        else {
            return candidates[0];
        };
        if let (Some(store), Ok(variant)) = (store, serde_json::to_value(winner))
            && let Err(error) = store.keep(Choice { key, effort: self.effort, variant })
        {
            log::warn!("the tuning choice was not stored: {error}");
        }
        winner
    }
}

/// How many doublings apart two lists of sizes are, in hundredths.
pub(crate) fn distance<const N: usize>(a: [u32; N], b: [u32; N]) -> u32 {
    let doublings = a.into_iter().zip(b).map(|(a, b)| (f64::from(a) / f64::from(b)).log2().abs());
    (100.0 * doublings.sum::<f64>()) as u32
}

/// Bytes a second for a middling adapter of this kind: enough to tell a small job from a large one.
pub(crate) fn assumed_bandwidth(gpu: &Gpu) -> f64 {
    match gpu.adapter.kind {
        AdapterKind::Discrete => 5e11,
        AdapterKind::Integrated | AdapterKind::Other => 8e10,
        AdapterKind::Software => 4e9,
    }
}

#[cfg(test)]
mod tests;
