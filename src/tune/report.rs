//! What became of each candidate.

use std::fmt;

use super::{Workgroup, Workload};
use crate::{Error, Precision};

/// One kernel's tuning, as [`Tuner::observer`](super::Tuner::observer) is told of it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tuning {
    /// The kernel's name.
    pub kernel: String,
    /// Its arithmetic.
    pub precision: Precision,
    /// The size of its problem.
    pub extent: [usize; 3],
    /// In the order of the model's ranking.
    pub candidates: Vec<Candidate>,
    /// The index of the winner, unless none could be used.
    pub chosen: Option<usize>,
}

/// One variant, and how it fared.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// The variant's text.
    pub variant: String,
    /// Its times, or why it has none.
    pub outcome: Result<Timing, Rejection>,
}

/// The time of one call or iteration, over a candidate's samples.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The median.
    pub seconds: f64,
    /// The fastest sample.
    pub min_seconds: f64,
    /// The slowest sample.
    pub max_seconds: f64,
    /// The bytes that cannot be avoided, over the median.
    pub bytes_per_second: f64,
}

impl Timing {
    /// `samples` are sorted. There may be none.
    pub(super) fn of(samples: &[f64], workload: &Workload) -> Option<Self> {
        let [min_seconds, seconds, max_seconds] =
            [samples.first()?, &samples[samples.len() / 2], samples.last()?]
                .map(|sample| sample / workload.calls);
        Some(Self { seconds, min_seconds, max_seconds, bytes_per_second: workload.bytes / seconds })
    }
}

/// Why a candidate was not timed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Rejection {
    /// The candidate needs this workgroup, which passes the device's limits.
    TooLarge(Workgroup),
    /// The candidate's answer is wrong.
    Wrong,
    /// The candidate could not be run.
    Failed(Error),
    /// The tuner ran out of time or of places on its short list.
    Untried,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge(Workgroup { threads, bytes }) => {
                write!(f, "{threads} threads with {bytes} shared bytes pass the device's limits")
            }
            Self::Wrong => f.write_str("it gives a wrong answer"),
            Self::Failed(error) => error.fmt(f),
            Self::Untried => f.write_str("it is not on the short list"),
        }
    }
}
