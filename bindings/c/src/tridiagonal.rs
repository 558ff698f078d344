//! Batches of tridiagonal systems.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use halocline::column::{self, Order, Values};

use crate::arguments::{self, Growing};
use crate::arrays::{Array, Layout, with_real};
use crate::devices::Devices;
use crate::handles;
use crate::status::{Result, status};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct TridiagonalOptions {
    pub size: usize,
    /// The rows of each system: 2 to 1,024.
    pub levels: i64,
    /// The number of systems.
    pub columns: i64,
    /// If 0, the level is an array's first and fastest axis. Otherwise it is the last. The others count the columns.
    pub levels_last: i64,
    /// One of HALOCLINE_PRECISION_*.
    pub precision: i64,
    /// If not 0, a system whose rows all sum to zero gets the answer of zero mean.
    pub zero_mean: i64,
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for TridiagonalOptions {}

/// Systems lower[k] x[k-1] + diagonal[k] x[k] + upper[k] x[k+1] = rhs[k]. Each MPI rank has its own.
pub struct Tridiagonal {
    systems: column::Tridiagonal,
    rhs: Values,
    solution: Values,
    order: Order,
    levels: usize,
    columns: usize,
}

impl Tridiagonal {
    fn new(devices: &Devices, options: TridiagonalOptions) -> Result<Self> {
        let order =
            if options.levels_last == 0 { Order::LevelFastest } else { Order::ColumnFastest };
        let columns = devices.columns(options.levels, options.columns, options.precision)?;
        let systems = column::Tridiagonal::new(&columns, order)?;
        let systems = if options.zero_mean == 0 { systems } else { systems.with_zero_mean() };
        let (levels, columns) = (options.levels as usize, options.columns as usize);
        Ok(Self {
            rhs: systems.zeros()?,
            solution: systems.zeros()?,
            systems,
            order,
            levels,
            columns,
        })
    }

    fn fitted(&self, array: Array) -> Result<Array> {
        let Self { levels, columns, .. } = *self;
        let (along, place) = match self.order {
            Order::LevelFastest => (array.extent[0], "first"),
            Order::ColumnFastest => {
                (array.extent.into_iter().rfind(|&length| length > 1).unwrap_or(1), "last")
            }
        };
        let fits = along == levels && array.extent.iter().product::<usize>() == levels * columns;
        array.check_dense(fits, &format!("{columns} columns, with the {levels} levels {place}"))?;
        Ok(array)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_tridiagonal_create(
    devices: *const Devices,
    options: *const TridiagonalOptions,
    tridiagonal: Option<&mut MaybeUninit<*mut Tridiagonal>>,
) -> c_int {
    // SAFETY: the header's terms.
    let make = |devices: &mut Devices| {
        Tridiagonal::new(devices, unsafe { arguments::read("options", options) }?)
    };
    status(|| handles::create(tridiagonal, || handles::with(devices, make)))
}

/// Takes a matrix and factors it, without pivoting. A column's first `lower` and last `upper` are not read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_tridiagonal_factor(
    tridiagonal: *mut Tridiagonal,
    lower: *const c_void,
    diagonal: *const c_void,
    upper: *const c_void,
    layout: *const Layout,
) -> c_int {
    let factor = |it: &mut Tridiagonal| {
        // SAFETY: the header's terms.
        let band = |name, start| it.fitted(unsafe { Array::real(name, start, layout) }?);
        let (a, b, c) = (band("lower", lower)?, band("diagonal", diagonal)?, band("upper", upper)?);
        with_real!(a, |Real| it.systems.set_matrix::<Real>(a.values(), b.values(), c.values()))?;
        Ok(it.systems.factor()?)
    };
    status(|| handles::with(tridiagonal, factor))
}

/// Solves with those factors. `x` may be `rhs`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_tridiagonal_solve(
    tridiagonal: *mut Tridiagonal,
    rhs: *const c_void,
    x: *mut c_void,
    layout: *const Layout,
) -> c_int {
    let solve = |it: &mut Tridiagonal| {
        // SAFETY: the header's terms.
        let array = |name, start| it.fitted(unsafe { Array::real(name, start, layout) }?);
        let (rhs, mut x) = (array("rhs", rhs)?, array("x", x)?);
        with_real!(rhs, |Real| it.rhs.write::<Real>(rhs.values()))?;
        it.systems.solve(&it.rhs, &mut it.solution)?;
        // SAFETY: `x` is not const, and `rhs` is no longer in use.
        Ok(with_real!(x, |Real| it.solution.download_into::<Real>(unsafe { x.values_mut() }))?)
    };
    status(|| handles::with(tridiagonal, solve))
}

#[unsafe(no_mangle)]
pub extern "C" fn halocline_tridiagonal_free(tridiagonal: *mut Tridiagonal) -> c_int {
    status(|| handles::free(tridiagonal))
}
