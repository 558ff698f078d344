//! Verifies and times candidates, and names the fastest.
//!
//! A GPU slows its clocks within moments of going idle, as it does while a kernel compiles. So all
//! candidates are made ready first, and then timed in turns without a pause.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Trial, Workload};
use crate::Result;
use crate::gpu::{Gpu, Timer};

const ROUNDS: usize = 5;
/// How long a GPU must be busy to reach its full clocks.
const WARM_UP: Duration = Duration::from_millis(400);
/// The share of a budget that goes to compiling and verifying.
const PREPARING: f64 = 0.55;
/// A candidate whose best sample is this much slower than the leader gets no more.
const HOPELESS: f64 = 1.2;
/// A later candidate must beat this share of the best time, so that noise does not decide.
const CLEAR_WIN: f64 = 0.99;

struct Entrant<V> {
    variant: V,
    workload: Workload,
    /// Sorted.
    seconds: Vec<f64>,
}

/// The fastest candidate that is right, or `None` if none could be verified and timed.
pub(super) fn run<T: Trial>(
    gpu: &Arc<Gpu>,
    trial: &mut T,
    candidates: &[T::Variant],
    budget: Option<Duration>,
) -> Option<T::Variant> {
    let started = Instant::now();
    let has_time =
        |share: f64| budget.is_none_or(|budget| started.elapsed() < budget.mul_f64(share));
    let mut entrants = Vec::new();
    for &variant in candidates.iter().take_while(|_| has_time(PREPARING)) {
        match trial
            .verify(variant)
            .and_then(|right| right.then(|| trial.workload(variant)).transpose())
        {
            Ok(Some(workload)) => entrants.push(Entrant { variant, workload, seconds: Vec::new() }),
            Ok(None) => {
                log::warn!("{variant} gives a wrong answer on this device, and is not used")
            }
            Err(error) => log::debug!("{variant} cannot be used: {error}"),
        }
    }
    if let [only] = &entrants[..] {
        return Some(only.variant);
    }
    time(gpu, &mut entrants, || has_time(1.0))
        .inspect_err(|error| log::debug!("timing failed: {error}"))
        .ok()?;

    let mut best = (entrants.first()?.variant, f64::INFINITY);
    for Entrant { variant, seconds, .. } in
        entrants.iter().filter(|entrant| !entrant.seconds.is_empty())
    {
        let median = seconds[seconds.len() / 2];
        log::debug!("{variant}: {:.4} ms", median * 1e3);
        if median < CLEAR_WIN * best.1 {
            best = (*variant, median);
        }
    }
    Some(best.0)
}

fn time<V>(gpu: &Arc<Gpu>, entrants: &mut [Entrant<V>], has_time: impl Fn() -> bool) -> Result<()> {
    let mut timer = Timer::new(gpu)?;
    let mut sample = |workload: &Workload| {
        gpu.submit(&workload.reset)?;
        timer.seconds(&workload.timed)
    };
    // Each runs at least once, since a first run pays for more than the kernel.
    let (started, warm_up) =
        (Instant::now(), if gpu.adapter.is_software() { Duration::ZERO } else { WARM_UP });
    for (turn, entrant) in entrants.iter().cycle().enumerate() {
        if !has_time() || turn >= entrants.len() && started.elapsed() >= warm_up {
            break;
        }
        sample(&entrant.workload)?;
    }

    for _ in 0..ROUNDS {
        let leader = entrants
            .iter()
            .filter_map(|entrant| entrant.seconds.first())
            .fold(f64::INFINITY, |a, &b| a.min(b));
        let is_hopeful = |entrant: &&mut Entrant<V>| {
            entrant.seconds.first().is_none_or(|&best| best < HOPELESS * leader)
        };
        for entrant in entrants.iter_mut().filter(is_hopeful).take_while(|_| has_time()) {
            entrant.seconds.push(sample(&entrant.workload)?);
            entrant.seconds.sort_by(f64::total_cmp);
        }
    }
    Ok(())
}
