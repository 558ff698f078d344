//! `halocline columns`: an MPAS kernel on arrays from npz files.

mod job;

use std::time::{Duration, Instant};

use halocline::column::{Acoustic, Array, Coefficients, Columns, ConstantEpssm, Convention, Mesh};
use halocline::{Gpus, Precision};
use serde_json::json;

use crate::arguments::{self, ColumnKernel};
use crate::common::mpas::OffCentring;
use crate::console::Console;
use crate::failure::Failure;
use crate::formats::npz::{Inputs, NpzOutput};
use crate::{devices, interrupt};
use job::{Job, convention_name};

pub fn run(arguments: &arguments::Columns, console: &mut Console) -> Result<(), Failure> {
    let (started, kernel) = (Instant::now(), arguments.kernel);
    let mut job =
        Job::new(Inputs::open(&arguments.inputs)?, kernel, arguments.device.stated_precision())?;
    let off_centring = job.off_centring(kernel)?;
    let key = off_centring.key();
    if kernel == ColumnKernel::Step {
        job.check_convention(key)?;
        if let OffCentring::Constant(epssm) = off_centring {
            job.stale_coefficients(epssm)?.iter().for_each(|warning| console.warn(warning));
        }
    }

    let gpus = devices::open_own(&arguments.device, console)?;
    let columns = Columns::new(&gpus, job.levels, job.cells)?
        .solve_range(job.range.clone())?
        .precision(job.precision)
        .tuner(arguments.device.tuner()?)
        .expected_calls(1);
    columns.check_room(if kernel == ColumnKernel::Step { 21 } else { 16 })?;
    interrupt::watch()?;
    let output = NpzOutput::create(&arguments.save)?;
    let mut run =
        ColumnRun { job, gpus, columns, output, transfer: Duration::ZERO, kernel: Duration::ZERO };
    match off_centring {
        OffCentring::Constant(epssm) => run.in_convention(kernel, ConstantEpssm(epssm))?,
        OffCentring::ByHeight(weights) => run.in_convention(kernel, weights)?,
    }
    if kernel == ColumnKernel::Coefficients {
        run.output.add("convention", &[], [key])?;
    }
    // The result may replace an input, which Windows allows only once that is closed.
    let Job { inputs, precision, levels, cells, .. } = run.job;
    run.output.keep_rest_of(inputs)?;
    run.output.commit()?;

    let (convention, path) = (convention_name(key), arguments.save.display());
    console.line(format!("saved {path}: {}, {convention} convention", run.columns));
    console.keys(json!({
        "adapters": run.gpus.adapters(),
        "precision": run.gpus.arithmetic(precision),
        "convention": convention,
        "levels": levels,
        "cells": cells,
        "seconds": {
            "transfer": run.transfer.as_secs_f64(),
            "kernel": run.kernel.as_secs_f64(),
            "total": started.elapsed().as_secs_f64(),
        },
    }));
    Ok(())
}

struct ColumnRun {
    job: Job,
    gpus: Gpus,
    columns: Columns,
    output: NpzOutput,
    transfer: Duration,
    kernel: Duration,
}

impl ColumnRun {
    fn in_convention<C: Convention>(
        &mut self,
        kernel: ColumnKernel,
        convention: C,
    ) -> Result<(), Failure> {
        let mut coefficients = Coefficients::new(&self.columns, convention)?;
        let (mut mesh, dts) = (Mesh::new(&self.columns), self.job.dts);
        self.upload(Array::MESH, |array, values| mesh.write(array, values))?;
        if kernel == ColumnKernel::Coefficients {
            coefficients.set_constants(self.job.constants()?)?;
            self.upload(Array::THERMODYNAMICS, |array, values| coefficients.write(array, values))?;
            self.kernel = self.timed(|| coefficients.compute(&mesh, dts))?;
            return self.save(Array::COEFFICIENTS, |array, values| {
                coefficients.download_into(array, values)
            });
        }

        let (mut acoustic, small_step) = (Acoustic::new(&self.columns)?, self.job.small_step);
        self.upload(Array::COEFFICIENTS, |array, values| coefficients.write(array, values))?;
        let state = if small_step > 1 { Array::STATE } else { &[] };
        self.upload(&[Array::FORCING, state].concat(), |array, values| {
            acoustic.write(array, values)
        })?;
        self.kernel = self.timed(|| acoustic.step(&mesh, &coefficients, dts, small_step))?;
        self.save(&[Array::STATE, &[Array::RthetaPpOld]].concat(), |array, values| {
            acoustic.download_into(array, values)
        })
    }

    /// Until the device is idle, and without compiling.
    fn timed(&self, work: impl FnOnce() -> halocline::Result<()>) -> Result<Duration, Failure> {
        let (started, compiling) = (Instant::now(), self.gpus.usage().compile_time);
        work()?;
        self.gpus.wait()?;
        Ok(started.elapsed().saturating_sub(self.gpus.usage().compile_time - compiling))
    }

    /// Uploads those of `arrays` that the job has.
    fn upload(
        &mut self,
        arrays: &[Array],
        mut to: impl FnMut(Array, &[f64]) -> halocline::Result<()>,
    ) -> Result<(), Failure> {
        for &array in arrays {
            interrupt::check()?;
            if self.job.has(array) {
                let values = self.job.checked(array)?;
                self.transfer += self.timed(|| to(array, &values))?;
            }
        }
        Ok(())
    }

    /// Entries that the kernel leaves alone are those of the inputs, or else zero.
    fn save(
        &mut self,
        arrays: &[Array],
        from: impl Fn(Array, &mut [f64]) -> halocline::Result<()>,
    ) -> Result<(), Failure> {
        for &array in arrays {
            let mut values = self.job.unchecked(array)?;
            self.transfer += self.timed(|| from(array, &mut values))?;
            if let Some(what) = self.job.first_not_finite(array, &values) {
                return Err(Failure::unsolved(format!(
                    "the result `{array}` {what}. Are the inputs physical?"
                )));
            }
            let shape = array.shape(self.job.levels, self.job.cells);
            match self.job.precision {
                Precision::Single => self.output.add(
                    array.name(),
                    &shape,
                    values.iter().map(|&value| value as f32),
                )?,
                _ => self.output.add(array.name(), &shape, values)?,
            }
        }
        Ok(())
    }
}
