//! What the bindings for Python and C share, over halocline's public interface. It is no interface of its own.

#[path = "../../../src/bin/halocline/common/mod.rs"]
mod command;
pub mod mpas;
pub mod problem;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use command::{boundary, choice, keys, shapes};

/// How `Error::Unbalanced` says to drop a mean. Each binding puts its own way in that place.
pub const IMBALANCE_ADVICE: &str =
    "`imbalance_tolerance(1.0)`, or `--imbalance drop` on the command line";

/// Gives a panic's message in its place. wgpu panics when it finds a device lost.
pub fn without_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned()
    })
}
