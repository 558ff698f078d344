//! A grid, and the box of it that each rank has.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use halocline::{Axis, Error, Field, Precision, Region, Tuner};
use halocline_common::shapes::{Mesh, WIDTHS};

use crate::arguments::{self, Growing, counts};
use crate::arrays::{Array, with_real};
use crate::decomposition::Decomposition;
use crate::devices::Devices;
use crate::handles;
use crate::ranks::{Ranks, rank_failed};
use crate::status::{Failure, Result, invalid, status};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct GridOptions {
    pub size: usize,
    /// The whole grid's cells along x, y and z, with 0 for an axis that it lacks.
    pub cells: [i64; 3],
    /// The cells' width along each axis. If all are 0, they are 1.
    pub spacing: [f64; 3],
    /// In its place, a width for each of the whole grid's cells along that axis, or NULL.
    pub widths: [*const f64; 3],
    /// The lengths of those arrays.
    pub width_counts: [i64; 3],
    /// One of HALOCLINE_PRECISION_*. Arrays may hold doubles or floats either way.
    pub precision: i64,
    /// Under MPI, this rank's first cell.
    pub own_first: [i64; 3],
    /// This rank's cells. The ranks' boxes must meet on planes that cross the whole grid, and may lie in any order.
    /// If all are 0, the boxes are chosen.
    pub own_cells: [i64; 3],
}
// SAFETY: it has only numbers and raw pointers, and starts with its size.
unsafe impl Growing for GridOptions {}

/// A box of cells in one, two or three dimensions.
#[derive(Clone)]
pub struct Grid {
    pub cells: halocline::Grid,
    pub ranks: Ranks,
    pub tuner: Tuner,
    /// Each of the caller's ranks' cells.
    pub boxes: Vec<Region>,
    /// Where each of them is among the library's, which are in the order of the subdomains.
    places: Vec<usize>,
}

/// # Safety
/// The header's terms.
unsafe fn described(options: *const GridOptions) -> Result<(Mesh, Precision, Option<Region>)> {
    // SAFETY: the header's terms.
    let options = unsafe { arguments::read("options", options) }?;
    let cells = arguments::extent(options.cells)?;
    let [dx, dy, dz] = [0, 1, 2].map(|axis| {
        let expected = cells.get(axis).copied().unwrap_or(0);
        // SAFETY: the header's terms.
        unsafe {
            arguments::doubles(
                WIDTHS[axis],
                options.widths[axis],
                options.width_counts[axis],
                expected,
            )
        }
    });
    let widths = [dx?, dy?, dz?];
    let width = |axis: usize| match options.spacing[axis] {
        _ if widths[axis].is_some() || options.spacing == [0.0; 3] => Ok(1.0),
        width if width.is_finite() && width > 0.0 => Ok(width),
        width => Err(invalid(format!("the spacing along {} is {width}", Axis::ALL[axis]))),
    };
    let spacing = (0..cells.len()).map(width).collect::<Result<_>>()?;
    let (first, own) =
        (counts("own_first", options.own_first)?, counts("own_cells", options.own_cells)?);
    let extent =
        [0, 1, 2].map(|axis| if axis < cells.len() { own[axis] } else { own[axis].max(1) });
    if own == [0; 3] && first != [0; 3] {
        return Err(invalid(
            "`own_first` is given without `own_cells`, and every rank needs cells",
        ));
    }
    let stated = (own != [0; 3]).then_some(Region { first: first.map(|at| at as isize), extent });
    Ok((Mesh { cells, spacing, widths }, arguments::precision(options.precision)?, stated))
}

impl Grid {
    fn new(
        devices: &Devices,
        described: Result<(Mesh, Precision, Option<Region>)>,
    ) -> Result<Self> {
        let Devices { gpus, ranks, tuner } = devices;
        let checked = described.map(|(mesh, precision, own)| {
            let bits = |widths: &Vec<f64>| {
                widths.iter().fold(0, |all: u64, it| all.rotate_left(1) ^ it.to_bits())
            };
            let widths = mesh.widths.each_ref().map(|widths| widths.as_ref().map(bits));
            let stated = if own.is_some() { "its box" } else { "no box" };
            let shared = (mesh.cells.clone(), mesh.spacing.clone(), widths, precision, stated);
            ((mesh, precision, own), shared)
        });
        let (mesh, precision, own) = ranks.agree("grid_create", checked)?;
        let ranks = ranks.for_new_handle();
        let extent = mesh.grid(gpus)?.extent();
        let stated =
            own.map(|own| Decomposition::of(&all_boxes(&ranks, own)?, extent)).transpose()?;
        let stated = stated.filter(|_| ranks.count() > 1);
        let places =
            stated.as_ref().map_or((0..ranks.count()).collect(), |it| it.subdomains.clone());
        let mut cells = mesh.grid(&ranks.span(gpus, places[ranks.rank()])?)?.precision(precision);
        for (axis, cuts) in
            Axis::ALL.into_iter().zip(stated.iter().flat_map(|it| &it.cuts)).take(cells.axes())
        {
            cells = cells.cut_at(axis, cuts)?;
        }
        let boxes = all_boxes(&ranks, cells.own_region())?;
        if Decomposition::of(&boxes, extent).is_err() {
            let count = ranks.count();
            let message =
                format!("no box for each of {count} ranks was found in {cells}; set `own_cells`");
            return Err(invalid(message));
        }
        Ok(Self { cells, ranks, tuner: tuner.clone(), boxes, places })
    }

    /// A copy for a handle that is made on it.
    pub fn for_new_handle(&self) -> Self {
        Self { ranks: self.ranks.for_new_handle(), ..self.clone() }
    }

    pub fn own(&self) -> Region {
        self.boxes[self.ranks.rank()]
    }

    /// The faces across `axis` that this rank's cells have. Two neighbours share a layer of them.
    pub fn own_faces(&self, axis: Axis) -> Region {
        let mut faces = self.own();
        faces.extent[axis as usize] += 1;
        faces
    }

    /// Runs the library's part of a call. A rank at fault is named as the caller numbers it.
    pub fn run<T>(&self, work: impl FnOnce() -> halocline::Result<T>) -> Result<T> {
        work().map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: Error) -> Failure {
        let Error::Rank { rank, message, .. } = &error else { return error.into() };
        rank_failed(self.places.iter().position(|place| place == rank).unwrap_or(*rank), message)
    }
}

fn all_boxes(ranks: &Ranks, Region { first, extent }: Region) -> Result<Vec<Region>> {
    let own = [first.map(|at| at as f64), extent.map(|cells| cells as f64)].concat();
    let region = |all: &Vec<f64>| Region {
        first: [0, 1, 2].map(|axis| all[axis] as isize),
        extent: [3, 4, 5].map(|axis| all[axis] as usize),
    };
    Ok(ranks.all_gather_doubles(&own)?.iter().map(region).collect())
}

/// An array of a rank's own cells or faces.
pub struct Local {
    pub array: Array,
    pub region: Region,
}

impl Local {
    pub fn new(array: Array, own: Region) -> Result<Self> {
        array.around(own).map(|region| Self { array, region })
    }

    pub fn write_to(&self, field: &mut Field) -> halocline::Result<()> {
        with_real!(self.array, |Real| field.write_own::<Real>(self.array.values(), self.region))
    }

    /// # Safety
    /// As [`Array::values_mut`].
    pub unsafe fn read_from(&mut self, field: &Field) -> halocline::Result<()> {
        // SAFETY: the caller's terms.
        with_real!(self.array, |Real| field
            .read_own::<Real>(unsafe { self.array.values_mut() }, self.region))
    }
}

/// Makes a grid on these devices. It allocates nothing on them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_grid_create(
    devices: *const Devices,
    options: *const GridOptions,
    grid: Option<&mut MaybeUninit<*mut Grid>>,
) -> c_int {
    // SAFETY: the header's terms.
    let make = |devices: &mut Devices| Grid::new(devices, unsafe { described(options) });
    status(|| handles::create(grid, || handles::with(devices, make)))
}

/// This rank's first cell and its cells, as three numbers each. No other rank takes part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_grid_box(
    grid: *const Grid,
    first: *mut i64,
    cells: *mut i64,
) -> c_int {
    // SAFETY: the header's terms.
    status(|| handles::with(grid, |grid| unsafe { arguments::write_box(grid.own(), first, cells) }))
}

#[unsafe(no_mangle)]
pub extern "C" fn halocline_grid_free(grid: *mut Grid) -> c_int {
    status(|| handles::free(grid))
}
