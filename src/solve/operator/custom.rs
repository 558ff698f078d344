//! An operator that the user writes in WGSL.

use std::sync::Arc;

use super::coefficient::Sign;
use super::survey::Fault;
use super::{Coefficient, CustomForm, Diffusion, Form, Operator, Survey, user_stencil};
use crate::gpu::{Kernel, UserCode};
use crate::grid::{Axis, Grid};
use crate::kernel::{FrontEnd, Parameters, check_count, reader};
use crate::{Error, Result};

const NO_OPERAND: Kernel = Kernel("solve/operator/no_operand");
const MOST_COEFFICIENTS: usize = 32;

/// Describes an [`Operator`] of your own.
///
/// The WGSL defines `fn apply() -> Real`, which gives (A·u) in one cell. A must be linear, and either
/// symmetric and positive definite or [declared non-symmetric](CustomOperator::non_symmetric). The function can use:
///
/// | Name | Meaning |
/// |---|---|
/// | `Real` | `f64` or `f32`, by the grid's precision, with [its functions](crate::CellKernel#real). |
/// | `at(x, y)` | u at an offset, with an argument for each axis, up to the grid's [reach](Grid::reach). Beyond a side that is not periodic it is 0. |
/// | `NAME(x, y)` | A [coefficient](CustomOperator::coefficient), likewise. |
/// | `params.NAME` | A [parameter](CustomOperator::parameter). |
/// | `cell`, `cells` | The cell's index and the grid's extent, as `vec3<i32>`. |
///
/// ```
/// use halocline::{CustomOperator, Gpus, Grid, Precision, Solver, Stop};
///
/// let nine_points = "fn apply() -> Real {
///     let faces = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1);
///     let corners = at(-1, -1) + at(1, -1) + at(-1, 1) + at(1, 1);
///     return (20.0 * at(0, 0) - 4.0 * faces - corners) / 6.0 + params.mass * at(0, 0);
/// }";
/// let grid = Grid::new(&Gpus::best()?, [32, 32])?.precision(Precision::Single);
/// let operator = CustomOperator::new(nine_points).parameter("mass", 0.01).build(&grid)?;
/// let (b, mut u) = (grid.upload(&[1.0; 32 * 32])?, grid.zeros()?);
/// Solver::auto(&operator)?.solve(&b, &mut u, Stop::relative_to_rhs(1e-4))?;
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct CustomOperator<'a> {
    wgsl: String,
    coefficients: Vec<(String, Coefficient<'a>)>,
    parameters: Parameters,
    periodic: [bool; 3],
    is_symmetric: bool,
    approximation: Option<&'a Diffusion>,
}

impl<'a> CustomOperator<'a> {
    /// An operator with no coefficient, parameter or periodic axis.
    pub fn new(wgsl: &str) -> Self {
        let (coefficients, parameters, periodic) = Default::default();
        let wgsl = wgsl.trim_start_matches('\u{feff}').to_owned();
        Self { wgsl, coefficients, parameters, periodic, is_symmetric: true, approximation: None }
    }

    /// Adds a value for each cell, which is copied, or replaces it. There can be 32.
    pub fn coefficient(mut self, name: &str, values: impl Into<Coefficient<'a>>) -> Self {
        self.coefficients.retain(|(known, _)| known != name);
        self.coefficients.push((name.to_owned(), values.into()));
        self
    }

    /// Adds `params.name`, or replaces its value. There can be 256.
    pub fn parameter(self, name: &str, value: f64) -> Self {
        Self { parameters: self.parameters.with(name, value), ..self }
    }

    /// Makes u and the coefficients wrap round along `axis`.
    pub fn periodic(mut self, axis: Axis) -> Self {
        self.periodic[axis as usize] = true;
        self
    }

    /// Declares that the operator need not be symmetric. Only BiCGStab then takes it.
    pub fn non_symmetric(self) -> Self {
        Self { is_symmetric: false, ..self }
    }

    /// Lets the multigrid of a similar operator precondition it, as a five-point Laplacian does for one of nine points.
    /// That needs the same grid and periodic axes, may not be singular, and may not have held cells.
    ///
    /// Where widths vary, multiply your rows by the cells' volumes, as a [`Diffusion`] does with its own.
    pub fn preconditioned_by(self, similar: &'a Diffusion) -> Self {
        Self { approximation: Some(similar), ..self }
    }

    /// Validates and compiles the WGSL, bounds the eigenvalues and tests the symmetry. It blocks meanwhile.
    ///
    /// # Errors
    /// [`Error::Wgsl`] names the line at fault. [`Error::Invalid`] is for an operator that is not
    /// symmetric, is zero, has a diagonal that is not positive or reads beyond its reach, and for a bad name or
    /// value. Otherwise as for [`Grid::zeros`].
    pub fn build(&self, grid: &Grid) -> Result<Operator> {
        let periodic = [0, 1, 2].map(|axis| self.periodic[axis] && axis < grid.axes());
        let form = Form::Custom(CustomForm {
            code: self.compile(grid)?,
            is_symmetric: self.is_symmetric,
            approximation: self.checked_approximation(grid, periodic)?,
        });
        let uniforms = self.parameters.upload(grid)?;
        let mut wrapped = Axis::ALL.into_iter().filter(|&axis| periodic[axis as usize]);
        wrapped.try_for_each(|axis| grid.check_unstaggered(axis, "a periodic side"))?;
        let planes = grid.planes(self.coefficients.len().max(1))?;
        let mut operator = Operator::unsurveyed(planes, uniforms, form, periodic);
        self.upload_coefficients(&operator)?;
        operator.survey = self.survey(&operator)?;
        if self.is_symmetric { check_symmetry(&operator) } else { check_linearity(&operator) }?;
        Ok(operator)
    }

    fn checked_approximation(
        &self,
        grid: &Grid,
        periodic: [bool; 3],
    ) -> Result<Option<Arc<Operator>>> {
        let Some(similar) = self.approximation else { return Ok(None) };
        grid.check_owns(&similar.weights, "the preconditioning operator")?;
        let fault = if similar.periodic != periodic {
            "has other periodic axes"
        } else if similar.pieces().is_some() {
            "is singular; give it a shift or a Dirichlet side"
        } else if similar.discretisation().held.is_some() {
            "has held cells; give those a large shift instead"
        } else {
            return Ok(Some(Arc::new(similar.alias())));
        };
        Err(Error::Invalid(format!("the preconditioning operator {fault}")))
    }

    fn compile(&self, grid: &Grid) -> Result<Arc<UserCode>> {
        const OWNER: &str = "an operator";
        check_count(OWNER, "coefficients", self.coefficients.len(), 0..=MOST_COEFFICIENTS)?;
        let mut text = FrontEnd::new(OWNER, &self.wgsl, &["apply"], &self.parameters, grid)?;
        text.show(&["cell", "cells"]);
        text.declare("function", "at", &reader("at", grid.axes(), "Real", "neighbour("))?;
        for (plane, (name, _)) in self.coefficients.iter().enumerate() {
            let call = format!("coefficient_at({plane}, ");
            text.declare("coefficient", name, &reader(name, grid.axes(), "Real", &call))?;
        }
        let interface = user_stencil::interface(NO_OPERAND, grid)
            .include("fn stencil_value() -> Real { return Real(); }\n");
        let (code, _) = text.compile(interface, |checked| {
            checked.required("apply", &[("fn apply() -> Real", vec![checked.real()])])
        })?;
        Ok(code)
    }

    fn upload_coefficients(&self, operator: &Operator) -> Result<()> {
        let (grid, planes) = (operator.grid(), &operator.weights);
        for (plane, (name, coefficient)) in self.coefficients.iter().enumerate() {
            coefficient.fill(planes, plane, &format!("the coefficient `{name}`"))?;
        }
        let plan = operator.halos_of_planes(self.coefficients.len())?;
        grid.gpus().submit(&plan.of([planes])?.whole())
    }

    fn survey(&self, operator: &Operator) -> Result<Survey> {
        let (survey, grid) = (operator.take_survey()?, operator.grid());
        let fault = if survey.fault == Some(Fault::Overreach) {
            let reach = grid.operator_reach();
            format!("reads further than the grid's reach of {reach}; raise that with `Grid::reach`")
        } else if survey.fault == Some(Fault::BadEntry) {
            for (plane, (name, _)) in self.coefficients.iter().enumerate() {
                let role = format!("the coefficient `{name}`");
                Sign::Any.check_cells(&operator.weights, plane, &role)?;
            }
            "has an entry that is not finite. A coefficient is 0 beyond a side".to_owned()
        } else if survey.upper_bound == 0.0 && !self.is_symmetric {
            "is zero in every cell".to_owned()
        } else if survey.fault == Some(Fault::BadDiagonal) && self.is_symmetric
            || survey.upper_bound == 0.0
        {
            "is not positive definite: the weight of `at` in the cell itself must be positive"
                .to_owned()
        } else {
            return Ok(survey);
        };
        Err(Error::Invalid(format!("the operator {fault}")))
    }
}

/// x·A(Ax) is Ax·Ax for a symmetric A, and on noise for hardly any other map.
fn check_symmetry(operator: &Operator) -> Result<()> {
    let grid = operator.grid();
    let (x, mut once, mut twice) = (grid.noise()?, grid.zeros()?, grid.zeros()?);
    operator.apply(&x, &mut once)?;
    operator.apply(&once, &mut twice)?;
    let gap = (x.dot(&twice)? - once.dot(&once)?).abs();
    let largest = operator.survey.upper_bound.powi(2) * x.dot(&x)?;
    // Sums that overflow prove nothing.
    if gap.is_finite() && gap > 64.0 * grid.number_type().epsilon() * largest {
        return Err(Error::Invalid(
            "the operator is not linear and symmetric: each cell must weigh a neighbour as that \
             neighbour weighs it, and sources belong in the right-hand side. Otherwise declare it `non_symmetric`"
                .to_owned(),
        ));
    }
    Ok(())
}

/// A(−2x) is −2·Ax for a linear A.
fn check_linearity(operator: &Operator) -> Result<()> {
    let grid = operator.grid();
    let (mut x, mut once, mut gap) = (grid.noise()?, grid.zeros()?, grid.zeros()?);
    operator.apply(&x, &mut once)?;
    x.scale(-2.0)?;
    operator.apply(&x, &mut gap)?;
    gap.axpy(2.0, &once)?;
    if gap.norm_max()? > 64.0 * grid.number_type().epsilon() * operator.survey.upper_bound {
        let message = "the operator is not linear: sources belong in the right-hand side";
        return Err(Error::Invalid(message.to_owned()));
    }
    Ok(())
}
