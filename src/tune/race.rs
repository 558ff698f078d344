//! Verifies and times candidates, and names the fastest.
//!
//! A GPU slows its clocks within moments of going idle, as it does while a kernel compiles. So all
//! candidates are made ready first, and then timed in turns without a pause.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{JointTrial, Rejection, Timing, Trial, Workgroup, Workload};
use crate::gpu::{Adapter, Gpu, Gpus, Timer};
use crate::{Error, Result};

const ROUNDS: usize = 5;
/// How long a GPU must be busy to reach its full clocks.
const WARM_UP: Duration = Duration::from_millis(400);
/// Quick tuning looks at no more candidates than this.
const SHORT_LIST: usize = 24;
/// Quick tuning prepares no further candidate after this long, once one has proved right.
const QUICK_PREPARING: Duration = Duration::from_millis(1100);
/// Quick tuning starts no further round of samples after this long.
const QUICK_TIMING: Duration = Duration::from_millis(900);
/// With FXC, which takes up to half a minute for one, full tuning takes on no candidate after this long.
const FXC_PREPARING: Duration = Duration::from_secs(60);
/// A candidate whose best sample is this much slower than the leader gets no more.
const ELIMINATION_RATIO: f64 = 1.2;
/// A later candidate must beat this share of the best time, so that noise does not decide.
const CLEAR_WIN: f64 = 0.995;

pub(super) type Outcome = Result<Timing, Rejection>;

struct Contender {
    index: usize,
    workload: Workload,
    /// In seconds, sorted.
    samples: Vec<f64>,
}

/// What becomes of each candidate on the first device.
pub(super) fn run<T: Trial>(
    gpus: &Gpus,
    trial: &mut T,
    candidates: &[(T::Variant, Workgroup)],
    is_quick: bool,
) -> Result<Vec<Outcome>> {
    let (gpu, started) = (gpus.first(), Instant::now());
    let (mut outcomes, mut contenders, mut tried) = (Vec::new(), Vec::new(), 0);
    let (most_tried, most_preparing) = limits(&gpu.adapter, is_quick);
    for (index, (variant, workgroup)) in candidates.iter().enumerate() {
        let is_late = !contenders.is_empty() && started.elapsed() > most_preparing;
        outcomes.push(Err(if !workgroup.fits(gpus) {
            Rejection::TooLarge(*workgroup)
        } else if tried == most_tried || is_late {
            Rejection::Untried
        } else {
            tried += 1;
            let prepare = || {
                trial.verify(variant.clone())?.then(|| trial.workload(variant.clone())).transpose()
            };
            match gpu.guarded(prepare).and_then(|prepared| prepared) {
                Ok(Some(workload)) => {
                    contenders.push(Contender { index, workload, samples: Vec::new() });
                    Rejection::Untried
                }
                Ok(None) => Rejection::Wrong,
                Err(error) => Rejection::Failed(error),
            }
        }));
    }
    time(gpu, &mut contenders, is_quick)?;
    for Contender { index, workload, samples } in contenders {
        outcomes[index] = Timing::of(&samples, &workload).ok_or(Rejection::Untried);
    }
    Ok(outcomes)
}

/// The most candidates to take on, and the time after which no more are.
fn limits(adapter: &Adapter, is_quick: bool) -> (usize, Duration) {
    match (is_quick, adapter.fxc) {
        (true, _) => (SHORT_LIST, QUICK_PREPARING),
        (false, true) => (usize::MAX, FXC_PREPARING),
        (false, false) => (usize::MAX, Duration::MAX),
    }
}

fn time(gpu: &Arc<Gpu>, contenders: &mut [Contender], is_quick: bool) -> Result<()> {
    let mut timer = Timer::new(gpu)?;
    let mut sample = |workload: &Workload| {
        gpu.submit(&workload.reset)?;
        timer.seconds(&workload.timed)
    };
    // Each candidate runs at least once, since a first run pays for more than the kernel.
    let (started, warm_up) =
        (Instant::now(), if gpu.adapter.is_software() { Duration::ZERO } else { WARM_UP });
    for (turn, contender) in contenders.iter().cycle().enumerate() {
        if turn >= contenders.len() && started.elapsed() >= warm_up {
            break;
        }
        sample(&contender.workload)?;
    }
    let has_time = |round: &usize| *round == 0 || !is_quick || started.elapsed() < QUICK_TIMING;
    for _ in (0..ROUNDS).take_while(has_time) {
        let bests = contenders.iter().filter_map(|contender| contender.samples.first());
        let leader = bests.fold(f64::INFINITY, |a, &b| a.min(b));
        let is_in_contention = |contender: &&mut Contender| {
            contender.samples.first().is_none_or(|&best| best < ELIMINATION_RATIO * leader)
        };
        for contender in contenders.iter_mut().filter(is_in_contention) {
            contender.samples.push(sample(&contender.workload)?);
            contender.samples.sort_by(f64::total_cmp);
        }
    }
    Ok(())
}

/// What becomes of one plan on all devices, by the slowest rank's clock. Every rank gets the same.
pub(super) fn run_jointly<T: JointTrial>(
    gpus: &Gpus,
    trial: &T,
    variant: T::Variant,
) -> Result<Outcome> {
    let prepare = || {
        let is_right = !gpus.all_gather(trial.verify(variant)?)?.contains(&false);
        is_right.then(|| trial.workload(variant)).transpose()
    };
    let workload = match prepare() {
        Ok(Some(workload)) => workload,
        Ok(None) => return Ok(Err(Rejection::Wrong)),
        // Only a refusal by a limit is sure to be the same on all ranks.
        Err(error @ Error::TooLarge { .. }) => return Ok(Err(Rejection::Failed(error))),
        Err(error @ Error::OutOfMemory { .. }) if gpus.ranks().is_none() => {
            return Ok(Err(Rejection::Failed(error)));
        }
        Err(error) => return Err(error),
    };
    let sample = || {
        let started = Instant::now();
        gpus.submit(&workload.timed)?;
        gpus.wait()?;
        Ok(gpus.all_gather(started.elapsed().as_secs_f64())?.into_iter().fold(0.0, f64::max))
    };
    let mut warm = sample()?;
    while !gpus.lead().is_software() && warm < WARM_UP.as_secs_f64() {
        warm += sample()?;
    }
    let mut samples: Vec<f64> = (0..ROUNDS).map(|_| sample()).collect::<Result<_>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(Timing::of(&samples, &workload).ok_or(Rejection::Untried))
}

pub(super) fn winner(outcomes: &[Outcome]) -> Option<usize> {
    let timed = outcomes.iter().enumerate();
    let timed = timed.filter_map(|(index, outcome)| Some((index, outcome.as_ref().ok()?.seconds)));
    let best = timed.reduce(|best, next| if next.1 < CLEAR_WIN * best.1 { next } else { best });
    best.map(|(index, _)| index)
}
