//! The general problem: its kept solver, and the operator that gives a solution's fluxes.

use std::sync::Arc;

use halocline::{Condition, Diffusion, Error, Precision, Report, SolverOptions, Status};
use halocline_common::boundary::condition;
use halocline_common::keys::{F32_IMBALANCE, Key, Value};
use halocline_common::problem::{KeptSolver, Problem, Side, stop};
use halocline_common::shapes::NamedArrays;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Input, Reals, Slice, with_reals};
use crate::call::{Exclusive, Owned, Signals, on_device};
use crate::devices::Tuner;
use crate::failure::{Failure, Result, invalid, report_keys};
use crate::field::{Field, copy_checked, is_narrowing};
use crate::grid::{Argument, Grid, Keywords, cell_shape, shape_of};
use crate::names;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    solver: String,
    cycle: String,
    advection: String,
    imbalance: String,
    solves_once: bool,
}

/// An axis, an end, KIND, and the arrays that take the place of KIND's numbers.
#[derive(FromPyObject)]
pub struct SideRule<'py>(usize, usize, String, Vec<Input<'py>>);

impl SideRule<'_> {
    fn side(&self) -> Result<Side> {
        let Self(.., kind, arrays) = self;
        Ok(match (condition(kind)?, &arrays[..]) {
            (Condition::Neumann(_), [fluxes]) => Side::Neumann(fluxes.to_doubles()?),
            (Condition::Dirichlet(_), [values]) => Side::Dirichlet(values.to_doubles()?),
            (Condition::Robin { .. }, [transfer, ambient]) => {
                Side::Robin { transfer: transfer.to_doubles()?, ambient: ambient.to_doubles()? }
            }
            (uniform, _) => Side::Uniform(uniform),
        })
    }
}

/// A coefficient that can be used without the GIL.
enum Source<'a> {
    Number(f64),
    Host(Slice<'a>),
    Device(&'a halocline::Field),
}

impl Source<'_> {
    /// A field is copied, so that the caller can go on changing it.
    fn upload(self, key: Key, cells: &halocline::Grid) -> Result<Value> {
        let zeros = || key.grid_on(cells)?.zeros();
        let field = match self {
            Self::Number(number) => return Ok(Value::Number(number)),
            Self::Host(values) => {
                let mut field = zeros()?;
                if let Reals::Double(values) = values
                    && field.precision() == Precision::Single
                    && key.is_conductivity()
                {
                    check_no_new_walls(key, values)?;
                }
                with_reals!(values, |values| field.write_from(values)).map(|()| field)?
            }
            Self::Device(source) => {
                let mut field = zeros()?;
                if is_narrowing(source, &field)
                    && key.is_conductivity()
                    && source.min()? < f32::MIN_POSITIVE.into()
                {
                    check_no_new_walls(key, &source.download()?)?;
                }
                copy_checked(source, &mut field).map(|()| field)?
            }
        };
        Ok(Value::Field(field.into()))
    }
}

/// Refuses a conductivity that single precision would round to zero anywhere.
fn check_no_new_walls(key: Key, values: &[f64]) -> Result<()> {
    let lost = key.underflow_in_single(values.iter().copied());
    lost.map_or(Ok(()), |what| Err(invalid(format!("`{}` {what}", key.name()))))
}

/// `problem`, with these coefficients and sides.
fn changed(
    py: Python<'_>,
    mut problem: Owned<Problem>,
    mut keywords: Keywords<'_>,
    sides: &[SideRule<'_>],
) -> Result<Owned<Problem>> {
    for rule @ &SideRule(axis, end, ..) in sides {
        problem.sides[axis][end] = rule.side()?;
    }
    let keys: Vec<_> = Key::all().collect();
    let given = cell_shape(shape_of(&problem.grid)).given(&mut keywords, &keys)?;
    let numbers = given.iter().map(|&(key, is_number)| {
        is_number.then(|| Ok(keywords.values(&key.name())?[0])).transpose()
    });
    let numbers: Vec<_> = numbers.collect::<Result<_>>()?;
    for ((key, _), number) in given.into_iter().zip(numbers) {
        let source = match (number, &keywords.0[&key.name()]) {
            (Some(number), _) => Source::Number(number),
            (None, Argument::Host(array)) => Source::Host(array.slice()?),
            (None, Argument::Device(field)) => Source::Device(&field.0),
        };
        let Problem { grid, arrays, .. } = &mut *problem;
        on_device(py, || Ok(arrays.set(key, source.upload(key, grid)?, grid)?))?;
    }
    Ok(problem)
}

#[pyclass(frozen)]
pub struct Stop(halocline::Stop);

#[pymethods]
impl Stop {
    #[new]
    fn new(
        tolerance: Option<f64>,
        max_error: Option<f64>,
        max_iterations: Option<u32>,
    ) -> Result<Self> {
        Ok(Self(stop(tolerance, max_error, max_iterations)?))
    }
}

#[pyclass]
pub struct Solver {
    problem: Owned<Problem>,
    kept: Exclusive<KeptSolver>,
}

impl Solver {
    fn of(py: Python<'_>, problem: Owned<Problem>, options: SolverOptions) -> Result<Self> {
        let kept = on_device(py, || Ok(KeptSolver::new(problem.operator()?, options)?))?;
        Ok(Self { problem, kept: kept.into() })
    }

    fn set_problem(&mut self, py: Python<'_>, problem: Owned<Problem>) -> Result<()> {
        on_device(py, || Ok(self.kept.get().set_operator(problem.operator()?)?))?;
        self.problem = problem;
        Ok(())
    }

    fn allow_imbalance(&mut self, py: Python<'_>, imbalance_tolerance: Option<f64>) -> Result<()> {
        self.set_problem(py, Problem { imbalance_tolerance, ..self.problem.clone() }.into())
    }

    fn run(
        &mut self,
        py: Python<'_>,
        rhs: &Field,
        u: &mut Field,
        stop: halocline::Stop,
    ) -> Result<Report> {
        on_device(py, || {
            let (solver, mut signals) = (self.kept.get().solver()?, Signals::new());
            solver.start(&rhs.0, &mut u.0, stop)?;
            loop {
                if let Status::Converged(report) = solver.advance()? {
                    report.fallback.iter().for_each(|reason| {
                        log::warn!(
                            "multigrid used the geometric cycle, which may be slow: {reason}"
                        )
                    });
                    return Ok(report);
                }
                signals.check()?;
            }
        })
    }
}

#[pymethods]
impl Solver {
    #[new]
    fn new(
        py: Python<'_>,
        grid: &Grid,
        tuner: &Tuner,
        keywords: Keywords<'_>,
        sides: Vec<SideRule<'_>>,
        options: Options,
    ) -> Result<Self> {
        let imbalance_tolerance = names::drops_imbalance(&options.imbalance)?.then_some(1.0);
        let plain =
            Problem::new(&grid.grid, names::advection(&options.advection)?, imbalance_tolerance);
        let mut chosen = SolverOptions::new(names::method(&options.solver)?)
            .cycle(names::cycle(&options.cycle)?)
            .tuner(tuner.0.clone());
        if options.solves_once {
            chosen = chosen.expected_solves(1);
        }
        Self::of(py, changed(py, plain.into(), keywords, &sides)?, chosen)
    }

    /// The keys in `reset` go back to their defaults. A failure changes nothing.
    fn update(
        &mut self,
        py: Python<'_>,
        keywords: Keywords<'_>,
        sides: Vec<SideRule<'_>>,
        reset: Vec<String>,
    ) -> Result<()> {
        let mut problem = Owned::from(self.problem.clone());
        Key::all()
            .filter(|key| reset.contains(&key.name()))
            .for_each(|key| problem.arrays.remove(key));
        self.set_problem(py, changed(py, problem, keywords, &sides)?)
    }

    /// Gives the keyword arguments of a `Result`.
    fn solve<'py>(
        &mut self,
        py: Python<'py>,
        rhs: &Field,
        u: &mut Field,
        stop: &Stop,
        has_f32_rhs: bool,
    ) -> Result<Bound<'py, PyDict>> {
        if !has_f32_rhs && self.problem.imbalance_tolerance == Some(F32_IMBALANCE) {
            self.allow_imbalance(py, None)?;
        }
        // Few right-hand sides need the wider allowance, and it takes a new operator.
        let report = match self.run(py, rhs, u, stop.0) {
            Err(Failure::Library(Error::Unbalanced { share, .. }))
                if has_f32_rhs && share <= F32_IMBALANCE =>
            {
                self.allow_imbalance(py, Some(F32_IMBALANCE))?;
                self.run(py, rhs, u, stop.0)?
            }
            outcome => outcome?,
        };
        let norms = [report.residual, report.initial_residual];
        let keys = report_keys(py, report.iterations, norms, report.error_estimate)?;
        keys.set_item("solver", self.kept.get().solver()?.method().to_string())?;
        keys.set_item("cycle", report.cycle.map(|cycle| cycle.to_string()))?;
        keys.set_item("dropped_mean", report.dropped_mean)?;
        keys.set_item("operator", Operator(self.kept.get().operator().clone().into()))?;
        Ok(keys)
    }

    /// A solver of its own for the same matrix, whose answers are linear in f.
    fn homogeneous(&mut self, py: Python<'_>) -> Result<Self> {
        let problem = self.problem.homogeneous()?.into();
        Self::of(py, problem, self.kept.get().options().clone())
    }

    /// Solves with no check of the error, which is the outer method's concern.
    fn precondition(
        &mut self,
        py: Python<'_>,
        rhs: &Field,
        u: &mut Field,
        tolerance: f64,
    ) -> Result<()> {
        let stop = stop(Some(tolerance), None, None)?.whatever_the_error();
        self.run(py, rhs, u, stop).map(drop)
    }

    /// Copies the mask of held cells to `mask`, if there is one.
    fn copy_held(&self, py: Python<'_>, mask: &mut Field) -> Result<()> {
        let Some(Value::Field(held)) = self.problem.arrays.get(Key::Held) else { return Ok(()) };
        on_device(py, || Ok(mask.0.copy_from(held)?))
    }
}

#[pyclass(frozen)]
pub struct Operator(Owned<Arc<Diffusion>>);

#[pymethods]
impl Operator {
    fn fluxes(&self, py: Python<'_>, u: &Field, axis: &str, fluxes: &mut Field) -> Result<()> {
        let axis = names::axis(axis)?;
        on_device(py, || Ok(self.0.face_fluxes(&u.0, axis, &mut fluxes.0)?))
    }

    /// Through each axis's two sides, and into the held cells.
    fn flow(&self, py: Python<'_>, u: &Field) -> Result<([[f64; 2]; 3], f64)> {
        let flow = on_device(py, || Ok(self.0.flow(&u.0)?))?;
        Ok((halocline::Axis::ALL.map(|axis| flow.sides.of(axis)), flow.held))
    }
}
