//! An operator that the user writes in WGSL.

use super::coefficient::Sign;
use super::{Coefficient, Form, Operator, Survey};
use crate::exchange::Rule;
use crate::gpu::user_text::{
    BUILT_INS, Checked, MOST_PARAMETERS, MOST_WGSL_BYTES, Text, check_identifier, parameters_wgsl,
};
use crate::gpu::{HIDDEN, Kernel, Shader};
use crate::grid::{Axis, Grid, Sweep};
use crate::{Error, Result};

const NO_OPERAND: Kernel = Kernel("solve/operator/no_operand");
const MOST_COEFFICIENTS: usize = 32;
const EXPECTED: &str = "fn apply() -> Real";
const NO_OPERATORS: &str = "Doubles are emulated here, so `Real` has no operators and no constructor: \
                            use `add`, `sub`, `mul`, `div`, `mul_add`, `neg` and `real`.";
/// The names of ours that a user's text can see.
pub(in crate::solve) const SHOWN: &[&str] =
    &["Real", "cell", "cells", "real", "add", "sub", "mul", "div", "mul_add", "neg"];

/// Describes an [`Operator`] of your own, for CG, Chebyshev and PPCG.
///
/// The WGSL defines `fn apply() -> Real`, which gives (A·u) in one cell. A must be linear, symmetric and
/// positive definite. The function can use:
///
/// | Name | Meaning |
/// |---|---|
/// | `Real` | `f64` or `f32`, by the grid's precision, or a struct where doubles are emulated. |
/// | `at(x, y)` | u at an offset, with an argument for each axis, up to the grid's [reach](Grid::reach). Beyond a side that is not periodic it is 0. |
/// | `NAME(x, y)` | A [coefficient](CustomOperator::coefficient), likewise. |
/// | `params.NAME` | A [parameter](CustomOperator::parameter). |
/// | `cell`, `cells` | The cell's index and the grid's extent, as `vec3<i32>`. |
/// | `real`, `add`, `sub`, `mul`, `div`, `mul_add`, `neg` | The solvers' own arithmetic on `Real`. `real` takes an `f32`. A text that uses these in place of operators also runs in emulated doubles. |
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
    parameters: Vec<(String, f64)>,
    periodic: [bool; 3],
}

impl<'a> CustomOperator<'a> {
    /// An operator with no coefficient, parameter or periodic axis.
    pub fn new(wgsl: &str) -> Self {
        let (coefficients, parameters, periodic) = Default::default();
        let wgsl = wgsl.trim_start_matches('\u{feff}').to_owned();
        Self { wgsl, coefficients, parameters, periodic }
    }

    /// Adds a value for each cell, which is copied, or replaces it. There can be 32.
    pub fn coefficient(mut self, name: &str, values: impl Into<Coefficient<'a>>) -> Self {
        self.coefficients.retain(|(known, _)| known != name);
        self.coefficients.push((name.to_owned(), values.into()));
        self
    }

    /// Adds `params.name`, or replaces its value. There can be 256.
    pub fn parameter(mut self, name: &str, value: f64) -> Self {
        self.parameters.retain(|(known, _)| known != name);
        self.parameters.push((name.to_owned(), value));
        self
    }

    /// Makes u and the coefficients wrap round along `axis`.
    pub fn periodic(mut self, axis: Axis) -> Self {
        self.periodic[axis as usize] = true;
        self
    }

    /// Validates and compiles the WGSL, bounds the eigenvalues and tests the symmetry. It blocks meanwhile.
    ///
    /// # Errors
    /// [`Error::Wgsl`] names the line at fault. [`Error::Invalid`] is for an operator that is not
    /// symmetric, has a diagonal that is not positive or reads beyond its reach, and for a bad name or
    /// value. Otherwise as for [`Grid::zeros`].
    pub fn build(&self, grid: &Grid) -> Result<Operator> {
        self.check_settings(grid)?;
        self.check_text(grid)?;
        let precision = grid.number_type();
        let numbers: Vec<_> = self.parameters.iter().map(|(_, x)| precision.number(*x)).collect();
        let uniforms =
            grid.gpus().shared((size_of_val(&numbers[..]) + 1).next_multiple_of(16) as u64)?;
        uniforms.write(bytemuck::cast_slice(&numbers))?;
        let form = Form::Custom(self.text(grid, "apply()").into());
        let periodic = [0, 1, 2].map(|axis| self.periodic[axis] && axis < grid.axes());
        let planes = grid.planes(self.coefficients.len().max(1))?;
        let mut operator = Operator::unsurveyed(planes, uniforms, form, periodic);
        self.upload_coefficients(&operator)?;
        operator.survey = self.survey(&operator)?;
        check_symmetry(&operator)?;
        Ok(operator)
    }

    fn check_settings(&self, grid: &Grid) -> Result<()> {
        for (what, given, most) in [
            ("coefficients", self.coefficients.len(), MOST_COEFFICIENTS),
            ("parameters", self.parameters.len(), MOST_PARAMETERS),
            ("bytes of WGSL", self.wgsl.len(), MOST_WGSL_BYTES),
        ] {
            if given > most {
                let message = format!("an operator can have {most} {what}, not {given}");
                return Err(Error::Invalid(message));
            }
        }
        for (name, value) in &self.parameters {
            check_identifier("parameter", name)?;
            grid.number_type().finite(&format!("the parameter `{name}`"), *value)?;
        }
        for (name, _) in &self.coefficients {
            check_identifier("coefficient", name)?;
            let mut taken =
                BUILT_INS.split(' ').chain(SHOWN.iter().copied()).chain(["at", "apply", "params"]);
            if name.starts_with(HIDDEN) || taken.any(|taken| taken == name) {
                return Err(Error::Invalid(format!("the name `{name}` is taken")));
            }
        }
        Ok(())
    }

    fn check_text(&self, grid: &Grid) -> Result<()> {
        let strictest = grid.clone().precision(grid.gpus().arithmetic(grid.number_type()));
        let shader = shader(NO_OPERAND, &strictest, &self.text(grid, "Real()"));
        let shader = Sweep::completed(shader, [1, 1], None);
        let checked = Text(&self.wgsl).check(&shader, grid.gpus(), EXPECTED);
        let checked = checked.map_err(|error| match error {
            Error::Wgsl { line, message } if grid.is_emulated() => {
                Error::Wgsl { line, message: format!("{message}\n{NO_OPERATORS}") }
            }
            error => error,
        })?;
        let Checked { text, module, .. } = &checked;
        let missing = || text.error([], &format!("the WGSL must define `{EXPECTED}`"));
        let (handle, apply) = checked.function("apply").ok_or_else(missing)?;
        let (_, real) = checked.function("real").expect("the prelude defines it");
        let result = |function: &naga::Function| {
            function.result.as_ref().map(|result| &module.types[result.ty].inner)
        };
        if apply.arguments.is_empty() && result(apply) == result(real) {
            return Ok(());
        }
        Err(text.error([module.functions.get_span(handle)], &format!("this must be `{EXPECTED}`")))
    }

    /// The user's text, followed by what is declared for it and by a function that returns `result`.
    fn text(&self, grid: &Grid, result: &str) -> String {
        let arguments = ["x: i32", "y: i32", "z: i32"][..grid.axes()].join(", ");
        let offset = ["x, 0, 0", "x, y, 0", "x, y, z"][grid.axes() - 1];
        let reader = |name: &str, call: &str| {
            format!("fn {name}({arguments}) -> Real {{ return {HIDDEN}{call}vec3({offset})); }}\n")
        };
        let coefficients = self.coefficients.iter().enumerate();
        let coefficients: String = coefficients
            .map(|(plane, (name, _))| reader(name, &format!("coefficient_at({plane}, ")))
            .collect();
        let (at, (parameters, loading)) = (reader("at", "neighbour("), self.parameter_text(grid));
        let bridge = format!("fn {HIDDEN}user_apply() -> Real {{ {loading} return {result}; }}\n");
        format!("{}\n{at}{coefficients}{parameters}{bridge}", self.wgsl)
    }

    /// The declarations of `params`, and the statements that fill it from its uniform.
    fn parameter_text(&self, grid: &Grid) -> (String, String) {
        if self.parameters.is_empty() {
            return Default::default();
        }
        let [uniform, stored] = ["params", "Stored"].map(|name| format!("{HIDDEN}{name}"));
        let declared = parameters_wgsl(&self.parameters, [&uniform, &stored], grid.number_type());
        let names = self.parameters.iter().map(|(name, _)| name);
        let members: String = names.clone().map(|name| format!("{name}: Real,")).collect();
        let loaded = format!(
            "struct {HIDDEN}Loaded {{ {members} }}\nvar<private> params: {HIDDEN}Loaded;\n"
        );
        let loading = names.map(|name| format!("params.{name} = {HIDDEN}widen({uniform}.{name});"));
        (declared + &loaded, loading.collect())
    }

    fn upload_coefficients(&self, operator: &Operator) -> Result<()> {
        let (grid, planes) = (operator.grid(), &operator.weights);
        for (plane, (name, coefficient)) in self.coefficients.iter().enumerate() {
            coefficient.fill((planes, plane), &format!("the coefficient `{name}`"))?;
        }
        let plan = operator.plan(Rule::Untouched, [1, self.coefficients.len()])?;
        grid.gpus().submit(&plan.of([planes])?.whole())
    }

    fn survey(&self, operator: &Operator) -> Result<Survey> {
        let (survey, grid) = (Survey::of(operator)?, operator.grid());
        let fault = if survey.overreaches {
            let reach = grid.operator_reach();
            format!("reads further than the grid's reach of {reach}; raise that with `Grid::reach`")
        } else if survey.has_bad_entry {
            for (plane, (name, _)) in self.coefficients.iter().enumerate() {
                let role = format!("the coefficient `{name}`");
                Sign::Any.check_cells((&operator.weights, plane), &role)?;
            }
            "has an entry that is not finite. A coefficient is 0 beyond a side".to_owned()
        } else if survey.has_bad_diagonal || survey.upper_bound == 0.0 {
            "is not positive definite: the weight of `at` in the cell itself must be positive"
                .to_owned()
        } else {
            return Ok(survey);
        };
        Err(Error::Invalid(format!("the operator {fault}")))
    }
}

/// A kernel with the stencil in `text`.
pub(super) fn shader(kernel: Kernel, grid: &Grid, text: &str) -> Shader {
    let vector = |[x, y, z]: [usize; 3]| format!("vec3({x}i, {y}i, {z}i)");
    let reach = [0, 1, 2].map(|axis| if axis < grid.axes() { grid.operator_reach() } else { 0 });
    kernel
        .shader(grid.number_type())
        .import("solve/operator/custom")
        .constant("REACH", vector(reach))
        .constant("CELLS", vector(grid.extent()))
        .after_user_text(text.to_owned(), SHOWN)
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
             neighbour weighs it, and sources belong in the right-hand side"
                .to_owned(),
        ));
    }
    Ok(())
}
