//! The caller's arrays, and where their own cells lie among their ghost layers.

use std::ffi::c_void;

use halocline::Region;

use crate::arguments::{self, Growing, counts, one_of};
use crate::status::{Result, invalid};

/// An array's elements: double.
pub const HALOCLINE_DOUBLE: i64 = 0;
/// float.
pub const HALOCLINE_FLOAT: i64 = 31;
/// Two doubles, which only pencils take.
pub const HALOCLINE_COMPLEX_DOUBLE: i64 = 32;
/// Two floats, likewise.
pub const HALOCLINE_COMPLEX_FLOAT: i64 = 33;

/// How an array lies in the caller's memory. Its ghost layers are neither read nor written, but by a halo exchange.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Layout {
    pub size: usize,
    /// HALOCLINE_DOUBLE, HALOCLINE_FLOAT and so on.
    pub element: i64,
    /// The elements along each axis, ghosts included, the fastest first. An axis that the array lacks has 0 or 1.
    pub extent: [i64; 3],
    /// The ghost layers, or any other padding, before the first cell along each axis.
    pub low_ghosts: [i64; 3],
    /// The ghost layers after the last cell.
    pub high_ghosts: [i64; 3],
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for Layout {}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Double,
    Float,
    ComplexDouble,
    ComplexFloat,
}

impl Element {
    pub fn of(given: i64) -> Result<Self> {
        let named = [
            (HALOCLINE_DOUBLE, Self::Double),
            (HALOCLINE_FLOAT, Self::Float),
            (HALOCLINE_COMPLEX_DOUBLE, Self::ComplexDouble),
            (HALOCLINE_COMPLEX_FLOAT, Self::ComplexFloat),
        ];
        one_of("element", "HALOCLINE_DOUBLE, HALOCLINE_FLOAT and so on", given, &named)
    }

    /// An element's alignment, and its size.
    fn bytes(self) -> (usize, usize) {
        match self {
            Self::Double => (align_of::<f64>(), 8),
            Self::Float => (4, 4),
            Self::ComplexDouble => (align_of::<f64>(), 16),
            Self::ComplexFloat => (4, 8),
        }
    }
}

/// The Rust type of an [`Element`].
pub trait Typed: halocline::Element {
    const ELEMENT: Element;
}

impl Typed for f64 {
    const ELEMENT: Element = Element::Double;
}

impl Typed for f32 {
    const ELEMENT: Element = Element::Float;
}

impl Typed for [f64; 2] {
    const ELEMENT: Element = Element::ComplexDouble;
}

impl Typed for [f32; 2] {
    const ELEMENT: Element = Element::ComplexFloat;
}

/// An array that has been checked as far as it can be. Two may overlap, so each lends its elements only briefly.
pub struct Array {
    name: &'static str,
    start: *mut c_void,
    pub element: Element,
    pub extent: [usize; 3],
    /// The low ones and the high ones.
    pub ghosts: [[usize; 3]; 2],
}

/// Expands an expression for doubles and for floats, with `$Real` for that type.
macro_rules! with_real {
    ($array:expr, |$Real:ident| $work:expr) => {
        match $array.element {
            $crate::arrays::Element::Float => {
                type $Real = f32;
                $work
            }
            _ => {
                type $Real = f64;
                $work
            }
        }
    };
}
pub(crate) use with_real;

impl Array {
    /// # Safety
    /// `layout` is as [`arguments::read`] needs. `start` is null, or points to the elements that it describes, which
    /// nothing else uses during the call. They are written only if `start` was not const.
    pub unsafe fn new(
        name: &'static str,
        start: *const c_void,
        layout: *const Layout,
    ) -> Result<Self> {
        // SAFETY: the caller's terms.
        let layout = unsafe { arguments::read(&format!("the layout of {name}"), layout) }?;
        let (element, [nx, ny, nz]) =
            (Element::of(layout.element)?, counts("extent", layout.extent)?);
        let ghosts =
            [counts("low_ghosts", layout.low_ghosts)?, counts("high_ghosts", layout.high_ghosts)?];
        let (extent, (alignment, bytes)) = ([nx, ny.max(1), nz.max(1)], element.bytes());
        let bytes = extent.into_iter().try_fold(bytes, usize::checked_mul);
        let fault = match bytes.filter(|&bytes| bytes <= isize::MAX as usize) {
            None => "is larger than any memory",
            Some(_) if start.is_null() => "is NULL",
            Some(_) if !start.addr().is_multiple_of(alignment) => "is not aligned",
            Some(_) => return Ok(Self { name, start: start.cast_mut(), element, extent, ghosts }),
        };
        Err(invalid(format!("`{name}` {fault}")))
    }

    /// As [`Array::new`], for an array of doubles or floats.
    ///
    /// # Safety
    /// As [`Array::new`].
    pub unsafe fn real(
        name: &'static str,
        start: *const c_void,
        layout: *const Layout,
    ) -> Result<Self> {
        // SAFETY: the caller's terms.
        let array = unsafe { Self::new(name, start, layout) }?;
        with_real!(array, |Real| array.check_element(Real::ELEMENT)).map(|()| array)
    }

    pub fn check_element(&self, expected: Element) -> Result<()> {
        if self.element == expected {
            return Ok(());
        }
        Err(invalid(format!("`{}` holds {:?}; expected {expected:?}", self.name, self.element)))
    }

    /// What it covers, if it has just the cells of `own` between its ghosts.
    pub fn around(&self, own: Region) -> Result<Region> {
        let [low, high] = self.ghosts;
        let extent = [0, 1, 2].map(|axis| low[axis] + own.extent[axis] + high[axis]);
        if extent != self.extent {
            return Err(invalid(format!(
                "`{}` has extent {:?}; expected {extent:?}, for {:?} entries between ghost layers of {low:?} and {high:?}",
                self.name, self.extent, own.extent
            )));
        }
        Ok(Region { first: [0, 1, 2].map(|axis| own.first[axis] - low[axis] as isize), extent })
    }

    /// Refuses ghosts, and an extent that `fits` does not take. That is `expected`.
    pub fn check_dense(&self, fits: bool, expected: &str) -> Result<()> {
        let Self { name, extent, .. } = self;
        match self.ghosts {
            [[0, 0, 0], [0, 0, 0]] if fits => Ok(()),
            [[0, 0, 0], [0, 0, 0]] => {
                Err(invalid(format!("`{name}` has extent {extent:?}; expected {expected}")))
            }
            _ => Err(invalid(format!("`{name}` has ghost layers, which columns cannot have"))),
        }
    }

    pub fn values<T: Typed>(&self) -> &[T] {
        assert_eq!(self.element, T::ELEMENT);
        // SAFETY: `new` has checked the pointer and the size, and its caller vouches for the elements.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.extent.iter().product()) }
    }

    /// # Safety
    /// The array was not const, and no other array's values are in use meanwhile.
    pub unsafe fn values_mut<T: Typed>(&mut self) -> &mut [T] {
        assert_eq!(self.element, T::ELEMENT);
        // SAFETY: as in `values`, and the caller vouches that these are the only ones.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.extent.iter().product()) }
    }

    /// The values between the ghosts, x fastest, of an array that [`Array::around`] has taken.
    pub fn own_values<T: Typed + Into<f64>>(&self) -> impl Iterator<Item = f64> {
        let ([nx, ny, _], [low, high]) = (self.extent, self.ghosts);
        let [xs, ys, zs] = [0, 1, 2].map(|axis| low[axis]..self.extent[axis] - high[axis]);
        let rows = zs.flat_map(move |z| ys.clone().map(move |y| nx * (y + ny * z)));
        rows.flat_map(move |row| &self.values::<T>()[row..][xs.clone()]).map(|&value| value.into())
    }
}
