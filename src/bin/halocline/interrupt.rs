//! Ctrl-C, turned into a failure so that unfinished files are removed on the way out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::Failure;
use crate::launcher;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From here on, Ctrl-C and SIGTERM only make [`check`] fail. A second one ends the process at once.
/// SIGHUP is left alone, for `nohup`.
///
/// One of several ranks outlives a second signal, since a scheduler's may reach it directly and through its launcher.
pub fn watch() -> Result<(), Failure> {
    let status = Failure::interrupted().status.into();
    let watched = [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        if launcher::launched_processes().is_none() {
            flag::register_conditional_shutdown(signal, status, INTERRUPTED.clone())?;
        }
        flag::register(signal, INTERRUPTED.clone()).map(drop)
    });
    watched.map_err(Failure::device)
}

/// As if a signal had come, for one that has reached another rank.
pub fn raise() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn check() -> Result<(), Failure> {
    if INTERRUPTED.load(Ordering::Relaxed) { Err(Failure::interrupted()) } else { Ok(()) }
}
