//! Decides whether to time a kernel, or to take a choice that has been made.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use etcetera::BaseStrategy;

use super::choices::{Choice, Choices, Key};
use super::race::{self, Outcome};
use super::store::Store;
use super::{Candidate, Effort, JointTrial, Rejection, Subject, Trial, Tuning, assumed_bandwidth};
use crate::gpu::{Gpu, Gpus, PerKind, lock};
use crate::{Error, Result};

/// Quick tuning takes 2 s and gains a tenth or two, so a job of fewer seconds does not repay it.
const SHORTEST_JOB_TUNED: f64 = 15.0;
/// An adapter may be this many times slower than is usual for its kind.
const SLOWEST: f64 = 4.0;

/// Decides how kernels are tuned, and where the choices are kept. Clones share the choices made.
///
/// ```
/// use halocline::{Diffusion, Effort, Gpus, Grid, Method, Solver, SolverOptions, Tuner};
///
/// let heat = Diffusion::new(&Grid::new(&Gpus::best()?, [64, 64])?).shift(1.0).build()?;
/// let solver = |tuner: &Tuner| Solver::new(&heat, &SolverOptions::new(Method::Cg).tuner(tuner.clone()));
/// let ahead = Tuner::new(Effort::Quick).afresh().cache_dir(None);
/// let tuned = solver(&ahead)?;
///
/// // In the application: nothing is timed, and nothing is written.
/// let shipped = Tuner::new(Effort::Off).with_choices(&ahead.export())?;
/// assert_eq!(solver(&shipped)?.variant(), tuned.variant());
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Clone)]
pub struct Tuner {
    effort: Effort,
    directory: Option<PathBuf>,
    shipped: Arc<Choices>,
    used: Arc<Mutex<Choices>>,
    is_afresh: bool,
    observer: Option<Observer>,
}

type Observer = Arc<dyn Fn(&Tuning) + Send + Sync>;

impl fmt::Debug for Tuner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Tuner");
        shown.field("effort", &self.effort).field("directory", &self.directory);
        shown.finish_non_exhaustive()
    }
}

impl Tuner {
    /// The longest text that [`Tuner::with_choices`] takes.
    pub const MAX_CHOICES_BYTES: usize = super::choices::MOST_BYTES;

    /// Keeps its choices in `HALOCLINE_CACHE_DIR`, or else in `halocline` in the user's cache folder.
    pub fn new(effort: Effort) -> Self {
        let chosen = std::env::var_os("HALOCLINE_CACHE_DIR").filter(|path| !path.is_empty());
        let usual = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("halocline"));
        let directory = chosen.map(PathBuf::from).or_else(usual);
        let (shipped, used) = Default::default();
        Self { effort, directory, shipped, used, is_afresh: false, observer: None }
    }

    /// Keeps the choices in `directory` or, with `None`, never touches the disk.
    #[must_use]
    pub fn cache_dir(self, directory: Option<PathBuf>) -> Self {
        Self { directory, ..self }
    }

    /// Takes the choices that [`Tuner::export`] gave, at any effort, wherever one is for the same kind of
    /// adapter, kernel and size. One that was made with another driver is verified first.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the text is damaged, over 8 MiB, or from a later release.
    pub fn with_choices(self, exported: &str) -> Result<Self> {
        match Choices::parse(exported) {
            Ok((choices, None)) => Ok(Self { shipped: self.shipped.and(choices).into(), ..self }),
            Ok((_, Some(fault))) | Err(fault) => Err(Error::Invalid(fault.to_string())),
        }
    }

    /// Every choice that this tuner and its clones have made, taken or been given, as JSON. With MPI, rank 0
    /// has them.
    pub fn export(&self) -> String {
        self.shipped.updated_by(&lock(&self.used)).text()
    }

    /// As [`Tuner::export`], but only the choices that kernels have been built with.
    #[cfg(feature = "tealeaf")]
    pub(crate) fn export_used(&self) -> String {
        lock(&self.used).text()
    }

    /// At an effort that times kernels, does so even if the cache has a choice, and however small their job.
    #[must_use]
    pub fn afresh(self) -> Self {
        Self { is_afresh: true, ..self }
    }

    /// Calls `observer` each time that a kernel has been timed. Among adapters of one kind only rank 0 times any.
    #[must_use]
    pub fn observer(self, observer: impl Fn(&Tuning) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// The variant of your own kernel to use. It blocks while it times them. Every rank gets the same.
    ///
    /// # Errors
    /// [`Error::Invalid`] if no variant fits the devices. If none that is tried can be used, [`Error::Device`]
    /// or the first one's own error.
    pub fn choose<T: Trial>(&self, gpus: &Gpus, trial: T) -> Result<T::Variant> {
        self.decide(gpus, trial, f64::INFINITY, false)
    }

    /// What a caller gets who names no tuner: a host's device is not ours to keep busy.
    pub(crate) fn default_for(gpus: &Gpus) -> Self {
        let is_borrowed = gpus.local().iter().any(|gpu| gpu.borrowed);
        Self::new(if is_borrowed { Effort::Off } else { Effort::Quick })
    }

    /// The variants to use for a job that will move about `job_bytes` on the busiest device with this kernel.
    ///
    /// Rank 0's first device runs the first trial, and then each rank one for each other kind that it has. So no
    /// workload may hold a transfer. `trial` gets the devices whose first is to run it, and for the other kinds the
    /// lead's variant.
    pub(crate) fn choose_for<T: Trial<Variant: Copy>>(
        &self,
        gpus: &Gpus,
        trial: impl Fn(Gpus, Option<T::Variant>) -> T,
        job_bytes: f64,
    ) -> Result<PerKind<T::Variant>> {
        // The job may run where a trial cannot, as when its scratch arrays do not fit.
        let lead = self.decide(gpus, trial(gpus.clone(), None), job_bytes, true)?;
        let chosen = gpus.other_kinds().into_iter().try_fold(
            PerKind::from(lead),
            |chosen, (alone, share)| {
                let own =
                    self.decide(&alone, trial(alone.clone(), Some(lead)), share * job_bytes, true);
                own.map(|own| chosen.with(alone.first(), own))
            },
        );
        chosen.inspect_err(|error| gpus.abort(&error.to_string()))
    }

    fn decide<T: Trial>(
        &self,
        gpus: &Gpus,
        mut trial: T,
        job_bytes: f64,
        trusts_default: bool,
    ) -> Result<T::Variant> {
        let (candidates, subject, gpu) = (trial.candidates(), trial.subject(), gpus.first());
        let fitting = || candidates.iter().enumerate().filter(|(_, (_, needs))| needs.fits(gpus));
        let Some((default, _)) = fitting().next() else {
            return Err(Error::Invalid(format!(
                "no variant of {} fits the workgroups of {}",
                subject.kernel, gpu.adapter
            )));
        };
        // A caller's kernel has one variant for all, and one device's trial would vouch for no other kind.
        if !trusts_default && !gpus.are_alike() {
            return Ok(candidates[default].0.clone());
        }
        let key = Key::new(&gpu.adapter, &subject);
        let mut decide = || {
            // Anything else might pass this device's limits, or never have been verified.
            let place_of = |choice: &Choice| {
                Some(fitting().find(|(_, (variant, _))| variant.to_string() == choice.variant)?.0)
            };
            if let Some(found) = self.recall(&key, place_of) {
                return Ok(found);
            }
            let mut is_right = |&index: &usize| {
                matches!(gpu.guarded(|| trial.verify(candidates[index].0.clone())), Ok(Ok(true)))
            };
            let shipped = self.shipped.find_with_any_driver(&key);
            if let Some(index) = shipped.and_then(place_of).filter(&mut is_right) {
                return Ok((index, Effort::Off));
            }
            let is_quick = self.effort == Effort::Quick;
            // FXC would spend quick tuning's whole time on verifying the default.
            let is_futile = || gpu.adapter.fxc || !self.is_afresh && !repays_tuning(gpu, job_bytes);
            if self.effort == Effort::Off || is_quick && is_futile() {
                return Ok((default, Effort::Off));
            }
            let outcomes = race::run(gpus, &mut trial, &candidates, is_quick)?;
            let names = candidates.iter().map(|(variant, _)| variant.to_string()).collect();
            self.conclude(&subject, &key, names, outcomes, default, trusts_default)
        };
        let index = gpus.lead_decides(|| {
            let (index, effort) = gpu.privately(&mut decide)?;
            let variant = candidates[index].0.to_string();
            lock(&self.used).put(Choice { key: key.clone(), effort, variant });
            Ok(index)
        })?;
        Ok(candidates[index].0.clone())
    }

    /// The plan to use. Only [`Effort::Full`] times them, and all ranks take part.
    pub(crate) fn choose_jointly<T: JointTrial>(
        &self,
        gpus: &Gpus,
        trial: &T,
    ) -> Result<T::Variant> {
        let (candidates, subject) = (trial.candidates(), trial.subject());
        let (key, names) =
            (Key::new(gpus.lead(), &subject), candidates.iter().map(ToString::to_string));
        let names: Vec<_> = names.collect();
        let known = gpus.lead_decides(|| {
            let place_of = |choice: &Choice| names.iter().position(|name| *name == choice.variant);
            // The driver changes a plan's speed, but not its answer.
            let shipped =
                || Some((place_of(self.shipped.find_with_any_driver(&key)?)?, Effort::Off));
            let is_timed = self.effort == Effort::Full && candidates.len() > 1;
            Ok(self
                .recall(&key, place_of)
                .or_else(shipped)
                .or((!is_timed).then_some((0, Effort::Off))))
        })?;
        let (index, effort) = match known {
            Some(known) => known,
            None => {
                let outcomes = candidates.iter().map(|&plan| race::run_jointly(gpus, trial, plan));
                let outcomes = outcomes.collect::<Result<_>>()?;
                gpus.lead_decides(|| {
                    self.conclude(&subject, &key, names.clone(), outcomes, 0, true)
                })?
            }
        };
        lock(&self.used).put(Choice { key, effort, variant: names[index].clone() });
        Ok(candidates[index])
    }

    /// A choice that has been made already, and the effort that went into it.
    fn recall(
        &self,
        key: &Key,
        place_of: impl Fn(&Choice) -> Option<usize>,
    ) -> Option<(usize, Effort)> {
        let found = |choice: &Choice| Some((place_of(choice)?, choice.effort));
        let if_good = |choice: Option<Choice>| found(&choice.filter(|c| c.effort >= self.effort)?);
        let directory = self.directory.as_deref();
        let directory = directory.filter(|_| self.effort > Effort::Off && !self.is_afresh);
        let shipped = self.shipped.find(key).and_then(found);
        shipped
            .or_else(|| if_good(lock(&self.used).find(key).cloned()))
            .or_else(|| if_good(Store::in_directory(directory?).find(key)))
    }

    /// Reports on a race, and stores its winner.
    fn conclude(
        &self,
        subject: &Subject,
        key: &Key,
        names: Vec<String>,
        outcomes: Vec<Outcome>,
        default: usize,
        trusts_default: bool,
    ) -> Result<(usize, Effort)> {
        let (Subject { kernel, precision, extent, .. }, chosen) =
            (subject.clone(), race::winner(&outcomes));
        let candidates = names.into_iter().zip(outcomes);
        let candidates = candidates.map(|(variant, outcome)| Candidate { variant, outcome });
        let tuning = Tuning { kernel, precision, extent, candidates: candidates.collect(), chosen };
        self.observer.iter().for_each(|observer| observer(&tuning));
        let Tuning { kernel, candidates, .. } = &tuning;
        for Candidate { variant, outcome } in candidates {
            if let Err(Rejection::Wrong) = outcome {
                log::warn!("{kernel} with {variant} gives a wrong answer here, and is not used");
            }
        }
        match (chosen, &candidates[default].outcome) {
            (Some(index), _) => {
                let variant = candidates[index].variant.clone();
                let choice = Choice { key: key.clone(), effort: self.effort, variant };
                let store = self.directory.as_deref().map(Store::in_directory);
                if let Some(Err(error)) = store.map(|store| store.keep(choice)) {
                    log::warn!("the tuning choice was not stored: {error}");
                }
                Ok((index, self.effort))
            }
            (None, Err(Rejection::Wrong)) => {
                Err(Error::Device(format!("no variant of {kernel} gives the right answer on it")))
            }
            (None, Err(Rejection::Failed(error @ Error::Device(_)))) => Err(error.clone()),
            (None, Err(Rejection::Failed(error))) if !trusts_default => Err(error.clone()),
            (None, _) => Ok((default, Effort::Off)),
        }
    }
}

/// The device's speed is measured only where it could decide, since that takes some milliseconds.
fn repays_tuning(gpu: &Arc<Gpu>, job_bytes: f64) -> bool {
    let is_long = |bytes_per_second: f64| job_bytes / bytes_per_second >= SHORTEST_JOB_TUNED;
    let assumed = assumed_bandwidth(gpu);
    job_bytes == f64::INFINITY
        || is_long(assumed / SLOWEST) && is_long(gpu.copy_speed(Duration::ZERO).unwrap_or(assumed))
}
