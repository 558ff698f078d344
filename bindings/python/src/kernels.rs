//! Users' own WGSL: kernels over fields, and stencils.

use std::collections::BTreeMap;

use halocline::CellKernel;
use halocline::stencil::Simulator;
use pyo3::prelude::*;

use crate::call::{Exclusive, Signals, on_device};
use crate::devices::Tuner;
use crate::failure::Result;
use crate::field::Field;
use crate::grid::Grid;
use crate::names::ghosts;

/// The steps that a simulator takes without the host. Cutting a run there changes no bit.
const MOST_BATCH_STEPS: u64 = 64;

/// Pairs of SIDE and KIND.
type Rules = Vec<(String, String)>;

#[pyclass]
pub struct Kernel(Exclusive<CellKernel>);

#[pymethods]
impl Kernel {
    #[new]
    fn new(
        py: Python<'_>,
        grid: &Grid,
        wgsl: &str,
        inputs: Vec<(String, PyRef<'_, Grid>, Rules)>,
        outputs: Vec<(String, PyRef<'_, Grid>)>,
        parameters: BTreeMap<String, f64>,
        reach: Option<Vec<usize>>,
    ) -> Result<Self> {
        let mut builder = CellKernel::new(wgsl);
        for (name, on, rules) in &inputs {
            builder = builder.input_on(name, &on.grid, ghosts(rules, on.grid.axes())?);
        }
        builder = outputs.iter().fold(builder, |it, (name, on)| it.output_on(name, &on.grid));
        builder = parameters.iter().fold(builder, |it, (name, &value)| it.parameter(name, value));
        let builder = reach.iter().fold(builder, |it, reach| it.reach(reach));
        on_device(py, || Ok(Self(builder.build(&grid.grid)?.into())))
    }

    /// Waits for the device, so that a read beyond the reach is never missed.
    fn run(
        &mut self,
        py: Python<'_>,
        inputs: Vec<PyRef<'_, Field>>,
        mut outputs: Vec<PyRefMut<'_, Field>>,
    ) -> Result<()> {
        let inputs: Vec<_> = inputs.iter().map(|field| &*field.0).collect();
        let mut outputs: Vec<_> = outputs.iter_mut().map(|field| &mut *field.0).collect();
        on_device(py, || {
            Ok(self.0.get().run(&inputs, &mut outputs).and_then(|()| self.0.get().check())?)
        })
    }

    fn set_parameter(&mut self, py: Python<'_>, name: &str, value: f64) -> Result<()> {
        on_device(py, || Ok(self.0.get().set_parameter(name, value)?))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Scheme {
    wgsl: String,
    variables: Vec<(String, Rules)>,
    coefficients: Vec<(String, Rules)>,
    parameters: BTreeMap<String, f64>,
    non_negative: Vec<String>,
    reach: Option<Vec<usize>>,
    substeps: u32,
    safety: f64,
}

#[pyclass]
pub struct Stencil(Exclusive<Simulator>);

#[pymethods]
impl Stencil {
    #[new]
    fn new(py: Python<'_>, grid: &Grid, tuner: &Tuner, scheme: Scheme) -> Result<Self> {
        let mut stencil = halocline::stencil::Stencil::new(&scheme.wgsl)
            .substeps(scheme.substeps)
            .safety(scheme.safety)
            .tuner(tuner.0.clone());
        for (name, rules) in &scheme.variables {
            stencil = stencil.variable(name, ghosts(rules, grid.grid.axes())?);
        }
        for (name, rules) in &scheme.coefficients {
            stencil = stencil.coefficient(name, ghosts(rules, grid.grid.axes())?);
        }
        stencil =
            scheme.parameters.iter().fold(stencil, |it, (name, &value)| it.parameter(name, value));
        stencil = scheme.non_negative.iter().fold(stencil, |it, name| it.non_negative(name));
        stencil = scheme.reach.iter().fold(stencil, |it, reach| it.halo_depth(reach));
        on_device(py, || Ok(Self(stencil.build(&grid.grid)?.into())))
    }

    fn write(&mut self, py: Python<'_>, name: &str, values: &Field) -> Result<()> {
        on_device(py, || Ok(halocline::copy(&*values.0, self.0.get().view_mut(name)?)?))
    }

    fn read(&mut self, py: Python<'_>, name: &str, out: &mut Field) -> Result<()> {
        on_device(py, || Ok(halocline::copy(self.0.get().view(name)?, &mut *out.0)?))
    }

    fn set_parameter(&mut self, py: Python<'_>, name: &str, value: f64) -> Result<()> {
        on_device(py, || Ok(self.0.get().set_parameter(name, value)?))
    }

    fn run(&mut self, py: Python<'_>, steps: u64, dt: Option<f64>) -> Result<()> {
        on_device(py, || {
            let mut signals = Signals::new();
            self.0.get().set_dt(dt)?;
            for taken in (0..steps).step_by(MOST_BATCH_STEPS as usize) {
                signals.check()?;
                self.0.get().run(MOST_BATCH_STEPS.min(steps - taken))?;
            }
            Ok(self.0.get().check()?)
        })
    }

    fn run_until(&mut self, py: Python<'_>, end: f64, dt: Option<f64>) -> Result<()> {
        on_device(py, || {
            let (mut signals, mut interruption) = (Signals::new(), Ok(()));
            self.0.get().set_dt(dt)?;
            self.0.get().run_until_or(end, || {
                interruption = signals.check();
                interruption.is_err()
            })?;
            interruption?;
            Ok(self.0.get().check()?)
        })
    }

    /// The time reached, and the steps taken.
    fn clock(&mut self) -> (f64, u64) {
        (self.0.get().time(), self.0.get().steps())
    }
}
