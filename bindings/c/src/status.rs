//! The code that every call returns, and its message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use halocline::Error;
use halocline_common::{IMBALANCE_ADVICE, without_panic};

use crate::traps;

/// The call has succeeded.
pub const HALOCLINE_OK: c_int = 0;
/// An argument cannot be used.
pub const HALOCLINE_INVALID: c_int = 1;
/// There is no adapter, or none of that name.
pub const HALOCLINE_NO_ADAPTER: c_int = 2;
/// The job passes one of the device's limits.
pub const HALOCLINE_TOO_LARGE: c_int = 3;
/// The device has run out of memory.
pub const HALOCLINE_OUT_OF_MEMORY: c_int = 4;
/// The device has failed, or does not answer.
pub const HALOCLINE_DEVICE_FAILED: c_int = 5;
/// The call has failed on another MPI rank.
pub const HALOCLINE_RANK_FAILED: c_int = 6;
/// A solve has ended short of its tolerance.
pub const HALOCLINE_NOT_CONVERGED: c_int = 7;
/// A solve has met NaN or infinity.
pub const HALOCLINE_NOT_FINITE: c_int = 8;
/// The right-hand side of a singular problem does not sum to zero.
pub const HALOCLINE_UNBALANCED: c_int = 9;
/// A tridiagonal system has a pivot of zero.
pub const HALOCLINE_BAD_PIVOT: c_int = 10;
/// The library was built without MPI.
#[cfg_attr(feature = "mpi", expect(dead_code))]
pub const HALOCLINE_UNSUPPORTED: c_int = 11;
/// A fault within the library or the driver. Its handle can only be freed.
pub const HALOCLINE_INTERNAL: c_int = 12;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    pub code: c_int,
    pub message: String,
}

pub fn invalid(message: impl Into<String>) -> Failure {
    Failure { code: HALOCLINE_INVALID, message: message.into() }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Invalid(_) => HALOCLINE_INVALID,
            Error::NoAdapter | Error::NoSuchAdapter { .. } => HALOCLINE_NO_ADAPTER,
            Error::TooLarge { .. } => HALOCLINE_TOO_LARGE,
            Error::OutOfMemory { .. } => HALOCLINE_OUT_OF_MEMORY,
            Error::Rank { .. } => HALOCLINE_RANK_FAILED,
            Error::NotConverged { .. } => HALOCLINE_NOT_CONVERGED,
            Error::NotFinite { .. } => HALOCLINE_NOT_FINITE,
            Error::Unbalanced { .. } => HALOCLINE_UNBALANCED,
            Error::BadPivot { .. } => HALOCLINE_BAD_PIVOT,
            _ => HALOCLINE_DEVICE_FAILED,
        };
        // The library's advice names Rust's functions.
        let message = error.to_string().replace("Tridiagonal::with_zero_mean", "zero_mean");
        Self { code, message: message.replace(IMBALANCE_ADVICE, "the option `drop_imbalance`") }
    }
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// The body of every function. No panic gets past it.
pub fn status(work: impl FnOnce() -> Result<()>) -> c_int {
    let outcome = traps::masked(|| without_panic(work))
        .map_err(|message| Failure { code: HALOCLINE_INTERNAL, message });
    let Err(Failure { code, message }) = outcome.flatten() else { return HALOCLINE_OK };
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // While a thread exits there may be no place for it any more.
    MESSAGE.try_with(|last| last.replace(message)).ok();
    code
}

/// Why this thread's latest failure came about, in UTF-8. The text lasts until its next one.
#[unsafe(no_mangle)]
pub extern "C" fn halocline_message() -> *const c_char {
    MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
