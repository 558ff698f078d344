//! What surrounds every use of a device: the GIL, Ctrl-C, `fork`, the exit, and the library's warnings.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use halocline::Error;
use halocline_common::without_panic;
use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

use crate::failure::{DeviceError, Result};

/// Taking the GIL can cost 5 ms, while another thread has it.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// The process that has started the drivers, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The thread that is ending the interpreter.
static EXITING: OnceLock<ThreadId> = OnceLock::new();
/// Each call that is under way holds it for reading.
static CALLS: RwLock<()> = RwLock::new(());
/// Any thread can warn, and must not wait for the GIL meanwhile.
static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

fn is_forked() -> bool {
    ![0, std::process::id()].contains(&OWNER.load(Ordering::Relaxed))
}

/// A child has none of the drivers' threads, and would wait for them for ever.
#[pyfunction]
pub fn check_process() -> PyResult<()> {
    if is_forked() {
        return Err(DeviceError::new_err(
            "this process was forked after halocline had started the GPU's driver, which does not survive that. \
             Start workers with multiprocessing.get_context('spawn'), or fork before the first call",
        ));
    }
    Ok(())
}

/// Ends the calls of daemon threads, and waits for that. The drivers would be unloaded under them.
#[pyfunction]
pub fn prepare_exit(py: Python<'_>) {
    EXITING.get_or_init(|| thread::current().id());
    if !is_forked() {
        return py.detach(|| drop(CALLS.write()));
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    skip_exit_handlers();
}

/// In a forked child, those of NVIDIA's driver would hang the parent's device. multiprocessing skips them too.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn skip_exit_handlers() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
        safe fn _exit(status: c_int) -> !;
    }
    extern "C" fn leave(status: c_int, _: *mut c_void) {
        // SAFETY: null stands for all of C's streams.
        unsafe { fflush(std::ptr::null_mut()) };
        _exit(status)
    }
    // SAFETY: Python never unloads a module, so `leave` is there at the exit. The latest handler runs first.
    unsafe { on_exit(leave, std::ptr::null_mut()) };
}

/// A thread ends in silence on `SystemExit`.
fn check_exit() -> Result<()> {
    match EXITING.get() {
        Some(&exiting) if exiting != thread::current().id() => {
            Err(PySystemExit::new_err(()).into())
        }
        _ => Ok(()),
    }
}

/// Runs `work` without the GIL.
pub fn on_device<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    check_process()?;
    if OWNER.swap(std::process::id(), Ordering::Relaxed) == 0 && log::set_logger(&WARNINGS).is_ok()
    {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let outcome = py.detach(|| {
        let _under_way = CALLS.read();
        without_panic(|| check_exit().and_then(|()| work()))
    });
    for warning in WARNINGS.take() {
        let logger = py.import("logging")?.call_method1("getLogger", ("halocline",))?;
        logger.call_method1("warning", ("%s", warning))?;
    }
    outcome.map_err(Error::Device)?
}

struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("halocline")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(record.args().to_string());
        }
    }

    fn flush(&self) {}
}

/// Lets Python's signal handlers run during long work.
pub struct Signals(Instant);

impl Signals {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    /// Fails with what a handler raises, such as `KeyboardInterrupt`.
    pub fn check(&mut self) -> Result<()> {
        if self.0.elapsed() > SIGNAL_PERIOD {
            Python::attach(|py| py.check_signals())?;
            self.0 = Instant::now();
        }
        check_exit()
    }
}

/// Something on a device. A forked child leaks it, since freeing it would call the driver.
pub struct Owned<T>(Option<T>);

impl<T> From<T> for Owned<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes it")
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only `drop` takes it")
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if is_forked() {
            std::mem::forget(self.0.take());
        }
    }
}

/// An [`Owned`] value that is not `Sync`, as Python's objects must be. Its mutex is never locked.
pub struct Exclusive<T>(Owned<Mutex<T>>);

impl<T> From<T> for Exclusive<T> {
    fn from(value: T) -> Self {
        Self(Mutex::new(value).into())
    }
}

impl<T> Exclusive<T> {
    pub fn get(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}
