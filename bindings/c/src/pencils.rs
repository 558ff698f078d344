//! Pencil transposes.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use halocline::transpose::{self, PencilArray, Transpose};
use halocline::{Axis, Region};

use crate::arguments::{self, Growing, counts};
use crate::arrays::{Array, Element, Layout, Typed};
use crate::devices::Devices;
use crate::grid::Local;
use crate::handles;
use crate::ranks::Ranks;
use crate::status::{Result, invalid, status};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct PencilsOptions {
    pub size: usize,
    /// The whole array's cells along x, y and z. With two axes the last is 0.
    pub cells: [i64; 3],
    /// HALOCLINE_DOUBLE, HALOCLINE_COMPLEX_FLOAT and so on.
    pub element: i64,
    /// P and Q, whose product is the number of ranks. Rank i + P j has pencil (i, j). With 0 they are chosen.
    pub split: [i64; 2],
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for PencilsOptions {}

/// An array that is dealt over the ranks in one way for each axis, so that this axis is whole and fastest.
///
/// Along x a pencil is stored as (x, y, z), and y is cut into P and z into Q. Along y it is (y, z, x), with x cut into P
/// and z into Q. Along z it is (z, x, y), with x cut into P and y into Q. With two axes they are (x, y) and (y, x).
pub struct Pencils {
    ranks: Ranks,
    element: Element,
    /// For each axis, the stored order of the axes, and this rank's cells in that order.
    own: Vec<([Axis; 3], Region)>,
    plans: Box<dyn Turn + Send>,
}

trait Turn {
    /// An empty pencil has no array.
    ///
    /// # Safety
    /// `target` is as [`Array::values_mut`] needs.
    unsafe fn turn(
        &mut self,
        axes: [usize; 2],
        source: Option<Local>,
        target: Option<Local>,
    ) -> halocline::Result<()>;
}

struct Plans<T> {
    pencils: transpose::Pencils<T>,
    /// One for each axis.
    arrays: Vec<PencilArray<T>>,
    /// Each is made at its first use.
    transposes: HashMap<[usize; 2], Transpose>,
}

impl<T: Typed> Turn for Plans<T> {
    unsafe fn turn(
        &mut self,
        axes @ [from, to]: [usize; 2],
        source: Option<Local>,
        target: Option<Local>,
    ) -> halocline::Result<()> {
        let transpose = match self.transposes.entry(axes) {
            Entry::Occupied(kept) => kept.into_mut(),
            Entry::Vacant(place) => {
                place.insert(self.pencils.transpose(&self.arrays[from], &self.arrays[to])?)
            }
        };
        if let Some(Local { array, region }) = source {
            self.arrays[from].write_stored(array.values(), region)?;
        }
        transpose.run()?;
        let Some(Local { mut array, region }) = target else { return Ok(()) };
        // SAFETY: the caller's terms, and the source is no longer in use.
        self.arrays[to].stored().read_own(unsafe { array.values_mut() }, region)
    }
}

impl Pencils {
    fn new(devices: &Devices, options: Result<PencilsOptions>) -> Result<Self> {
        let checked = options.and_then(|it| {
            let chosen = (
                arguments::extent(it.cells)?,
                Element::of(it.element)?,
                counts("split", it.split)?,
            );
            Ok((chosen.clone(), chosen))
        });
        let (cells, element, split) = devices.ranks.agree("pencils_create", checked)?;
        let build = match element {
            Element::Double => Self::of::<f64>,
            Element::Float => Self::of::<f32>,
            Element::ComplexDouble => Self::of::<[f64; 2]>,
            Element::ComplexFloat => Self::of::<[f32; 2]>,
        };
        build(devices, &cells, Some(split).filter(|&split| split != [0; 2]))
    }

    fn of<T: Typed>(devices: &Devices, cells: &[usize], split: Option<[usize; 2]>) -> Result<Self> {
        let (Devices { gpus, tuner, .. }, ranks) = (devices, devices.ranks.for_new_handle());
        let builder = transpose::Pencils::<T>::new(&ranks.span(gpus, ranks.rank())?, cells);
        let pencils = split.into_iter().fold(builder, |it, split| it.split(split));
        let pencils = pencils.tuner(tuner.clone()).build()?;
        let ([p, q], count) = (pencils.split(), ranks.count());
        if count > 1 && p * q != count {
            return Err(invalid(format!(
                "{p} x {q} pencils are not one for each of {count} ranks"
            )));
        }
        let arrays = Axis::ALL[..cells.len()].iter().map(|&axis| pencils.zeros(axis));
        let arrays: Vec<_> = arrays.collect::<halocline::Result<_>>()?;
        let own = arrays.iter().map(|array| (array.order(), array.stored().own_region())).collect();
        let plans = Box::new(Plans { pencils, arrays, transposes: HashMap::new() });
        Ok(Self { ranks, element: T::ELEMENT, own, plans })
    }

    fn axis(&self, given: i64) -> Result<usize> {
        Ok(arguments::axis(given, self.own.len())? as usize)
    }

    /// # Safety
    /// As [`Array::new`].
    unsafe fn local(
        &self,
        name: &'static str,
        axis: usize,
        start: *const c_void,
        layout: *const Layout,
    ) -> Result<Option<Local>> {
        let (_, own) = self.own[axis];
        if own.extent.contains(&0) {
            return Ok(None);
        }
        // SAFETY: the caller's terms.
        let array = unsafe { Array::new(name, start, layout) }?;
        array.check_element(self.element)?;
        Local::new(array, own).map(Some)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_pencils_create(
    devices: *const Devices,
    options: *const PencilsOptions,
    pencils: Option<&mut MaybeUninit<*mut Pencils>>,
) -> c_int {
    // SAFETY: the header's terms.
    let make = |devices: &mut Devices| {
        Pencils::new(devices, unsafe { arguments::read("options", options) })
    };
    status(|| handles::create(pencils, || handles::with(devices, make)))
}

/// The first cell and the cells of this rank's pencil along `axis`, as three numbers each for x, y and z. No other rank
/// takes part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_pencils_box(
    pencils: *const Pencils,
    axis: i64,
    first: *mut i64,
    cells: *mut i64,
) -> c_int {
    let tell = |pencils: &mut Pencils| {
        let (order, stored) = pencils.own[pencils.axis(axis)?];
        let mut own = stored;
        for (at, axis) in order.into_iter().enumerate() {
            (own.first[axis as usize], own.extent[axis as usize]) =
                (stored.first[at], stored.extent[at]);
        }
        // SAFETY: the header's terms.
        unsafe { arguments::write_box(own, first, cells) }
    };
    status(|| handles::with(pencils, tell))
}

/// Turns this rank's pencil along one axis into that along another. The two may share their memory. The layouts are in
/// the stored order. An empty pencil's array and layout may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_pencils_transpose(
    pencils: *mut Pencils,
    source_axis: i64,
    source: *const c_void,
    source_layout: *const Layout,
    target_axis: i64,
    target: *mut c_void,
    target_layout: *const Layout,
) -> c_int {
    let transpose = |it: &mut Pencils| {
        let checked = || {
            let axes @ [from, to] = [it.axis(source_axis)?, it.axis(target_axis)?];
            if from == to {
                return Err(invalid("a transpose needs two different axes"));
            }
            // SAFETY: the header's terms.
            let (source, target) = unsafe {
                (
                    it.local("source", from, source, source_layout)?,
                    it.local("target", to, target, target_layout)?,
                )
            };
            Ok(((axes, source, target), axes))
        };
        let (axes, source, target) = it.ranks.agree("pencils_transpose", checked())?;
        // SAFETY: `target` is not const.
        Ok(unsafe { it.plans.turn(axes, source, target) }?)
    };
    status(|| handles::with(pencils, transpose))
}

#[unsafe(no_mangle)]
pub extern "C" fn halocline_pencils_free(pencils: *mut Pencils) -> c_int {
    status(|| handles::free(pencils))
}
