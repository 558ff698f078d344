//! The totals of memory, transfers and compile time that users can ask for.

use std::time::Duration;

/// What this crate has asked of its devices so far.
///
/// `==` tells that nothing was allocated or compiled in between. It leaves out the bytes uploaded and downloaded.
#[derive(Debug, Clone, Copy, Default, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The device memory in use now.
    pub bytes: u64,
    /// The most device memory in use at once.
    pub peak_bytes: u64,
    /// Freed memory that is kept for reuse. See [`Gpus::release_cache`](crate::Gpus::release_cache).
    pub cached_bytes: u64,
    /// How many buffers have been created.
    pub buffers_created: u64,
    /// The time that calls have spent on compiling pipelines, or on waiting for the threads that do.
    pub compile_time: Duration,
    /// The bytes that have gone from the host to a device: arrays, scalars, and messages from other devices.
    pub uploaded_bytes: u64,
    /// The bytes that have gone from a device to the host, likewise.
    pub downloaded_bytes: u64,
}

impl PartialEq for Usage {
    fn eq(&self, other: &Self) -> bool {
        let held = |it: &Self| {
            (it.bytes, it.peak_bytes, it.cached_bytes, it.buffers_created, it.compile_time)
        };
        held(self) == held(other)
    }
}
