//! Turns wgpu's errors, panics and poisoned locks into values.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Runs wgpu calls within error scopes. Unlike `Gpu::guarded` it tells no other rank, so any thread may call it.
pub(in crate::gpu) fn catch_wgpu<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    let scopes = [Internal, Validation, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let value = calls();
    // Innermost first, so that running out of memory wins over the errors that it causes.
    let errors = scopes.into_iter().rev().map(|scope| pollster::block_on(scope.pop()));
    match errors.fold(None, Option::or) {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory { held: 0 }),
        Some(error) => Err(Error::Device(error.to_string())),
    }
}

/// Turns a panic, which nobody would see on a thread of ours, into an error.
pub(in crate::gpu) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it was lost");
        Err(Error::Device(text.to_owned()))
    })
}

/// Our locks guard counters and caches, which a panic elsewhere cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
