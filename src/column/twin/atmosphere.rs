//! Moist, hydrostatic columns on stretched levels over terrain, with an acoustic state and its forcing.

use std::collections::BTreeMap;

use halocline::Result;
use halocline::column::{Array, Columns, ConstantEpssm, Constants, Mesh};

use super::arrays::Arrays;
use super::entries::{entries_read, per_column};
use super::noise::noise_at;

const LID: f64 = 30e3;
const HIGHEST_GROUND: f64 = 3.5e3;
const DAMPED_FROM: f64 = 22e3;
/// The acoustic step is this many times what an explicit scheme could take in the thinnest layer.
const COURANT: f64 = 200.0;

/// Every input of both MPAS kernels. All are exact in f32, and entries that are never read hold NaN.
#[derive(Debug, Clone)]
pub struct Atmosphere {
    pub arrays: Arrays,
    pub cells: usize,
    pub dts: f64,
}

impl std::ops::Deref for Atmosphere {
    type Target = Arrays;

    fn deref(&self) -> &Arrays {
        &self.arrays
    }
}

/// One layer of one column.
struct Air {
    height: f64,
    zz: f64,
    exner: f64,
    theta: f64,
    density: f64,
}

impl Air {
    /// An isothermal column over its own terrain.
    fn at(cell: usize, zeta: f64) -> Self {
        let Constants { gravity, rgas, cp, .. } = Constants::default();
        let ground = HIGHEST_GROUND * noise_at(1, cell).powi(2);
        let (temperature, zz) = (260.0 + 20.0 * noise_at(2, cell), LID / (LID - ground));
        let height = ground + zeta / zz;
        let scale_heights = gravity * height / (rgas * temperature);
        let exner = (-scale_heights * rgas / cp).exp();
        let density = 1e5 * (-scale_heights).exp() / (rgas * temperature) / zz;
        Self { height, zz, exner, theta: temperature / exner, density }
    }

    /// `noise` is in [−1, 1).
    fn value(&self, array: Array, noise: f64) -> f64 {
        let Self { height, zz, exner, theta, density } = *self;
        let water = 0.015 / (1.0 + height / 2e3).powi(3);
        let damped = ((height - DAMPED_FROM) / (LID - DAMPED_FROM)).max(0.0);
        match array {
            Array::Zz => zz * (1.0 + 1e-3 * noise),
            Array::Dss => 0.2 * damped * damped,
            Array::P => exner * (1.0 + 1e-3 * noise),
            Array::Pb => exner,
            Array::T => theta * (1.0 + 2e-3 * noise),
            Array::Rb => density,
            Array::Rtb => density * theta,
            Array::Rt => 1e-2 * density * theta * noise,
            Array::Qtot => water * (1.0 + 0.5 * noise),
            Array::Cqw => 1.0 / (1.0 + water),
            Array::RhoZz => density * (1.0 + 1e-2 * noise),
            Array::W => 0.5 * noise,
            Array::Rw | Array::RwSave => 0.5 * density * noise,
            Array::RwP | Array::WwAvg => 0.05 * density * noise,
            Array::RhoPp => 1e-4 * density * noise,
            Array::RthetaPp => 1e-4 * density * theta * noise,
            Array::TendRho => 1e-6 * density * noise,
            Array::TendRt => 1e-6 * density * theta * noise,
            _ => 1e-3 * density * noise,
        }
    }
}

impl Atmosphere {
    pub const CONVENTION: ConstantEpssm = ConstantEpssm(0.1);

    pub fn new(levels: usize, cells: usize) -> Self {
        let rounded = |value: f64| f64::from(value as f32);
        let interface = |k: usize| {
            let share = k as f64 / levels as f64;
            LID * share * (0.1 + 0.9 * share)
        };
        let thickness = |k: usize| interface(k + 1) - interface(k);
        let across = |k: usize| thickness(k) + thickness(k - 1);
        let interior = |value: &dyn Fn(usize) -> f64| -> Vec<f64> {
            (0..levels).map(|k| if k > 0 { rounded(value(k)) } else { f64::NAN }).collect()
        };
        let mut values = BTreeMap::from([
            (Array::Rdzw, (0..levels).map(|k| rounded(1.0 / thickness(k))).collect()),
            (Array::Rdzu, interior(&|k| 2.0 / across(k))),
            (Array::Fzm, interior(&|k| thickness(k - 1) / across(k))),
            (Array::Fzp, interior(&|k| thickness(k) / across(k))),
        ]);

        let centre = |k: usize| interface(k) + thickness(k) / 2.0;
        let air: Vec<_> =
            (0..cells * levels).map(|i| Air::at(i / levels, centre(i % levels))).collect();
        for array in
            [&[Array::Zz, Array::Dss], Array::THERMODYNAMICS, Array::FORCING, Array::STATE].concat()
        {
            let (read, per_column) =
                (entries_read(array, levels, false), per_column(array, levels));
            let unread = if Array::STATE.contains(&array) { 0.0 } else { f64::NAN };
            let mut all = vec![unread; cells * per_column];
            for (cell, column) in all.chunks_exact_mut(per_column).enumerate() {
                for k in read.clone() {
                    let index = cell * levels + k;
                    column[k] = rounded(air[index].value(array, noise_at(3 + array as u64, index)));
                }
            }
            values.insert(array, all);
        }
        let dts = rounded((COURANT * thickness(0) / 330.0).min(60.0));
        Self { arrays: Arrays { levels, values }, cells, dts }
    }

    /// Makes every `period`th column a regional boundary cell.
    pub fn mask_every(&mut self, period: usize) {
        let mask = (0..self.cells).map(|cell| f64::from(u8::from(cell % period == 0))).collect();
        self.arrays.values.insert(Array::SpecZoneMaskCell, mask);
        let per_column = self.levels + 1;
        let tendency = self.arrays.values.get_mut(&Array::TendRw).expect("it is always there");
        tendency
            .chunks_exact_mut(per_column)
            .step_by(period)
            .for_each(|column| column[0] = column[1]);
    }

    pub fn mesh(&self, columns: &Columns) -> Result<Mesh> {
        let mut arrays = Array::MESH.to_vec();
        arrays.retain(|array| self.values.contains_key(array));
        let mut mesh = Mesh::new(columns);
        self.upload(&arrays, |array, values| mesh.write(array, values))?;
        Ok(mesh)
    }
}
