//! Counts the times that the devices wait for the host to pass data between them.

use std::cell::Cell;

thread_local! {
    /// Each thread has its own count, so that solves which share devices do not count each other's.
    static COUNT: Cell<u64> = const { Cell::new(0) };
    static HAS_POSTED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and counts the round trips that it makes.
pub(crate) fn round_trips_of<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let before = COUNT.get();
    (work(), COUNT.get() - before)
}

pub(in crate::gpu) fn count() {
    COUNT.set(COUNT.get() + 1);
}

pub(in crate::gpu) fn note_post() {
    HAS_POSTED.set(true);
}

/// Transfers that were all posted before the first of them lands share a round trip.
pub(in crate::gpu) fn note_landing() {
    if HAS_POSTED.replace(false) {
        count();
    }
}
