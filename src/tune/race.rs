//! Verifies and times candidates, and names the fastest.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Trial, Workload};
use crate::Result;
use crate::gpu::{Gpu, Timer};

const SAMPLES: usize = 5;
/// A candidate whose first sample is this much slower than the best gets no more.
const HOPELESS: f64 = 1.3;
/// A later candidate must beat this share of the best time, so that noise does not decide.
const CLEAR_WIN: f64 = 0.99;

/// The fastest candidate that is right, or `None` if none could be verified and timed.
pub(super) fn run<T: Trial>(
    gpu: &Arc<Gpu>,
    trial: &mut T,
    candidates: &[T::Variant],
    deadline: Option<Instant>,
) -> Option<T::Variant> {
    let mut timer = Timer::new(gpu).ok()?;
    let mut best: Option<(T::Variant, f64)> = None;
    let mut last_took = Duration::ZERO;
    for &variant in candidates {
        let started = Instant::now();
        if deadline.is_some_and(|deadline| started + last_took > deadline) {
            break;
        }
        let to_beat = best.map_or(f64::INFINITY, |(_, seconds)| seconds);
        let timed = trial.verify(variant).and_then(|right| {
            let time =
                || median_seconds(gpu, &mut timer, &trial.workload(variant)?, to_beat, deadline);
            right.then(time).transpose()
        });
        match timed {
            Ok(Some(seconds)) => {
                log::debug!("{variant}: {:.4} ms", seconds * 1e3);
                if seconds < CLEAR_WIN * to_beat {
                    best = Some((variant, seconds));
                }
            }
            Ok(None) => {
                log::warn!("{variant} gives a wrong answer on this device, and is not used")
            }
            Err(error) => log::debug!("{variant} cannot be timed: {error}"),
        }
        // The first candidate also pays for setting the trial up.
        last_took =
            if variant == candidates[0] { started.elapsed() / 2 } else { started.elapsed() };
    }
    best.map(|(variant, _)| variant)
}

fn median_seconds(
    gpu: &Gpu,
    timer: &mut Timer,
    workload: &Workload,
    to_beat: f64,
    deadline: Option<Instant>,
) -> Result<f64> {
    let mut sample = || {
        gpu.submit(&workload.reset)?;
        timer.seconds(&workload.timed)
    };
    let _warm_up = sample()?;
    let mut samples = vec![sample()?];
    while samples.len() < SAMPLES
        && samples[0] < HOPELESS * to_beat
        && deadline.is_none_or(|deadline| Instant::now() < deadline)
    {
        samples.push(sample()?);
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[samples.len() / 2])
}
