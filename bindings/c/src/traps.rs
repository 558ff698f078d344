//! A model may trap on floating-point exceptions. Our arithmetic and the drivers' count on getting infinities.

use std::ffi::c_int;

/// Room for C's `fenv_t`, which has 32 bytes at most where wgpu runs.
#[repr(align(16))]
struct Environment(#[expect(dead_code, reason = "only C reads it")] [u8; 128]);

/// Masks the traps, also in threads that are started meanwhile. Then it puts them back, with the flags as they were.
pub fn masked<T>(work: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        fn feholdexcept(saved: *mut std::ffi::c_void) -> c_int;
        fn fesetenv(saved: *const std::ffi::c_void) -> c_int;
    }
    let mut saved = Environment([0; 128]);
    // SAFETY: there is room for the environment, and masked traps are what Rust assumes.
    let is_saved = unsafe { feholdexcept((&raw mut saved).cast()) } == 0;
    let value = work();
    if is_saved {
        // SAFETY: it is the caller's own environment, and we do no arithmetic before we return to that.
        unsafe { fesetenv((&raw const saved).cast()) };
    }
    value
}
