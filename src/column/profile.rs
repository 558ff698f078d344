//! The numbers that all columns share, formed in f64. They carry the whole difference between the two
//! conventions, so the kernels have none. Rows are in the order that shaders/column/ names them.

use super::Columns;
use super::mpas::{Array, Centring, Constants, Mesh};
use crate::gpu::Shared;
use crate::{Error, Result};

/// The most rows that a kernel has.
const ROWS: usize = 15;

/// A table of rows on the device. It is written only when it changes.
#[derive(Debug)]
pub(super) struct Profile {
    pub buffer: Shared,
    columns: Columns,
    written: Vec<f64>,
}

impl Profile {
    pub fn new(columns: &Columns) -> Result<Self> {
        let buffer =
            columns.gpus.shared((ROWS * columns.levels * columns.precision.bytes()) as u64)?;
        Ok(Self { buffer, columns: columns.clone(), written: Vec::new() })
    }

    pub fn set(&mut self, table: Vec<f64>) -> Result<()> {
        if table != self.written {
            self.buffer.write(&self.columns.precision.encoded(&table))?;
            self.written = table;
        }
        Ok(())
    }
}

struct Table {
    levels: usize,
    values: Vec<f64>,
}

impl Table {
    /// With the rows that both kernels start with.
    fn new(mesh: &Mesh, cofrz: &[f64], dts: f64) -> Result<Self> {
        if !dts.is_finite() || dts <= 0.0 {
            return Err(Error::Invalid(format!("`dts` is {dts}; it must be finite and positive")));
        }
        let [fzm, fzp, rdzw] =
            [Array::Fzm, Array::Fzp, Array::Rdzw].map(|array| mesh.store.profile(array));
        let (fzm, fzp, rdzw) = (fzm?, fzp?, rdzw?);
        let mut table = Self { levels: cofrz.len(), values: Vec::new() };
        table.interior(|k| fzm[k]).interior(|k| fzp[k]).layers(|k| rdzw[k]).layers(|k| cofrz[k]);
        Ok(table)
    }

    fn layers(&mut self, value: impl Fn(usize) -> f64) -> &mut Self {
        self.values.extend((0..self.levels).map(value));
        self
    }

    /// Zero at the ground.
    fn interior(&mut self, value: impl Fn(usize) -> f64) -> &mut Self {
        self.layers(|k| if k > 0 { value(k) } else { 0.0 })
    }

    fn constant(&mut self, value: f64) -> &mut Self {
        self.layers(|_| value)
    }
}

impl Centring<'_> {
    /// The time that the `cof*` arrays include, and the factor that a and c still lack.
    fn tau_and_scale(self, dts: f64) -> (f64, f64) {
        match self {
            Self::Constant(epssm) => (dts * (1.0 + epssm) / 2.0, 1.0),
            Self::ByHeight(_) => (1.0, dts * dts),
        }
    }
}

/// `cofrz`, and the table of shaders/column/coefficients.wgsl.
pub(super) fn for_coefficients(
    mesh: &Mesh,
    centring: Centring<'_>,
    Constants { gravity, rgas, cp }: Constants,
    dts: f64,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (tau, scale) = centring.tau_and_scale(dts);
    let kappa = rgas / (cp - rgas);
    let rdzu = mesh.store.profile(Array::Rdzu)?;
    let cofrz: Vec<_> = mesh.store.profile(Array::Rdzw)?.iter().map(|d| tau * d).collect();
    let levels = cofrz.len();
    let ones = vec![1.0; levels];
    let (etp, ewp, above_top) = match centring {
        Centring::Constant(_) => (&ones, &ones, 1.0),
        Centring::ByHeight(weights) => (&weights.etp, &weights.ewp, 0.0),
    };
    let mut table = Table::new(mesh, &cofrz, dts)?;
    table
        .interior(|k| tau * kappa * cp * rdzu[k])
        .interior(|k| etp[k - 1] * ewp[k - 1])
        .interior(|k| scale * etp[k] * if k + 1 < levels { ewp[k + 1] } else { above_top })
        .interior(|k| scale * ewp[k] * etp[k])
        .interior(|k| scale * ewp[k] * etp[k - 1])
        .interior(|k| scale * ewp[k] * (etp[k] * cofrz[k] - etp[k - 1] * cofrz[k - 1]))
        .constant(tau * kappa * gravity / 2.0)
        .constant(tau * gravity / 2.0)
        .constant(tau)
        .constant(scale)
        .constant(f64::INFINITY);
    Ok((cofrz, table.values))
}

/// The table of shaders/column/acoustic.wgsl.
pub(super) fn for_step(
    mesh: &Mesh,
    centring: Centring<'_>,
    cofrz: &[f64],
    dts: f64,
) -> Result<Vec<f64>> {
    let mut table = Table::new(mesh, cofrz, dts)?;
    match centring {
        Centring::Constant(epssm) => {
            let ratio = (1.0 - epssm) / (1.0 + epssm);
            table.constant(ratio).constant(1.0).constant(1.0).constant(ratio);
            table.constant((1.0 - epssm) / 2.0).constant((1.0 + epssm) / 2.0);
        }
        Centring::ByHeight(w) => {
            table.interior(|k| dts * w.ewm[k]).interior(|k| dts * w.ewp[k]);
            table.layers(|k| dts * w.etp[k]).layers(|k| dts * w.etm[k]);
            table.interior(|k| w.ewm[k]).layers(|k| w.ewp[k]);
        }
    }
    table.constant(dts).constant(centring.tau_and_scale(dts).1);
    Ok(table.values)
}
