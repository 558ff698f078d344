//! Refuses arrays that single precision would round to zeros.

use serde::{Deserialize, Serialize};

use super::precision::{Precision, Real};
use crate::{Error, Result};

/// What underflow would take from an array that comes in pieces.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Underflow {
    /// The largest magnitudes up to 1: of all values, and of those that underflow.
    largest: f64,
    lost: f64,
}

impl Underflow {
    /// The share of the largest value that may be lost, which is all that single precision promises.
    const TOLERABLE: f64 = 1e-3;

    pub fn new(precision: Precision) -> Self {
        Self { largest: if precision == Precision::Single { 0.0 } else { 1.0 }, lost: 0.0 }
    }

    pub fn of<T: Real>(precision: Precision, values: &[T]) -> Self {
        let mut underflow = Self::new(precision);
        underflow.note(values);
        underflow
    }

    pub fn note<T: Real>(&mut self, values: &[T]) {
        let least = Precision::Single.least_normal();
        for size in values.iter().map(|value| value.to_f64().abs()) {
            // Nothing that follows could change the verdict.
            if Self::TOLERABLE * self.largest >= least {
                return;
            }
            self.largest = self.largest.max(size.min(1.0));
            self.lost = if size < least { self.lost.max(size) } else { self.lost };
        }
    }

    pub fn with(self, other: Self) -> Self {
        Self { largest: self.largest.max(other.largest), lost: self.lost.max(other.lost) }
    }

    pub fn check(self, what: &str) -> Result<()> {
        if self.lost <= Self::TOLERABLE * self.largest {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{what} is at most {:e}, and single precision takes anything under 1.2e-38 for 0; rescale the \
             problem, or use doubles",
            self.largest
        )))
    }
}
