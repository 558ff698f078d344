//! Handles are numbers that are never used twice, and no addresses. So one that is stale or of another type is found out.

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::status::{Failure, HALOCLINE_INTERNAL, Result, invalid};

type Live = BTreeMap<usize, Arc<dyn Any + Send + Sync>>;

static LIVE: Mutex<Live> = Mutex::new(BTreeMap::new());
/// Multiples of this look aligned to C.
const STEP: usize = 16;
static NEXT: AtomicUsize = AtomicUsize::new(STEP);

fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn name<T>() -> String {
    type_name::<T>().rsplit("::").next().unwrap_or_default().to_lowercase()
}

/// Puts a handle to what `make` gives into `out`, or null if that fails.
pub fn create<T: Send + 'static>(
    out: Option<&mut MaybeUninit<*mut T>>,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let out =
        out.ok_or_else(|| invalid(format!("the place for the new `{}` is NULL", name::<T>())))?;
    let out = out.write(std::ptr::null_mut());
    let (value, number) = (make()?, NEXT.fetch_add(STEP, Ordering::Relaxed));
    live().insert(number, Arc::new(Mutex::new(value)));
    *out = std::ptr::without_provenance_mut(number);
    Ok(())
}

fn find<T: Send + 'static>(handle: *const T) -> Result<Arc<Mutex<T>>> {
    let found = live().get(&handle.addr()).cloned().and_then(|any| any.downcast().ok());
    let fault = if handle.is_null() { "is NULL" } else { "has been freed, or is no such handle" };
    found.ok_or_else(|| invalid(format!("`{}` {fault}", name::<T>())))
}

/// Threads take turns at a handle.
pub fn with<T: Send + 'static, R>(
    handle: *const T,
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let shared = find(handle)?;
    let mut value = shared.lock().map_err(|_| Failure {
        code: HALOCLINE_INTERNAL,
        message: format!("an earlier fault has spoilt this `{}`", name::<T>()),
    })?;
    work(&mut value)
}

pub fn free<T: Send + 'static>(handle: *mut T) -> Result<()> {
    if handle.is_null() {
        return Ok(());
    }
    // Held so that it is dropped outside the lock. That can wait for other ranks.
    let _last = find(handle)?;
    live().remove(&handle.addr());
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::status::{HALOCLINE_OK, halocline_message, status};

    #[test]
    fn a_panic_is_a_code_and_spoils_only_its_handle() {
        let [spoilt, sound] = [1_u8, 2].map(|value| {
            let mut handle = MaybeUninit::new(std::ptr::null_mut());
            assert_eq!(status(|| create(Some(&mut handle), || Ok(value))), HALOCLINE_OK);
            // SAFETY: it was made with a value.
            unsafe { handle.assume_init() }
        });
        assert_eq!(status(|| with(spoilt, |_| panic!("lost\0device"))), HALOCLINE_INTERNAL);
        // SAFETY: the message ends with a zero byte, and lasts until the next failure.
        assert_eq!(unsafe { CStr::from_ptr(halocline_message()) }, c"lost device");
        assert_eq!(status(|| with(spoilt, |_| Ok(()))), HALOCLINE_INTERNAL);
        assert_eq!(with(sound, |value| Ok(*value)).ok(), Some(2));
        assert_eq!(status(|| free(spoilt)), HALOCLINE_OK);
    }
}
