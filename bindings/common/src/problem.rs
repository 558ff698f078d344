//! A general problem whose coefficients and sides can change, and the solver that is kept for it.

use std::sync::Arc;

use halocline::{
    Advection, Axis, Condition, Diffusion, Error, Grid, Result, Sides, Solver, SolverOptions, Stop,
};

use crate::keys::{Arrays, Key, TOLERANCE, Value};

/// What holds on one side. The arrays have a value for each of its cells.
#[derive(Clone)]
pub enum Side {
    Uniform(Condition<'static>),
    Neumann(Vec<f64>),
    Dirichlet(Vec<f64>),
    Robin { transfer: Vec<f64>, ambient: Vec<f64> },
}

impl Side {
    fn condition(&self) -> Condition<'_> {
        match self {
            Self::Uniform(condition) => *condition,
            Self::Neumann(fluxes) => Condition::NeumannCells(fluxes),
            Self::Dirichlet(values) => Condition::DirichletCells(values),
            Self::Robin { transfer, ambient } => Condition::RobinCells { transfer, ambient },
        }
    }

    /// A side of the same kind that adds nothing to the right-hand side.
    fn homogeneous(&self) -> Self {
        match self.condition() {
            Condition::Periodic => self.clone(),
            Condition::Dirichlet(_) | Condition::DirichletCells(_) => {
                Self::Uniform(Condition::Dirichlet(0.0))
            }
            Condition::Robin { transfer, .. } => {
                Self::Uniform(Condition::Robin { transfer, ambient: 0.0 })
            }
            Condition::RobinCells { transfer, .. } => {
                Self::Robin { transfer: transfer.to_vec(), ambient: vec![0.0; transfer.len()] }
            }
            _ => Self::Uniform(Condition::Neumann(0.0)),
        }
    }
}

/// All of a problem but its right-hand side. Clones share the arrays on the devices.
#[derive(Clone)]
pub struct Problem {
    pub grid: Grid,
    pub arrays: Arrays,
    /// For each axis, the low and the high one.
    pub sides: [[Side; 2]; 3],
    pub advection: Advection,
    pub imbalance_tolerance: Option<f64>,
}

impl Problem {
    /// With k = 1, no shift, and insulated sides.
    pub fn new(grid: &Grid, advection: Advection, imbalance_tolerance: Option<f64>) -> Self {
        let sides = [[0; 2]; 3].map(|ends| ends.map(|_| Side::Uniform(Condition::Neumann(0.0))));
        Self {
            grid: grid.clone(),
            arrays: Arrays::default(),
            sides,
            advection,
            imbalance_tolerance,
        }
    }

    pub fn operator(&self) -> Result<Diffusion> {
        let along = |sides: Sides<_>, axis: Axis| {
            let [low, high] = self.sides[axis as usize].each_ref().map(Side::condition);
            sides.low(axis, low).high(axis, high)
        };
        let sides = Axis::ALL.into_iter().fold(Sides::all(Condition::Neumann(0.0)), along);
        let builder = self.arrays.describe(&self.grid).sides(sides).advection(self.advection);
        match self.imbalance_tolerance {
            Some(share) => builder.imbalance_tolerance(share).build(),
            None => builder.build(),
        }
    }

    /// The problem with zeros on the sides and in the held cells, whose solves are linear in f and take any f.
    pub fn homogeneous(&self) -> Result<Self> {
        let sides = self.sides.each_ref().map(|ends| ends.each_ref().map(Side::homogeneous));
        let mut problem = Self { sides, imbalance_tolerance: Some(1.0), ..self.clone() };
        problem.arrays.set(Key::HeldValue, Value::Number(0.0), &self.grid)?;
        Ok(problem)
    }
}

/// A solver that follows any change of its operator.
pub struct KeptSolver {
    options: SolverOptions,
    operator: Arc<Diffusion>,
    /// `None` after a change that failed.
    solver: Option<Solver>,
}

impl KeptSolver {
    pub fn new(operator: Diffusion, options: SolverOptions) -> Result<Self> {
        let solver = Some(Solver::new(&operator, &options)?);
        Ok(Self { options, operator: operator.into(), solver })
    }

    /// After a failure it still solves for the operator that it had.
    pub fn set_operator(&mut self, operator: Diffusion) -> Result<()> {
        let kept =
            self.solver.take().and_then(|mut it| it.set_operator(&operator).ok().map(|()| it));
        self.solver = Some(kept.map_or_else(|| Solver::new(&operator, &self.options), Ok)?);
        self.operator = operator.into();
        Ok(())
    }

    pub fn operator(&self) -> &Arc<Diffusion> {
        &self.operator
    }

    pub fn options(&self) -> &SolverOptions {
        &self.options
    }

    pub fn solver(&mut self) -> Result<&mut Solver> {
        Ok(match &mut self.solver {
            Some(solver) => solver,
            none => none.insert(Solver::new(&*self.operator, &self.options)?),
        })
    }
}

/// The rule that the command line's `--tolerance` and `--max-error` stand for.
pub fn stop(
    tolerance: Option<f64>,
    max_error: Option<f64>,
    max_iterations: Option<u32>,
) -> Result<Stop> {
    if tolerance.is_some() && max_error.is_some() {
        let message = "`tolerance` is given with `max_error`; keep one of them";
        return Err(Error::Invalid(message.to_owned()));
    }
    // A solve would refuse it too, but only after C's solver has given up its last answer.
    if let Some(given) = tolerance.or(max_error).filter(|it| !(it.is_finite() && *it >= 0.0)) {
        let message = format!("the tolerance is {given}; it must be finite and not negative");
        return Err(Error::Invalid(message));
    }
    let by_residual = Stop::relative_to_rhs(tolerance.unwrap_or(TOLERANCE));
    let stop = max_error.map_or(by_residual, Stop::error);
    Ok(max_iterations.map_or(stop, |most| stop.max_iterations(most)))
}
