//! The matrices that solvers work on: diffusion, and users' own.

mod coefficient;
mod custom;
mod diffusion;
mod discretisation;
mod disjoint_sets;
mod face_values;
mod flags;
mod fluxes;
mod held;
mod material;
mod paths;
mod pieces;
mod runs;
mod sides;
mod survey;
mod user_stencil;
mod velocity;

use std::sync::{Arc, Mutex};

pub use coefficient::Coefficient;
pub use custom::CustomOperator;
pub use diffusion::{Diffusion, DiffusionBuilder, FaceMean};
pub(super) use discretisation::Discretisation;
pub use fluxes::Flow;
pub use held::Mask;
pub(super) use pieces::Pieces;
pub use sides::Condition;
pub(super) use sides::SideData;
pub(super) use survey::Survey;
pub use velocity::Advection;

use super::Apply;
use crate::array::Field;
use crate::exchange::{ExchangePlan, Rule};
use crate::gpu::{Kernel, Program, Shader, Shared, UserCode, lock};
use crate::grid::{Bind, Grid, Reduction, Sides, Sweep, Tiling, Totals};
use crate::{Error, Precision, Result};

const APPLY: Kernel = Kernel("solve/operator/apply");
const SURVEY: Kernel = Kernel("solve/operator/survey");

/// A matrix on a grid's cells. A [`Diffusion`] is one, and [`CustomOperator`] builds others.
#[derive(Debug)]
pub struct Operator {
    /// The planes that the stencil reads.
    pub(super) weights: Field,
    /// The planes of face velocities, if there is a flow.
    velocities: Option<Field>,
    uniforms: Shared,
    form: Form,
    pub(super) periodic: [bool; 3],
    pub(super) survey: Survey,
    /// What [`Operator::apply`] keeps between calls.
    apply_kernel: Mutex<Option<(Sweep, ExchangePlan)>>,
    apply_lock: Mutex<()>,
}

#[derive(Debug, Clone)]
enum Form {
    Diffusion(Box<DiffusionForm>),
    Custom(CustomForm),
}

#[derive(Debug, Clone)]
struct CustomForm {
    code: Arc<UserCode>,
    is_symmetric: bool,
    /// The diffusion operator whose multigrid preconditions it.
    approximation: Option<Arc<Operator>>,
}

/// What solvers can know of a diffusion operator, beyond its stencil.
#[derive(Debug, Clone)]
pub(super) struct DiffusionForm {
    pub uniform_shift: Option<f64>,
    pub discretisation: Arc<Discretisation>,
    /// The largest magnitude of a held value, if some cell is held.
    pub largest_held: Option<f64>,
    /// The largest velocity, in the units of the weights.
    pub speed: f64,
    /// Whether the flow gathers somewhere, by more than rounding explains.
    pub converges: bool,
    /// The spacing that would couple cells as strongly along each axis, if k were the same along all.
    pub effective_spacing: [f64; 3],
    /// A bound on max|A⁻¹r| over ‖r‖₂, which may be infinite.
    pub inverse_bound: f64,
    /// The bound `inverse_bound`, if walls were open.
    pub open_inverse_bound: f64,
    /// The least weight or shift that is not zero.
    pub least_coefficient: f64,
    /// The geometric cycle falls short of no error by much more than this factor. It is the spread of the
    /// coefficients, and more if walls can make a path long.
    pub roughness: f64,
    /// `None` unless the matrix is singular.
    pub pieces: Option<Arc<Pieces>>,
}

impl DiffusionForm {
    pub fn sides(&self) -> &SideData {
        &self.discretisation.sides
    }
}

impl AsRef<Operator> for Operator {
    fn as_ref(&self) -> &Operator {
        self
    }
}

impl Operator {
    fn unsurveyed(weights: Field, uniforms: Shared, form: Form, periodic: [bool; 3]) -> Self {
        let (velocities, survey, apply_kernel, apply_lock) = Default::default();
        Self { weights, velocities, uniforms, form, periodic, survey, apply_kernel, apply_lock }
    }

    /// The grid that the operator works on.
    pub fn grid(&self) -> &Grid {
        self.weights.grid()
    }

    /// Whether CG, Chebyshev and PPCG can take the operator. They cannot if it has a velocity, or was
    /// [declared non-symmetric](CustomOperator::non_symmetric).
    pub fn is_symmetric(&self) -> bool {
        match &self.form {
            Form::Diffusion(_) => self.velocities.is_none(),
            Form::Custom(form) => form.is_symmetric,
        }
    }

    /// Queues `output` = A·`input`, as if every value on the sides and in held cells were zero. Held cells get
    /// zero. Only the first call allocates.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a field lies on another grid, or if the device fails.
    pub fn apply(&self, input: &Field, output: &mut Field) -> Result<()> {
        self.grid().check_owns(input, "the input")?;
        self.grid().check_owns(output, "the output")?;
        if input.store.shares_memory_with(&output.store) {
            return Err(Error::Invalid("the input and the output share a buffer".to_owned()));
        }
        // Threads take turns, as they share the plan's staging buffers.
        let _guard = lock(&self.apply_lock);
        self.grid().gpus().submit(&self.program(input, output, output)?)?;
        // The rows are multiplied by the volumes.
        self.diffusion().map_or(Ok(()), |_| self.grid().weigh(output, true))
    }

    /// The kernel for [`Survey::take`]. It can be made before the weights are filled.
    fn survey_kernel(&self) -> Result<Totals<8>> {
        let is_plain = self.diffusion().is_some() && self.is_symmetric();
        let jumps = if is_plain { "solve/operator/jumps" } else { "solve/operator/no_jumps" };
        let (grid, shader) = (self.grid(), self.shader(SURVEY).import(jumps));
        Totals::new(grid, shader, Tiling::for_many_sums(grid), Reduction::Maxima)
    }

    fn take_survey(&self) -> Result<Survey> {
        Survey::take(&self.survey_kernel()?, self.grid(), &self.bindings(&[]))
    }

    pub(super) fn alias(&self) -> Self {
        let (weights, uniforms) = (self.weights.alias(), self.uniforms.clone());
        let unsurveyed = Self::unsurveyed(weights, uniforms, self.form.clone(), self.periodic);
        let velocities = self.velocities.as_ref().map(Field::alias);
        Self { survey: self.survey, velocities, ..unsurveyed }
    }

    /// The shell of this diffusion operator times `factor`, on `weights` that the caller fills.
    pub(super) fn scaled(&self, factor: f64, weights: Field) -> Result<Self> {
        let mut form = self.form.clone();
        let shift = self.uniform_shift().map(|shift| shift * factor);
        if let Form::Diffusion(form) = &mut form {
            form.uniform_shift = shift;
        }
        let grid = weights.grid();
        let uniforms =
            grid.gpus().shared_of(&grid.number_type().number(shift.unwrap_or_default()))?;
        let Survey { upper_bound, least_diagonal, largest_shift, .. } = self.survey;
        let [upper_bound, least_diagonal, largest_shift] =
            [upper_bound, least_diagonal, largest_shift].map(|value| value * factor);
        let survey = Survey { upper_bound, least_diagonal, largest_shift, ..self.survey };
        Ok(Self { survey, ..Self::unsurveyed(weights, uniforms, form, self.periodic) })
    }

    pub(super) fn diffusion(&self) -> Option<&DiffusionForm> {
        match &self.form {
            Form::Diffusion(form) => Some(form),
            Form::Custom(_) => None,
        }
    }

    /// The diffusion operator from which multigrid's levels come, if there is one.
    pub(super) fn approximation(&self) -> Option<&Self> {
        match &self.form {
            Form::Diffusion(_) => Some(self),
            Form::Custom(form) => form.approximation.as_deref(),
        }
    }

    pub(super) fn uniform_shift(&self) -> Option<f64> {
        self.diffusion()?.uniform_shift
    }

    pub(super) fn pieces(&self) -> Option<&Pieces> {
        self.diffusion()?.pieces.as_deref()
    }

    /// Without a Dirichlet or a Robin side, a uniform shift is exactly the smallest eigenvalue.
    pub(super) fn smallest_eigenvalue(&self) -> Option<f64> {
        let form = self.diffusion()?;
        form.uniform_shift.filter(|&shift| shift > 0.0 && !form.sides().has_anchor())
    }

    /// The power of two whose square puts the diagonal's two extremes on either side of 1.
    pub(super) fn root_of_scale(&self) -> f64 {
        let middle = (self.survey.upper_bound.log2() + self.survey.least_diagonal.log2()) / 2.0;
        let most = self.grid().number_type().safe_exponent() / 2;
        2.0_f64.powi(-((middle / 2.0) as i32).clamp(-most, most))
    }

    /// Whether the weights are known throughout the halo, so that steps can be repeated there.
    pub(super) fn has_deep_halo(&self) -> bool {
        let is_whole = |form: &DiffusionForm| form.discretisation.held.is_none();
        self.diffusion().is_some_and(is_whole) && self.is_symmetric() && self.periodic == [false; 3]
    }

    /// Whether the kernels and exchanges of a solver for `other` serve this one too.
    pub(super) fn is_shaped_as(&self, other: &Self) -> bool {
        let shape = |operator: &Self| {
            let shaders = |it: &Self| {
                (it.shader(APPLY), it.diffusion().map(|form| form.discretisation.shader(APPLY)))
            };
            (
                shaders(operator),
                operator.approximation().map(shaders),
                operator.periodic,
                operator.is_symmetric(),
            )
        };
        let (own, theirs) = (self.grid(), other.grid());
        let are_even = !own.is_uneven() && !theirs.is_uneven();
        shape(self) == shape(other) && (are_even || (0..3).all(|at| own.has_widths_of(theirs, at)))
    }

    /// Readies `fields` of a solver's own for one application. Their other ghosts stay zero.
    pub(super) fn halos(&self, fields: usize) -> Result<ExchangePlan> {
        self.plan(self.grid(), Rule::Untouched, [fields, 1])
    }

    /// As [`Operator::halos`], for one of the caller's fields, whose ghosts another operator may have filled.
    pub(super) fn external_halo(&self) -> Result<ExchangePlan> {
        self.plan(self.grid(), Rule::Fixed([0; 4]), [1, 1])
    }

    /// As [`Operator::halos`], for the planes of one field.
    pub(super) fn halos_of_planes(&self, planes: usize) -> Result<ExchangePlan> {
        self.plan(self.grid(), Rule::Untouched, [1, planes])
    }

    /// As [`Operator::halos`], for one field in f32.
    pub(super) fn halo_in_f32(&self) -> Result<ExchangePlan> {
        self.plan(&self.grid().clone().precision(Precision::Single), Rule::Untouched, [1, 1])
    }

    /// How far the stencil reads along each axis.
    pub(super) fn reach(&self) -> [usize; 3] {
        let reach = if self.diffusion().is_none() { self.grid().operator_reach() } else { 1 };
        [0, 1, 2].map(|axis| if axis < self.grid().axes() { reach } else { 0 })
    }

    fn plan(&self, grid: &Grid, otherwise: Rule, counts: [usize; 2]) -> Result<ExchangePlan> {
        ExchangePlan::of_fields(
            grid,
            self.reach(),
            self.diffusion().is_none(),
            self.rules(otherwise),
            counts,
        )
    }

    fn rules(&self, otherwise: Rule) -> Sides<Rule> {
        Sides(self.periodic.map(|wraps| [if wraps { Rule::Periodic } else { otherwise }; 2]))
    }

    /// A kernel with this operator's stencil.
    pub(super) fn shader(&self, kernel: Kernel) -> Shader {
        let grid = self.grid();
        match &self.form {
            Form::Diffusion(form) => kernel
                .shader(grid.number_type())
                .import(match self.velocities {
                    Some(_) => "solve/operator/advection",
                    None => "solve/operator/diffusion",
                })
                .constant("THREE_D", grid.axes() == 3)
                .constant("SHIFT_FIELD", form.uniform_shift.is_none()),
            Form::Custom(form) => user_stencil::shader(kernel, grid, &form.code),
        }
    }

    /// What the operator's kernels read, followed by `fields`.
    pub(super) fn bindings<'a>(
        &'a self,
        fields: &[(&'a str, &'a Field)],
    ) -> Vec<(&'a str, Bind<'a>)> {
        let mut bindings = vec![("weights", (&self.weights).into())];
        match &self.form {
            Form::Diffusion(form) => {
                bindings.push(("uniform_shift", (&self.uniforms).into()));
                bindings.extend(self.velocities.iter().map(|field| ("velocities", field.into())));
                bindings.extend(form.sides().bindings());
            }
            Form::Custom(_) => bindings.push(("params", (&self.uniforms).into())),
        }
        bindings.extend(fields.iter().map(|&(name, field)| (name, field.into())));
        bindings
    }
}

impl Apply for Operator {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        let mut kept = lock(&self.apply_kernel);
        let grid = self.grid();
        let (sweep, halo) = match &mut *kept {
            Some(kept) => kept,
            None => kept.insert((
                Sweep::new(grid, self.shader(APPLY), Tiling::default_for(grid))?,
                self.external_halo()?,
            )),
        };
        let bindings = self.bindings(&[("input", input), ("output", output)]);
        Ok([halo.of([input])?.whole(), sweep.bind(&bindings)?].concat())
    }
}

/// Fills all layers of the halo of a field that never changes, for steps that are repeated in the halo.
pub(super) fn fill_whole_halo(field: &Field) -> Result<()> {
    let grid = field.grid();
    let Some(depth) = grid.partition().cut_halo() else { return Ok(()) };
    grid.gpus().submit(&ExchangePlan::between_parts(grid, depth, [1, 1])?.of([field])?.whole())
}
