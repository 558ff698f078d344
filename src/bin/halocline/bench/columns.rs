//! The column kernels' benchmarks, on made-up physical columns. `benches/columns.rs` includes this file.

use std::time::{Duration, Instant};

use halocline::column::sample::{Atmosphere, TridiagonalSample};
use halocline::column::{
    Acoustic, Array, Coefficients, Columns, ConstantEpssm, Constants, Mesh, Order, Tridiagonal,
    Values,
};
use halocline::{Precision, Real, Result};

/// A kernel with its inputs on the device.
pub trait Workload {
    /// Queues one call.
    fn call(&mut self) -> Result<()>;

    fn variant(&self) -> Option<String>;

    /// Moves the inputs up, makes one call and moves its outputs down. Returns whether those are the
    /// CPU's, and the time that the moving took.
    fn round_trip(&mut self) -> Result<(bool, Duration)>;
}

/// Times transfers from and to arrays of the device's own number type, as a model would have.
struct Transfers {
    precision: Precision,
    spent: Duration,
}

/// A transfer, for either type of array.
macro_rules! transfer {
    ($transfers:expr, $values:expr, |$host:ident| $work:expr) => {
        match $transfers.precision {
            Precision::Single => {
                let mut narrow: Vec<f32> = $values.iter().map(|&value| value as f32).collect();
                $transfers
                    .time(&mut narrow, |$host| $work)
                    .map(|()| narrow.into_iter().map(f64::from).collect())
            }
            _ => {
                let mut wide: Vec<f64> = $values.to_vec();
                $transfers.time(&mut wide, |$host| $work).map(|()| wide)
            }
        }
    };
}

impl Transfers {
    fn time<T: Real>(
        &mut self,
        host: &mut [T],
        work: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()> {
        let started = Instant::now();
        work(host)?;
        self.spent += started.elapsed();
        Ok(())
    }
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

    fn round_trip(&mut self) -> Result<(bool, Duration)> {
        let mut transfers = Transfers { precision: self.precision, spent: Duration::ZERO };
        let mut expected = self.sample.coefficients(&Atmosphere::CONVENTION, Constants::default());
        let mut inputs = Array::THERMODYNAMICS.to_vec();
        if self.acoustic.is_some() {
            expected = self.sample.stepped(&Atmosphere::CONVENTION, &expected, 2);
            inputs = [Array::FORCING, Array::STATE].concat();
        }
        for array in inputs {
            let _: Vec<f64> =
                transfer!(transfers, self.sample[array], |host| match &mut self.acoustic {
                    Some(acoustic) => acoustic.write(array, host),
                    None => self.coefficients.write(array, host),
                })?;
        }
        self.call()?;
        let agrees = expected.agrees(self.precision, |array, values| {
            let downloaded: Vec<f64> = transfer!(transfers, values, |host| match &self.acoustic {
                Some(acoustic) => acoustic.download_into(array, host),
                None => self.coefficients.download_into(array, host),
            })?;
            values.copy_from_slice(&downloaded);
            Ok(())
        })?;
        Ok((agrees, transfers.spent))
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
}

impl Workload for Systems {
    fn call(&mut self) -> Result<()> {
        self.systems.queue_factor_and_solve(&self.rhs, &mut self.solution)
    }

    fn variant(&self) -> Option<String> {
        self.systems.variant()
    }

    fn round_trip(&mut self) -> Result<(bool, Duration)> {
        let mut transfers = Transfers { precision: self.precision, spent: Duration::ZERO };
        let TridiagonalSample { lower, diagonal, upper, rhs, .. } = &self.sample;
        let (count, inputs) = (rhs.len(), [&lower[..], diagonal, upper, rhs].concat());
        self.solution = self.systems.zeros()?;
        let _: Vec<f64> = transfer!(transfers, inputs, |host| {
            self.systems.set_matrix(
                &host[..count],
                &host[count..2 * count],
                &host[2 * count..3 * count],
            )?;
            self.rhs.write(&host[3 * count..])
        })?;
        self.systems.factor_and_solve(&self.rhs, &mut self.solution)?;
        let answer: Vec<f64> =
            transfer!(transfers, inputs[..count], |host| self.solution.download_into(host))?;
        Ok((self.sample.is_solved_by(&answer, self.precision), transfers.spent))
    }
}
