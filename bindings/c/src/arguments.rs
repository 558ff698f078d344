//! Structs that carry their size, text, counts and the values of options.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use halocline::{Axis, Precision};

use crate::status::{Result, invalid};

/// A precision on the device: f64, which is emulated where the device lacks it.
pub const HALOCLINE_PRECISION_DOUBLE: i64 = 0;
/// f32.
pub const HALOCLINE_PRECISION_SINGLE: i64 = 11;
/// f64 by integer arithmetic, even on a device that has its own.
pub const HALOCLINE_PRECISION_EMULATED: i64 = 12;

/// The axis that is fastest in memory.
pub const HALOCLINE_X: i64 = 21;
/// The second.
pub const HALOCLINE_Y: i64 = 22;
/// The slowest.
pub const HALOCLINE_Z: i64 = 23;

/// A larger `size` has not been set.
const MOST_STRUCT_BYTES: usize = 4096;

/// A struct of the header's.
///
/// # Safety
/// The type is `repr(C)`, starts with its size as a `usize`, and any bits are a value of it. Members are only ever added at
/// its end.
pub unsafe trait Growing: Copy {
    /// The struct's size in the first header that had it. When a member is added, this must stay.
    const FIRST_BYTES: usize = size_of::<Self>();
}

/// # Safety
/// `given` is null, or points to at least a `size`.
unsafe fn checked_size<T: Growing>(name: &str, given: *const T) -> Result<usize> {
    if given.is_null() {
        return Err(invalid(format!("`{name}` is NULL")));
    }
    // SAFETY: the struct starts with its size.
    let size = unsafe { given.cast::<usize>().read_unaligned() };
    if (T::FIRST_BYTES..=MOST_STRUCT_BYTES).contains(&size) && size % size_of::<usize>() == 0 {
        return Ok(size);
    }
    Err(invalid(format!(
        "the `size` of `{name}` is {size}; set it to its sizeof, {}",
        size_of::<T>()
    )))
}

/// One from an earlier header gets zeros for what it lacks. One from a later header must have zeros for what we lack.
///
/// # Safety
/// `given` is null, or points to as many bytes as its `size` says.
pub unsafe fn read<T: Growing>(name: &str, given: *const T) -> Result<T> {
    // SAFETY: the caller's terms.
    let bytes =
        unsafe { std::slice::from_raw_parts(given.cast::<u8>(), checked_size(name, given)?) };
    let (known, later) = bytes.split_at(bytes.len().min(size_of::<T>()));
    if later.iter().any(|&byte| byte != 0) {
        return Err(invalid(format!("`{name}` sets members that need a later halocline")));
    }
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: `known` is no longer than a `T`, of which any bits are a value.
    unsafe {
        known.as_ptr().copy_to_nonoverlapping(value.as_mut_ptr().cast(), known.len());
        Ok(value.assume_init())
    }
}

/// Reads a struct, where null stands for all the defaults.
///
/// # Safety
/// As [`read`].
pub unsafe fn read_or_default<T: Growing>(name: &str, given: *const T) -> Result<T> {
    // SAFETY: the caller's terms, and zeros are a value of `T`.
    unsafe { if given.is_null() { Ok(std::mem::zeroed()) } else { read(name, given) } }
}

/// Checks a struct that may be null, and gives what fills it in. That keeps its `size`, and any later member.
///
/// # Safety
/// As [`read`], and those bytes can be written for as long as the result lives.
pub unsafe fn writer<T: Growing>(name: &str, out: *mut T) -> Result<impl FnOnce(T)> {
    // SAFETY: the caller's terms.
    let size = (!out.is_null()).then(|| unsafe { checked_size(name, out) }).transpose()?;
    Ok(move |value: T| {
        let Some(size) = size else { return };
        let (start, end) = (size_of::<usize>(), size.min(size_of::<T>()));
        // SAFETY: both structs reach that far.
        unsafe {
            let members = (&raw const value).cast::<u8>().add(start);
            members.copy_to_nonoverlapping(out.cast::<u8>().add(start), end - start);
        }
    })
}

/// # Safety
/// `given` is null, or ends with a zero byte.
pub unsafe fn text(name: &str, given: *const c_char) -> Result<String> {
    if given.is_null() {
        return Err(invalid(format!("`{name}` is NULL")));
    }
    // SAFETY: the caller's terms.
    Ok(unsafe { CStr::from_ptr(given) }.to_string_lossy().into_owned())
}

/// A copy of an array that need not be there. If it is, its `stated` length must be the `expected` one.
///
/// # Safety
/// `given` is null, or points to the `stated` number of doubles.
pub unsafe fn doubles(
    name: &str,
    given: *const f64,
    stated: i64,
    expected: usize,
) -> Result<Option<Vec<f64>>> {
    match (given.is_null(), stated) {
        (true, 0) => Ok(None),
        (true, _) => Err(invalid(format!("`{name}` is NULL, but its count is {stated}"))),
        _ if stated != expected as i64 => {
            Err(invalid(format!("`{name}` has a count of {stated}; expected {expected}")))
        }
        // SAFETY: the caller's terms.
        _ => Ok(Some((0..expected).map(|at| unsafe { given.add(at).read_unaligned() }).collect())),
    }
}

/// Gives a box's first cell and its cells to the caller.
///
/// # Safety
/// Each is null, or has room for three numbers.
pub unsafe fn write_box(own: halocline::Region, first: *mut i64, cells: *mut i64) -> Result<()> {
    if first.is_null() || cells.is_null() {
        return Err(invalid("`first` or `cells` is NULL"));
    }
    // SAFETY: the caller's terms.
    unsafe {
        first.cast::<[i64; 3]>().write_unaligned(own.first.map(|at| at as i64));
        cells.cast::<[i64; 3]>().write_unaligned(own.extent.map(|count| count as i64));
    }
    Ok(())
}

/// Devices index with 32 bits.
pub fn count(name: &str, given: i64) -> Result<usize> {
    let count = i32::try_from(given).ok().and_then(|count| usize::try_from(count).ok());
    count.ok_or_else(|| invalid(format!("`{name}` holds {given}; expected 0 to {}", i32::MAX)))
}

pub fn counts<const N: usize>(name: &str, given: [i64; N]) -> Result<[usize; N]> {
    given.iter().try_for_each(|&it| count(name, it).map(drop))?;
    Ok(given.map(|it| it as usize))
}

/// The cells along each axis, without the zeros that stand for the axes that a grid lacks.
pub fn extent(cells: [i64; 3]) -> Result<Vec<usize>> {
    let cells = counts("cells", cells)?;
    Ok(cells[..cells.iter().rposition(|&count| count > 0).map_or(1, |last| last + 1)].to_vec())
}

/// What the constant `given` stands for. Those that it can be start with `family`.
pub fn one_of<T: Copy>(name: &str, family: &str, given: i64, named: &[(i64, T)]) -> Result<T> {
    let found = named.iter().find(|(constant, _)| *constant == given).map(|&(_, value)| value);
    found.ok_or_else(|| invalid(format!("`{name}` is {given}, which is none of {family}")))
}

pub fn precision(given: i64) -> Result<Precision> {
    let named = [
        (HALOCLINE_PRECISION_DOUBLE, Precision::Double),
        (HALOCLINE_PRECISION_SINGLE, Precision::Single),
        (HALOCLINE_PRECISION_EMULATED, Precision::Emulated),
    ];
    one_of("precision", "HALOCLINE_PRECISION_*", given, &named)
}

/// One of the first `axes`.
pub fn axis(given: i64, axes: usize) -> Result<Axis> {
    let named = [(HALOCLINE_X, Axis::X), (HALOCLINE_Y, Axis::Y), (HALOCLINE_Z, Axis::Z)];
    one_of(
        "axis",
        &format!("the first {axes} of HALOCLINE_X, HALOCLINE_Y and HALOCLINE_Z"),
        given,
        &named[..axes],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A struct whose first header had only the size and one member.
    #[derive(Debug, Clone, Copy, PartialEq)]
    #[repr(C)]
    struct Grown([usize; 3]);
    // SAFETY: it has only numbers, and starts with its size.
    unsafe impl Growing for Grown {
        const FIRST_BYTES: usize = 2 * size_of::<usize>();
    }

    #[test]
    fn a_struct_of_an_earlier_header_is_read_and_written_only_as_far_as_it_goes() {
        let mut memory = [Grown::FIRST_BYTES, 5, 6];
        let earlier = (&raw mut memory).cast::<Grown>();
        // SAFETY: it has more bytes than its size says.
        unsafe {
            assert_eq!(read("it", earlier).ok(), Some(Grown([Grown::FIRST_BYTES, 5, 0])));
            writer("it", earlier).ok().unwrap()(Grown([7, 8, 9]));
        }
        assert_eq!(memory, [Grown::FIRST_BYTES, 8, 6]);
    }
}
