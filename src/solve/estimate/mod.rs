//! Estimates of a solve's error other than a cycle's: bounds, and the effect of rounding the input.

mod bound;
mod probe;
mod smoothed;

pub(super) use bound::{ErrorBound, lost_in_f32, relative};
pub(super) use probe::Probe;
pub(super) use smoothed::SmoothedBound;
