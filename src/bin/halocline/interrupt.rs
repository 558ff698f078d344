//! Ctrl-C, turned into a failure so that unfinished files are removed on the way out.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::failure::Failure;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From here on, Ctrl-C and SIGTERM only make [`check`] fail. A second one ends the process at once.
pub fn watch() -> Result<(), Failure> {
    let handler = || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(Failure::interrupted().status.into());
        }
    };
    ctrlc::set_handler(handler).map_err(Failure::device)
}

pub fn check() -> Result<(), Failure> {
    if INTERRUPTED.load(Ordering::Relaxed) { Err(Failure::interrupted()) } else { Ok(()) }
}
