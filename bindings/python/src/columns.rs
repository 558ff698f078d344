//! Tridiagonal systems, and MPAS's kernels.

use halocline::column::{ByHeight, Columns, Order, Tridiagonal};
use halocline_common::mpas::{self, OffCentring, array_named};
use pyo3::prelude::*;

use crate::arrays::{Input, Output, Reals, with_reals};
use crate::call::{Owned, on_device};
use crate::devices::{Gpus, Tuner};
use crate::failure::{Result, invalid};
use crate::names;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Batch<'py> {
    gpus: PyRef<'py, Gpus>,
    tuner: PyRef<'py, Tuner>,
    precision: String,
    levels: usize,
    cells: usize,
}

impl Batch<'_> {
    /// Transfers take far longer than these kernels, so tuning them would not pay.
    fn columns(&self) -> Result<Owned<Columns>> {
        let columns = Columns::new(&self.gpus.0, self.levels, self.cells)?;
        let columns = columns.precision(names::precision(&self.precision)?);
        Ok(columns.tuner(self.tuner.0.clone()).expected_calls(1).into())
    }
}

#[pyfunction]
pub fn solve_tridiagonal(
    py: Python<'_>,
    batch: Batch<'_>,
    is_level_fastest: bool,
    zero_mean: bool,
    arrays: [Input<'_>; 4],
    mut out: Output<'_>,
) -> Result<()> {
    let order = if is_level_fastest { Order::LevelFastest } else { Order::ColumnFastest };
    let [lower, diagonal, upper, rhs] = arrays.each_ref().map(Input::slice);
    let (columns, bands, rhs, out) =
        (batch.columns()?, [lower?, diagonal?, upper?], rhs?, out.slice()?);
    on_device(py, || {
        let systems = Tridiagonal::new(&columns, order)?;
        let mut systems = if zero_mean { systems.with_zero_mean() } else { systems };
        match bands {
            [Reals::Double(a), Reals::Double(b), Reals::Double(c)] => {
                systems.set_matrix(a, b, c)?
            }
            [Reals::Single(a), Reals::Single(b), Reals::Single(c)] => {
                systems.set_matrix(a, b, c)?
            }
            _ => return Err(invalid("the three diagonals differ in type")),
        }
        let (rhs, mut solution) = (with_reals!(rhs, |rhs| systems.upload(rhs))?, systems.zeros()?);
        systems.factor_and_solve(&rhs, &mut solution)?;
        Ok(with_reals!(out, |out| solution.download_into(out))?)
    })
}

#[pyfunction]
pub fn mpas_shape(name: &str, levels: usize, cells: usize) -> Result<Vec<usize>> {
    Ok(array_named(name)?.shape(levels, cells))
}

/// `etp`, `etm`, `ewp` and `ewm`, from the limits of ε and their heights.
#[pyfunction]
pub fn mpas_weights(rdzw: Vec<f64>, epssm: [f64; 2], heights: [f64; 2]) -> [Vec<f64>; 4] {
    ByHeight::ramp(&rdzw, epssm, heights).weights().map(<[f64]>::to_vec)
}

#[derive(FromPyObject)]
pub enum Centring {
    Constant(f64),
    Weights([Vec<f64>; 4]),
}

#[pyclass]
pub struct Mpas(Owned<mpas::Mpas>);

#[pymethods]
impl Mpas {
    #[new]
    fn new(
        py: Python<'_>,
        batch: Batch<'_>,
        solved: (usize, usize),
        centring: Centring,
        constants: [Option<f64>; 3],
    ) -> Result<Self> {
        let (columns, [gravity, rgas, cp]) = (batch.columns()?, constants);
        let centring = match centring {
            Centring::Constant(epssm) => OffCentring::Constant(epssm),
            Centring::Weights([etp, etm, ewp, ewm]) => {
                OffCentring::ByHeight(ByHeight::new(&etp, &etm, &ewp, &ewm))
            }
        };
        on_device(py, || {
            let columns = columns.clone().solve_range(solved.0..solved.1)?;
            Ok(Self(
                mpas::Mpas::new(&columns, centring, mpas::constants(gravity, rgas, cp))?.into(),
            ))
        })
    }

    fn write(&mut self, py: Python<'_>, name: &str, values: Input<'_>) -> Result<()> {
        let (array, values) = (array_named(name)?, values.slice()?);
        on_device(py, || Ok(with_reals!(values, |values| self.0.write(array, values))?))
    }

    fn read(&self, py: Python<'_>, name: &str, mut out: Output<'_>) -> Result<()> {
        let (array, out) = (array_named(name)?, out.slice()?);
        on_device(py, || Ok(with_reals!(out, |out| self.0.read(array, out))?))
    }

    fn compute_coefficients(&mut self, py: Python<'_>, dts: f64) -> Result<()> {
        on_device(py, || Ok(self.0.compute_coefficients(dts)?))
    }

    fn step(&mut self, py: Python<'_>, dts: f64, small_step: u32) -> Result<()> {
        on_device(py, || Ok(self.0.step(dts, small_step)?))
    }
}
