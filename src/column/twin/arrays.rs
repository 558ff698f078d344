//! MPAS's arrays on the host, and how far a device's may differ from them.

use std::collections::BTreeMap;

use halocline::column::Array;
use halocline::{Precision, Result};

use super::entries::per_column;

/// MPAS's arrays on the host.
#[derive(Debug, Clone)]
pub struct Arrays {
    pub levels: usize,
    pub values: BTreeMap<Array, Vec<f64>>,
}

impl std::ops::Index<Array> for Arrays {
    type Output = [f64];

    fn index(&self, array: Array) -> &[f64] {
        &self.values[&array]
    }
}

impl Arrays {
    pub fn upload(
        &self,
        arrays: &[Array],
        mut to: impl FnMut(Array, &[f64]) -> Result<()>,
    ) -> Result<()> {
        arrays.iter().try_for_each(|&array| to(array, &self[array]))
    }

    /// Whether all the arrays that `download` gives are within tolerance of these.
    pub fn agrees(
        &self,
        precision: Precision,
        mut download: impl FnMut(Array, &mut [f64]) -> Result<()>,
    ) -> Result<bool> {
        for (&array, expected) in &self.values {
            let mut got = vec![0.0; expected.len()];
            download(array, &mut got)?;
            let error = self.error(array, &got);
            if error > self.tolerance(array, precision) {
                log::debug!("`{array}` is off by {error:e}");
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What MPAS's own single precision stays well within, on up to 127 levels. Rounding in the
    /// recurrences grows with their length.
    pub fn tolerance(&self, array: Array, precision: Precision) -> f64 {
        let length = (self.levels as f64 / 127.0).max(1.0);
        match (precision, array) {
            (Precision::Double | Precision::Emulated, _) => 1e-11,
            (_, Array::AlphaTri | Array::GammaTri) => 1e-5 * length,
            _ if Array::COEFFICIENTS.contains(&array) => 3e-6,
            _ => 3e-4 * length,
        }
    }

    /// The largest error: of a coefficient against its own size, and of the state against the largest
    /// value on its level. NaN, or anything but zero where that size is zero, is infinitely wrong.
    pub fn error(&self, array: Array, got: &[f64]) -> f64 {
        let (expected, per_column) = (&self[array], per_column(array, self.levels));
        let mut by_level = vec![0.0_f64; per_column];
        for (index, value) in expected.iter().enumerate() {
            by_level[index % per_column] = by_level[index % per_column].max(value.abs());
        }
        let is_coefficient = Array::COEFFICIENTS.contains(&array);
        let errors = got.iter().zip(expected).enumerate().map(|(index, (got, expected))| {
            let size = if is_coefficient { expected.abs() } else { by_level[index % per_column] };
            let error = if got == expected { 0.0 } else { (got - expected).abs() / size };
            if error.is_nan() { f64::INFINITY } else { error }
        });
        errors.fold(if got.len() == expected.len() { 0.0 } else { f64::INFINITY }, f64::max)
    }
}
