//! The devices that all else is made on.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;

use halocline::column::Columns;
use halocline::{Effort, Gpus, Tuner};
use halocline_common::choice::Choice;

use crate::arguments::{self, Growing, count, one_of};
use crate::handles;
use crate::ranks::{Group, Ranks};
use crate::status::{Result, invalid, status};

/// Tuning: a stored choice of kernels, or else about 2 s of timing, where the job repays it.
pub const HALOCLINE_TUNE_QUICK: i64 = 0;
/// No timing, and no file is read or written.
pub const HALOCLINE_TUNE_OFF: i64 = 41;
/// Every candidate is timed.
pub const HALOCLINE_TUNE_FULL: i64 = 42;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct DevicesOptions {
    pub size: usize,
    /// An index from `halocline adapters`, part of a name, or "all". NULL stands for the fastest kind.
    pub adapter: *const c_char,
    /// One of HALOCLINE_TUNE_*.
    pub tune: i64,
    /// The most threads for transfers and for compiling. 0 allows one for each core.
    pub threads: i64,
}
// SAFETY: it has only numbers and a raw pointer, and starts with its size.
unsafe impl Growing for DevicesOptions {}

/// Open GPUs, with the kernels that they have compiled.
pub struct Devices {
    /// This process's.
    pub gpus: Gpus,
    pub ranks: Ranks,
    pub tuner: Tuner,
}

impl Devices {
    /// # Safety
    /// The header's terms.
    unsafe fn open(group: Group, options: *const DevicesOptions) -> Result<Self> {
        let ranks = Ranks::of(group);
        let checked = || {
            // SAFETY: the header's terms.
            let options = unsafe { arguments::read_or_default("options", options) }?;
            // SAFETY: the header's terms.
            let name = unsafe { arguments::text("adapter", options.adapter) }.ok();
            let efforts = [
                (HALOCLINE_TUNE_QUICK, Effort::Quick),
                (HALOCLINE_TUNE_OFF, Effort::Off),
                (HALOCLINE_TUNE_FULL, Effort::Full),
            ];
            let effort = one_of("tune", "HALOCLINE_TUNE_*", options.tune, &efforts)?;
            let threads = NonZeroUsize::new(count("threads", options.threads)?);
            let named = name.map(|name| Choice::open_all(&[name[..].into()])).transpose()?;
            if ranks.count() > 1 && named.as_ref().is_some_and(|gpus| gpus.adapters().len() > 1) {
                return Err(invalid("under MPI each rank takes one adapter"));
            }
            let shared = (effort, if named.is_some() { "an adapter" } else { "no adapter" });
            Ok(((named, effort, threads), shared))
        };
        let (named, effort, threads) = ranks.agree("devices_open", checked())?;
        let gpus = named.map_or_else(|| ranks.open_in_turn(), Ok)?;
        threads.into_iter().for_each(|most| gpus.limit_threads(most));
        Ok(Self { gpus, ranks, tuner: Tuner::new(effort) })
    }

    pub fn columns(&self, levels: i64, columns: i64, precision: i64) -> Result<Columns> {
        let columns =
            Columns::new(&self.gpus, count("levels", levels)?, count("columns", columns)?)?;
        Ok(columns.precision(arguments::precision(precision)?).tuner(self.tuner.clone()))
    }
}

/// Opens this process's devices, which takes about 0.2 s. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_devices_open(
    options: *const DevicesOptions,
    devices: Option<&mut MaybeUninit<*mut Devices>>,
) -> c_int {
    // SAFETY: the header's terms.
    status(|| handles::create(devices, || unsafe { Devices::open(Group::default(), options) }))
}

/// Opens a device for each rank of a communicator, which it duplicates. From C, pass `MPI_Comm_c2f(communicator)`.
/// Unless each names its own, the ranks of a node take its adapters in turn. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_devices_open_mpi(
    communicator: c_int,
    options: *const DevicesOptions,
    devices: Option<&mut MaybeUninit<*mut Devices>>,
) -> c_int {
    // SAFETY: the header's terms.
    let open = || unsafe { Devices::open(Group::of(communicator)?, options) };
    status(|| handles::create(devices, open))
}

/// Handles can be freed in any order: what was made from this one goes on working. Freeing NULL does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn halocline_devices_free(devices: *mut Devices) -> c_int {
    status(|| handles::free(devices))
}
