//! Arrays on the device.

use halocline::Precision;
use pyo3::prelude::*;

use crate::arrays::{Input, Output, with_reals};
use crate::call::{Owned, on_device};
use crate::failure::Result;

/// Whether a copy would round doubles to single precision.
pub fn is_narrowing(source: &halocline::Field, destination: &halocline::Field) -> bool {
    source.precision() != Precision::Single && destination.precision() == Precision::Single
}

/// Copies on the device, but refuses what an upload would: values that are lost to underflow.
pub fn copy_checked(
    source: &halocline::Field,
    destination: &mut halocline::Field,
) -> halocline::Result<()> {
    // Beside a value above this, an upload tolerates any underflow.
    const SAFE: f64 = 1e-30;
    if is_narrowing(source, destination) && (f64::MIN_POSITIVE..SAFE).contains(&source.norm_max()?)
    {
        return destination.write(&source.download()?);
    }
    halocline::copy(source, destination)
}

#[pyclass]
pub struct Field(pub Owned<halocline::Field>);

#[pymethods]
impl Field {
    fn fill(&mut self, py: Python<'_>, value: f64) -> Result<()> {
        on_device(py, || Ok(self.0.fill(value)?))
    }

    fn write(&mut self, py: Python<'_>, values: Input<'_>) -> Result<()> {
        let values = values.slice()?;
        on_device(py, || Ok(with_reals!(values, |values| self.0.write_from(values))?))
    }

    fn copy_from(&mut self, py: Python<'_>, source: &Self) -> Result<()> {
        on_device(py, || Ok(copy_checked(&source.0, &mut self.0)?))
    }

    fn read(&self, py: Python<'_>, mut out: Output<'_>) -> Result<()> {
        let out = out.slice()?;
        on_device(py, || Ok(with_reals!(out, |out| self.0.download_into(out))?))
    }

    fn integral(&self, py: Python<'_>) -> Result<f64> {
        on_device(py, || Ok(self.0.integral()?))
    }

    fn extrema(&self, py: Python<'_>) -> Result<(f64, f64)> {
        on_device(py, || Ok((self.0.min()?, self.0.max()?)))
    }
}
