//! The filling of an array's ghost layers.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;

use halocline::{Axis, Boundary, Corners, HaloArray, HaloExchange, Region, Sides};

use crate::arguments::{self, Growing, counts, one_of};
use crate::arrays::{Array, Element, Layout, Typed};
use crate::grid::{Grid, Local};
use crate::handles;
use crate::status::{Result, invalid, status};

/// The ghosts beyond a side of the whole grid: they keep what they hold.
pub const HALOCLINE_GHOSTS_UNTOUCHED: i64 = 0;
/// The cells at the other end. Both ends of the axis must be periodic.
pub const HALOCLINE_GHOSTS_PERIODIC: i64 = 91;
/// The mirror image.
pub const HALOCLINE_GHOSTS_REFLECTIVE: i64 = 92;
/// The mirror image with its sign changed.
pub const HALOCLINE_GHOSTS_NEGATED: i64 = 93;
/// The nearest cell's value.
pub const HALOCLINE_GHOSTS_NEAREST: i64 = 94;
/// The side's value.
pub const HALOCLINE_GHOSTS_VALUE: i64 = 95;
/// Twice that, less the mirror image, which puts the value on the side itself.
pub const HALOCLINE_GHOSTS_FACE_VALUE: i64 = 96;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct HaloOptions {
    pub size: usize,
    /// HALOCLINE_DOUBLE or HALOCLINE_FLOAT.
    pub element: i64,
    /// The layers to fill along each axis.
    pub depth: [i64; 3],
    /// One of HALOCLINE_GHOSTS_* for each of x-low, x-high, y-low, y-high, z-low and z-high.
    pub sides: [i64; 6],
    /// The values of those that need one.
    pub values: [f64; 6],
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for HaloOptions {}

/// The plan of a halo exchange, for any number of arrays in turn.
pub struct Halo {
    grid: Grid,
    element: Element,
    depth: [usize; 3],
    /// Along each axis, the indices that do not lie beyond an untouched side.
    filled: [Range<isize>; 3],
    plan: Box<dyn Fill + Send>,
}

trait Fill {
    /// # Safety
    /// As [`Array::values_mut`].
    unsafe fn fill(
        &mut self,
        local: &mut Local,
        filled: &[Range<isize>; 3],
    ) -> halocline::Result<()>;
}

struct Plan<T> {
    array: HaloArray<T>,
    exchange: HaloExchange,
}

fn boundaries<T: Copy>(options: &HaloOptions, convert: fn(f64) -> T) -> Result<Sides<Boundary<T>>> {
    let boundary = |side: usize| {
        let value = convert(options.values[side]);
        let named = [
            (HALOCLINE_GHOSTS_UNTOUCHED, Boundary::Untouched),
            (HALOCLINE_GHOSTS_PERIODIC, Boundary::Periodic),
            (HALOCLINE_GHOSTS_REFLECTIVE, Boundary::Reflective),
            (HALOCLINE_GHOSTS_NEGATED, Boundary::NegatedReflective),
            (HALOCLINE_GHOSTS_NEAREST, Boundary::Neumann),
            (HALOCLINE_GHOSTS_VALUE, Boundary::Dirichlet(value)),
            (HALOCLINE_GHOSTS_FACE_VALUE, Boundary::FaceValue(value)),
        ];
        one_of("sides", "HALOCLINE_GHOSTS_*", options.sides[side], &named)
    };
    Axis::ALL.into_iter().try_fold(Sides::all(Boundary::Untouched), |sides, axis| {
        Ok(sides
            .low(axis, boundary(2 * axis as usize)?)
            .high(axis, boundary(2 * axis as usize + 1)?))
    })
}

fn plan<T: Typed>(
    grid: &Grid,
    depth: &[usize],
    sides: Sides<Boundary<T>>,
) -> Result<Box<dyn Fill + Send>> {
    grid.run(|| {
        let array = HaloArray::new(&grid.cells, depth)?;
        let exchange = HaloExchange::new(&[(&array, sides)], Corners::Filled)?;
        Ok(Box::new(Plan { array, exchange }) as _)
    })
}

impl<T: Typed> Fill for Plan<T> {
    unsafe fn fill(
        &mut self,
        local: &mut Local,
        filled: &[Range<isize>; 3],
    ) -> halocline::Result<()> {
        self.array.write_own(local.array.values(), local.region)?;
        self.exchange.run()?;
        let depth = self.array.halo_depth();
        for part in self.array.buffers().iter().map(|buffer| buffer.subdomain) {
            let padded = Region {
                first: [0, 1, 2].map(|axis| part.offset[axis] as isize - depth[axis] as isize),
                extent: [0, 1, 2].map(|axis| part.extent[axis] + 2 * depth[axis]),
            };
            let source = self.array.padded(part.index)?;
            // SAFETY: the caller's terms.
            copy_within(&source, padded, unsafe { local.array.values_mut() }, local.region, filled);
        }
        Ok(())
    }
}

/// Copies the cells of `source` that are within `ranges`. `target` covers them all.
fn copy_within<T: Copy>(
    source: &[T],
    from: Region,
    target: &mut [T],
    to: Region,
    ranges: &[Range<isize>; 3],
) {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| {
        let end = from.first[axis] + from.extent[axis] as isize;
        ranges[axis].start.max(from.first[axis])..ranges[axis].end.min(end)
    });
    let row = |it: Region, y: isize, z: isize| {
        let [x, y, z] =
            [xs.start - it.first[0], y - it.first[1], z - it.first[2]].map(|at| at as usize);
        let start = x + it.extent[0] * (y + it.extent[1] * z);
        start..start + xs.len()
    };
    for (y, z) in zs.flat_map(|z| ys.clone().map(move |y| (y, z))) {
        target[row(to, y, z)].copy_from_slice(&source[row(from, y, z)]);
    }
}

impl Halo {
    fn new(grid: &Grid, options: Result<HaloOptions>) -> Result<Self> {
        let checked = options.and_then(|options| {
            let (element, depth) = (Element::of(options.element)?, counts("depth", options.depth)?);
            let shared = (element, depth, boundaries(&options, f64::from)?);
            Ok(((options, element, depth), shared))
        });
        let (options, element, mut depth) = grid.ranks.agree("halo_create", checked)?;
        let (grid, axes) = (grid.for_new_handle(), grid.cells.axes());
        depth[axes..].fill(0);
        let plan = match element {
            Element::Double => plan(&grid, &depth[..axes], boundaries(&options, f64::from)?)?,
            Element::Float => plan(&grid, &depth[..axes], boundaries(&options, |it| it as f32)?)?,
            _ => return Err(invalid("a halo's elements are HALOCLINE_DOUBLE or HALOCLINE_FLOAT")),
        };
        let filled = [0, 1, 2].map(|axis| {
            let beyond = |end: usize| match options.sides[2 * axis + end] {
                HALOCLINE_GHOSTS_UNTOUCHED => 0,
                _ => depth[axis] as isize,
            };
            -beyond(0)..grid.cells.extent()[axis] as isize + beyond(1)
        });
        Ok(Self { grid, element, depth, filled, plan })
    }

    fn fitted(&self, array: Array) -> Result<Local> {
        array.check_element(self.element)?;
        if array.ghosts.iter().any(|ghosts| (0..3).any(|axis| ghosts[axis] < self.depth[axis])) {
            let (ghosts, depth) = (array.ghosts, self.depth);
            return Err(invalid(format!(
                "`values` has ghost layers of {ghosts:?}; the halo needs {depth:?}"
            )));
        }
        Local::new(array, self.grid.own())
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_halo_create(
    grid: *const Grid,
    options: *const HaloOptions,
    halo: Option<&mut MaybeUninit<*mut Halo>>,
) -> c_int {
    // SAFETY: the header's terms.
    let make = |grid: &mut Grid| Halo::new(grid, unsafe { arguments::read("options", options) });
    status(|| handles::create(halo, || handles::with(grid, make)))
}

/// Fills the ghost layers round this rank's cells, from its neighbours and the sides. Corners are as if the whole array
/// were padded along x, then y, then z. Those beyond an untouched side keep what they hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_halo_exchange(
    halo: *mut Halo,
    values: *mut c_void,
    layout: *const Layout,
) -> c_int {
    let exchange = |halo: &mut Halo| {
        // SAFETY: the header's terms.
        let checked =
            unsafe { Array::new("values", values, layout) }.and_then(|it| halo.fitted(it));
        let mut local = halo.grid.ranks.agree("halo_exchange", checked.map(|local| (local, ())))?;
        // SAFETY: the array is not const, and it is the only one.
        halo.grid.run(|| unsafe { halo.plan.fill(&mut local, &halo.filled) })
    };
    status(|| handles::with(halo, exchange))
}

#[unsafe(no_mangle)]
pub extern "C" fn halocline_halo_free(halo: *mut Halo) -> c_int {
    status(|| handles::free(halo))
}
