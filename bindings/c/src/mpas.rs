//! MPAS's vertically implicit coefficients and acoustic step.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use halocline::column::{self, ByHeight};
use halocline_common::mpas::{self, OffCentring, array_named};

use crate::arguments::{self, Growing, count};
use crate::arrays::{Array, Layout, with_real};
use crate::devices::Devices;
use crate::handles;
use crate::status::{Result, invalid, status};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct MpasOptions {
    pub size: usize,
    /// nVertLevels: 2 to 1,024.
    pub levels: i64,
    /// Every column of the arrays, halo and dummy columns too.
    pub columns: i64,
    /// The columns at the start of the arrays that are neither read nor written: cellSolveStart - 1.
    pub skipped_before: i64,
    /// The columns left out at the end: `columns` - cellSolveEnd.
    pub skipped_after: i64,
    /// One of HALOCLINE_PRECISION_*.
    pub precision: i64,
    /// The off-centring at all heights. It must be set: MPAS's is 0.1, and DBL_MIN stands for none.
    pub epssm: f64,
    /// In its place, release 8.4's weights by height, or NULL: etp and etm for each level, and ewp and ewm with one more.
    pub weights: [*const f64; 4],
    /// The lengths of those arrays.
    pub weight_counts: [i64; 4],
    /// The physical constants. 0 stands for MPAS's own.
    pub gravity: f64,
    pub rgas: f64,
    pub cp: f64,
}
// SAFETY: it has only numbers and raw pointers, and starts with its size.
unsafe impl Growing for MpasOptions {}

/// MPAS's arrays on the device, where they stay between calls. Each MPI rank has its own.
pub struct Mpas {
    kernels: mpas::Mpas,
    levels: usize,
    columns: usize,
}

impl Mpas {
    /// # Safety
    /// The header's terms.
    unsafe fn new(devices: &Devices, options: *const MpasOptions) -> Result<Self> {
        // SAFETY: the header's terms.
        let it = unsafe { arguments::read("options", options) }?;
        let all = devices.columns(it.levels, it.columns, it.precision)?;
        let (levels, columns) = (it.levels as usize, it.columns as usize);
        let end = columns.checked_sub(count("skipped_after", it.skipped_after)?);
        let end = end.ok_or_else(|| invalid("`skipped_after` is more than `columns`"))?;
        let solved = all.solve_range(count("skipped_before", it.skipped_before)?..end)?;
        let [etp, etm, ewp, ewm] = [0, 1, 2, 3].map(|at| {
            let name = ["etp", "etm", "ewp", "ewm"][at];
            // SAFETY: the header's terms.
            unsafe {
                arguments::doubles(name, it.weights[at], it.weight_counts[at], levels + at / 2)
            }
        });
        let centring = match [etp?, etm?, ewp?, ewm?] {
            [None, None, None, None] if it.epssm == 0.0 => {
                return Err(invalid(
                    "`epssm` is not set; MPAS's is 0.1, and DBL_MIN stands for none",
                ));
            }
            [None, None, None, None] => OffCentring::Constant(it.epssm),
            [Some(etp), Some(etm), Some(ewp), Some(ewm)] => {
                OffCentring::ByHeight(ByHeight::new(&etp, &etm, &ewp, &ewm))
            }
            _ => return Err(invalid("give all of `etp`, `etm`, `ewp` and `ewm`, or none")),
        };
        let [gravity, rgas, cp] = [it.gravity, it.rgas, it.cp].map(|it| (it != 0.0).then_some(it));
        let kernels = mpas::Mpas::new(&solved, centring, mpas::constants(gravity, rgas, cp))?;
        Ok(Self { kernels, levels, columns })
    }

    /// # Safety
    /// The header's terms.
    unsafe fn array(
        &self,
        name: *const c_char,
        values: *const c_void,
        layout: *const Layout,
    ) -> Result<(column::Array, Array)> {
        // SAFETY: the header's terms.
        let (name, array) =
            unsafe { (arguments::text("name", name)?, Array::real("values", values, layout)?) };
        let named = array_named(&name)?;
        let extent = Vec::from_iter(named.shape(self.levels, self.columns).into_iter().rev());
        let fits = array.extent.iter().eq(extent.iter().chain(&[1, 1]).take(3));
        array.check_dense(fits, &format!("{extent:?} for `{name}`")).map(|()| (named, array))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_mpas_create(
    devices: *const Devices,
    options: *const MpasOptions,
    mpas: Option<&mut MaybeUninit<*mut Mpas>>,
) -> c_int {
    // SAFETY: the header's terms.
    let make = |devices: &mut Devices| unsafe { Mpas::new(devices, options) };
    status(|| handles::create(mpas, || handles::with(devices, make)))
}

/// Uploads the array that has this name in MPAS's routines, as it lies there: with the level fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_mpas_write(
    mpas: *mut Mpas,
    name: *const c_char,
    values: *const c_void,
    layout: *const Layout,
) -> c_int {
    let write = |mpas: &mut Mpas| {
        // SAFETY: the header's terms.
        let (named, array) = unsafe { mpas.array(name, values, layout) }?;
        Ok(with_real!(array, |Real| mpas.kernels.write::<Real>(named, array.values()))?)
    };
    status(|| handles::with(mpas, write))
}

/// Waits for the kernels, and writes the entries of that array that MPAS would write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_mpas_read(
    mpas: *const Mpas,
    name: *const c_char,
    values: *mut c_void,
    layout: *const Layout,
) -> c_int {
    let read = |mpas: &mut Mpas| {
        // SAFETY: the header's terms.
        let (named, mut array) = unsafe { mpas.array(name, values, layout) }?;
        // SAFETY: it is not const, and it is the only one.
        Ok(with_real!(array, |Real| mpas
            .kernels
            .read::<Real>(named, unsafe { array.values_mut() }))?)
    };
    status(|| handles::with(mpas, read))
}

/// Queues atm_compute_vert_imp_coefs, for acoustic steps of `dts` seconds.
#[unsafe(no_mangle)]
pub extern "C" fn halocline_mpas_coefficients(mpas: *mut Mpas, dts: f64) -> c_int {
    status(|| handles::with(mpas, |mpas| Ok(mpas.kernels.compute_coefficients(dts)?)))
}

/// Queues the column part of atm_advance_acoustic_step. If `small_step` is 1, the state starts from zero.
#[unsafe(no_mangle)]
pub extern "C" fn halocline_mpas_step(mpas: *mut Mpas, dts: f64, small_step: i64) -> c_int {
    let step =
        |mpas: &mut Mpas| Ok(mpas.kernels.step(dts, count("small_step", small_step)? as u32)?);
    status(|| handles::with(mpas, step))
}

#[unsafe(no_mangle)]
pub extern "C" fn halocline_mpas_free(mpas: *mut Mpas) -> c_int {
    status(|| handles::free(mpas))
}
