//! The column kernels' benchmarks, on made-up physical columns. `benches/columns.rs` includes this file.

use std::collections::BTreeMap;

use halocline::column::{
    Acoustic, Array, Coefficients, Columns, ConstantEpssm, Constants, Mesh, Order, Tridiagonal,
    Values,
};
use halocline::{Precision, Real, Result};

use crate::column_twin::{Atmosphere, TridiagonalSample};

/// A kernel with its inputs on the device.
pub trait Workload {
    /// Queues one call.
    fn call(&mut self) -> Result<()>;

    fn variant(&self) -> Option<String>;

    /// Has `repeat` make trips, each of which moves the inputs up, makes one call and moves its outputs down. The host's
    /// arrays have the device's number type, as a model's would. Returns whether the outputs are the CPU's.
    fn round_trip(&mut self, repeat: Repeat<'_>) -> Result<bool>;
}

/// Runs its argument at least once.
pub type Repeat<'a> = &'a mut dyn FnMut(&mut dyn FnMut() -> Result<()>) -> Result<()>;

fn converted<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::from_f64(value)).collect()
}

/// MPAS's coefficients or, with `acoustic`, its step.
pub struct Mpas {
    precision: Precision,
    sample: Atmosphere,
    mesh: Mesh,
    coefficients: Coefficients<ConstantEpssm>,
    acoustic: Option<Acoustic<ConstantEpssm>>,
}

impl Mpas {
    pub fn new(
        columns: &Columns,
        [levels, cells]: [usize; 2],
        precision: Precision,
        steps: bool,
    ) -> Result<Self> {
        columns.check_room(if steps { 34 } else { 17 })?;
        let sample = Atmosphere::new(levels, cells);
        let (mesh, mut coefficients) =
            (sample.mesh(columns)?, Coefficients::new(columns, Atmosphere::CONVENTION)?);
        sample.upload(Array::THERMODYNAMICS, |array, values| coefficients.write(array, values))?;
        coefficients.compute(&mesh, sample.dts)?;
        let mut acoustic = steps.then(|| Acoustic::new(columns)).transpose()?;
        if let Some(acoustic) = &mut acoustic {
            sample.upload(&[Array::FORCING, Array::STATE].concat(), |array, values| {
                acoustic.write(array, values)
            })?;
        }
        Ok(Self { precision, sample, mesh, coefficients, acoustic })
    }

    fn round_trip_of<T: Real>(&mut self, repeat: Repeat<'_>) -> Result<bool> {
        let mut expected =
            self.sample.expected_coefficients(&Atmosphere::CONVENTION, Constants::default());
        let mut inputs = Array::THERMODYNAMICS.to_vec();
        if self.acoustic.is_some() {
            expected = self.sample.expected_state(&Atmosphere::CONVENTION, &expected, 2);
            inputs = [Array::FORCING, Array::STATE].concat();
        }
        let inputs: Vec<_> =
            inputs.into_iter().map(|array| (array, converted::<T>(&self.sample[array]))).collect();
        let zeros = |(&array, values): (_, &Vec<_>)| (array, vec![T::from_f64(0.0); values.len()]);
        let mut outputs: BTreeMap<_, _> = expected.values.iter().map(zeros).collect();
        repeat(&mut || {
            inputs.iter().try_for_each(|(array, values)| match &mut self.acoustic {
                Some(acoustic) => acoustic.write(*array, values),
                None => self.coefficients.write(*array, values),
            })?;
            self.call()?;
            outputs.iter_mut().try_for_each(|(&array, values)| match &self.acoustic {
                Some(acoustic) => acoustic.download_into(array, values),
                None => self.coefficients.download_into(array, values),
            })
        })?;
        expected.agrees(self.precision, |array, values| {
            values.iter_mut().zip(&outputs[&array]).for_each(|(value, got)| *value = got.to_f64());
            Ok(())
        })
    }
}

impl Workload for Mpas {
    fn call(&mut self) -> Result<()> {
        match &mut self.acoustic {
            Some(acoustic) => acoustic.step(&self.mesh, &self.coefficients, self.sample.dts, 2),
            None => self.coefficients.compute(&self.mesh, self.sample.dts),
        }
    }

    fn variant(&self) -> Option<String> {
        self.acoustic.as_ref().map_or_else(|| self.coefficients.variant(), Acoustic::variant)
    }

    fn round_trip(&mut self, repeat: Repeat<'_>) -> Result<bool> {
        match self.precision {
            Precision::Single => self.round_trip_of::<f32>(repeat),
            _ => self.round_trip_of::<f64>(repeat),
        }
    }
}

/// Factoring and solving at once, on level-fastest systems, as cuSPARSE's `gtsv2StridedBatch` does.
pub struct Systems {
    precision: Precision,
    sample: TridiagonalSample,
    systems: Tridiagonal,
    rhs: Values,
    solution: Values,
}

impl Systems {
    pub fn new(
        columns: &Columns,
        [levels, cells]: [usize; 2],
        precision: Precision,
    ) -> Result<Self> {
        columns.check_room(7)?;
        let mut systems = Tridiagonal::new(columns, Order::LevelFastest)?;
        let sample = TridiagonalSample::new(levels, cells, Order::LevelFastest);
        systems.set_matrix(&sample.lower, &sample.diagonal, &sample.upper)?;
        Ok(Self {
            precision,
            rhs: systems.upload(&sample.rhs)?,
            solution: systems.zeros()?,
            sample,
            systems,
        })
    }

    fn round_trip_of<T: Real>(&mut self, repeat: Repeat<'_>) -> Result<bool> {
        let TridiagonalSample { lower, diagonal, upper, rhs, .. } = &self.sample;
        let [lower, diagonal, upper, rhs] =
            [lower, diagonal, upper, rhs].map(|it| converted::<T>(it));
        let mut answer = vec![T::from_f64(0.0); rhs.len()];
        self.solution = self.systems.zeros()?;
        repeat(&mut || {
            self.systems.set_matrix(&lower, &diagonal, &upper)?;
            self.rhs.write(&rhs)?;
            self.systems.factor_and_solve(&self.rhs, &mut self.solution)?;
            self.solution.download_into(&mut answer)
        })?;
        let answer: Vec<_> = answer.into_iter().map(T::to_f64).collect();
        Ok(self.sample.is_solved_by(&answer, self.precision))
    }
}

impl Workload for Systems {
    fn call(&mut self) -> Result<()> {
        self.systems.queue_factor_and_solve(&self.rhs, &mut self.solution)
    }

    fn variant(&self) -> Option<String> {
        self.systems.variant()
    }

    fn round_trip(&mut self, repeat: Repeat<'_>) -> Result<bool> {
        match self.precision {
            Precision::Single => self.round_trip_of::<f32>(repeat),
            _ => self.round_trip_of::<f64>(repeat),
        }
    }
}
