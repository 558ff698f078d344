//! The operator s·u − ∇·(k∇u).

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::coefficient::Sign;
use super::comparison::{self, Line};
use super::fluxes::FluxKernels;
use super::material::{Material, Source, effective_spacing};
use super::sides::periodic_axes;
use super::{
    Coefficient, Condition, DiffusionForm, Form, Operator, Pieces, SideData, Survey,
    fill_whole_halo,
};
use crate::exchange::{Plan, Rule};
use crate::gpu::Kernel;
use crate::gpu::Stream;
use crate::grid::{Axis, Grid, Reduction, Sides, Sweep, Tiling, Totals, Window};
use crate::{Error, Result};

const FACES: Kernel = Kernel("solve/operator/faces");
/// A path round walls may be as long as the grid is wide, many times over.
const DETOURS: f64 = 50.0;

/// How a face gets its conductivity from its two cells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaceMean {
    /// Exact for layered materials. A cell with k = 0 is a wall.
    #[default]
    Harmonic,
    /// As in TeaLeaf.
    Arithmetic,
}

/// The operator s·u − ∇·(k∇u) on cell centres, by finite volumes, with the conditions on its sides.
///
/// On a connected piece of the grid with no shift and no Dirichlet side, solvers give the answer of zero
/// mean, and the right-hand side must balance. A cell with k = s = 0 needs f = 0, and gets u = 0.
///
/// ```
/// use halocline::{Axis, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop};
///
/// // A rod that is held at 0 and 1.
/// let grid = Grid::new(&Gpus::best()?, [10])?.spacing([0.1]);
/// let ends = Sides::all(Condition::Dirichlet(0.0)).high(Axis::X, Condition::Dirichlet(1.0));
/// let rod = Diffusion::new(&grid).conductivity(2.0).sides(ends).build()?;
/// let mut u = grid.zeros()?;
/// Solver::auto(&rod)?.solve(&grid.zeros()?, &mut u, Stop::relative_to_rhs(1e-12))?;
/// assert!((u.download()?[2] - 0.25).abs() < 1e-10);
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug)]
pub struct Diffusion {
    operator: Operator,
    pub(super) flux_kernels: Mutex<FluxKernels>,
}

impl Deref for Diffusion {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.operator
    }
}

impl AsRef<Operator> for Diffusion {
    fn as_ref(&self) -> &Operator {
        &self.operator
    }
}

impl Diffusion {
    /// Starts to describe an operator on `grid`.
    #[expect(clippy::new_ret_no_self, reason = "reads best at the head of the chain")]
    pub fn new(grid: &Grid) -> DiffusionBuilder<'_> {
        DiffusionBuilder {
            grid,
            material: Material::default(),
            face_mean: FaceMean::default(),
            shift: 0.0.into(),
            sides: Sides::all(Condition::Neumann(0.0)),
            imbalance_tolerance: None,
        }
    }

    /// The fields of face weights, which share a buffer. One dimension is a single row of two.
    pub(crate) fn planes_on(grid: &Grid) -> usize {
        grid.axes().max(2)
    }
}

/// Describes a [`Diffusion`] operator.
#[derive(Debug, Clone)]
#[must_use]
pub struct DiffusionBuilder<'a> {
    grid: &'a Grid,
    material: Material<'a>,
    face_mean: FaceMean,
    shift: Coefficient<'a>,
    sides: Sides<Condition<'a>>,
    imbalance_tolerance: Option<f64>,
}

/// What was seen while the faces were formed.
struct Formed {
    has_walls: bool,
    has_open_dirichlet_face: bool,
    /// Whether an open face's weight has become zero.
    has_underflowed: bool,
    /// Along each axis, as between cells. It is infinite if no face is open.
    least_weights: [f64; 3],
}

impl<'a> DiffusionBuilder<'a> {
    /// Sets k, which is 1 by default and may not be negative.
    pub fn conductivity(self, k: impl Into<Coefficient<'a>>) -> Self {
        Self { material: self.material.throughout(Source::Conductivity(k.into())), ..self }
    }

    /// Sets 1/k in place of k.
    pub fn resistivity(self, reciprocal_k: impl Into<Coefficient<'a>>) -> Self {
        Self {
            material: self.material.throughout(Source::Resistivity(reciprocal_k.into())),
            ..self
        }
    }

    /// Sets k on the faces across each axis, x first, in place of the cells' k. Faces are in the order of
    /// cells, with one more along their axis. On a periodic axis the last is the first again.
    pub fn face_conductivity<const AXES: usize>(self, k: [&'a [f64]; AXES]) -> Self {
        Self { material: self.material.on_faces(&k), ..self }
    }

    /// Sets k along one axis. It holds whatever is set for all axes, before or after.
    pub fn conductivity_along(self, axis: Axis, k: impl Into<Coefficient<'a>>) -> Self {
        Self { material: self.material.along(axis, Source::Conductivity(k.into())), ..self }
    }

    /// The same, with k on the faces across that axis, laid out as for [`DiffusionBuilder::face_conductivity`].
    pub fn face_conductivity_along(self, axis: Axis, k: &'a [f64]) -> Self {
        Self { material: self.material.along(axis, Source::Faces(k)), ..self }
    }

    /// Sets how a face's k follows from its cells'.
    pub fn face_mean(self, face_mean: FaceMean) -> Self {
        Self { face_mean, ..self }
    }

    /// Sets s, such as 1/Δt for a backward Euler step. It is 0 by default and may not be negative.
    pub fn shift(self, s: impl Into<Coefficient<'a>>) -> Self {
        Self { shift: s.into(), ..self }
    }

    /// Sets the conditions on the sides, which are insulated by default.
    pub fn sides(self, sides: Sides<Condition<'a>>) -> Self {
        Self { sides, ..self }
    }

    /// Sets the |Σf|/Σ|f| up to which a singular piece counts as balanced. Solvers drop the mean that is
    /// left, so 1 accepts any f. The default allows for data that was rounded to f32: 1.2e-7, or 7.6e-6
    /// in single precision. By default a solver also forgives the rounding of the largest f that it has seen.
    pub fn imbalance_tolerance(self, share: f64) -> Self {
        Self { imbalance_tolerance: Some(share), ..self }
    }

    /// Forms the face weights on the device, and blocks until they are checked.
    ///
    /// # Errors
    /// [`Error::Invalid`] names a coefficient or a side's value that cannot be used, and its cell. Others
    /// come from allocating, as for [`Grid::zeros`].
    pub fn build(self) -> Result<Diffusion> {
        let (grid, tolerance) = (self.grid, self.checked_imbalance_tolerance()?);
        let periodic = periodic_axes(grid, self.sides)?;
        let uniform_shift = self.uniform_shift()?;
        let spacing = grid.checked_spacing()?;
        let weights =
            grid.planes(Diffusion::planes_on(grid) + usize::from(uniform_shift.is_none()))?;
        let high_faces = self.material.checked_high_faces(grid, periodic)?;
        let mut form = DiffusionForm {
            uniform_shift,
            sides: SideData::new(grid, self.sides, &high_faces)?,
            effective_spacing: spacing,
            gain: f64::INFINITY,
            open_gain: f64::INFINITY,
            least_coefficient: 0.0,
            roughness: f64::INFINITY,
            pieces: None,
        };
        let shift = grid.number_type().number(uniform_shift.unwrap_or_default());
        let (uniforms, unfinished) =
            (grid.gpus().shared_of(&shift)?, Form::Diffusion(Box::new(form.clone())));
        let mut operator = Operator::unsurveyed(weights, uniforms, unfinished, periodic);

        let formed = self.form_faces(&operator)?;
        if uniform_shift.is_none() {
            let shift = self.shift.on(grid, "the shift")?;
            fill_whole_halo(&shift)?;
            grid.gpus().submit(&shift.copy_to(&operator.weights)?)?;
        }
        operator.survey = self.survey(&operator)?;
        if !self.material.is_isotropic() {
            form.effective_spacing = effective_spacing(&operator)?;
        }
        let pieces = match operator.survey {
            Survey { least_shift, .. } if least_shift > 0.0 => None,
            _ if formed.has_walls => Pieces::find(&operator, tolerance)?,
            Survey { largest_shift, .. }
                if largest_shift > 0.0 || formed.has_open_dirichlet_face =>
            {
                None
            }
            _ => Some(Pieces::whole(grid, tolerance)),
        };
        form.pieces = pieces.map(Arc::new);
        self.compare(&mut form, &formed, &operator.survey);
        self.check_underflow(&form, &formed, &operator.survey)?;
        operator.form = Form::Diffusion(Box::new(form));
        Ok(Diffusion { operator, flux_kernels: Mutex::default() })
    }

    /// Fills in what follows from the operator with the least k and s throughout.
    fn compare(&self, form: &mut DiffusionForm, formed: &Formed, survey: &Survey) {
        let lines = [0, 1, 2].map(|axis| Line {
            cells: self.grid.extent()[axis],
            weight: Some(formed.least_weights[axis])
                .filter(|weight| weight.is_finite())
                .unwrap_or_default(),
            dirichlet_ends: form.sides.dirichlet_ends[axis],
        });
        let is_singular = form.pieces.is_some() && !formed.has_open_dirichlet_face;
        form.open_gain = comparison::gain(lines, survey.least_shift, is_singular);
        form.gain = if formed.has_walls { survey.least_shift.recip() } else { form.open_gain };
        form.least_coefficient =
            formed.least_weights.into_iter().fold(survey.least_positive_shift, f64::min);
        let weights = lines.iter().map(|line| line.weight).filter(|&weight| weight > 0.0);
        // If the axes vary apart, a strong one could hide the spread of a weak one.
        let weight = match self.material.varies_alike() {
            true => weights.sum(),
            false => weights.reduce(f64::min).unwrap_or_default(),
        };
        let widest = self.grid.extent().into_iter().fold(1, usize::max) as f64;
        let detour = if formed.has_walls { DETOURS * widest } else { 1.0 };
        form.roughness = detour * survey.upper_bound / (survey.least_shift + 4.0 * weight);
    }

    /// Refuses a k or s that is lost to underflow, unless the other one drowns it in every cell.
    fn check_underflow(
        &self,
        form: &DiffusionForm,
        formed: &Formed,
        survey: &Survey,
    ) -> Result<()> {
        let precision = self.grid.number_type();
        let drowning = precision.least_normal() / precision.epsilon();
        let finest = self.grid.checked_spacing()?.into_iter().fold(1.0, f64::min);
        let (loses_k, loses_shift) =
            (self.material.underflows(precision), self.shift.underflows(precision));
        // Ranks may hold only their own cells.
        let losses = self.grid.gpus().all_gather([loses_k, loses_shift])?;
        let [loses_k, loses_shift] = [0, 1].map(|which| losses.iter().any(|it| it[which]));
        let least_weight = formed.least_weights.into_iter().fold(f64::MAX, f64::min);
        let (what, instead) = if formed.has_underflowed && survey.least_shift < drowning {
            ("conductivity over squared spacing", "k = 0 makes a wall")
        } else if loses_k && survey.least_shift < drowning / finest / finest {
            ("the conductivity", "k = 0 makes a wall")
        } else if loses_shift
            && (form.pieces.is_some() || least_weight < drowning * self.grid.cells() as f64)
        {
            ("the shift", "it may be 0")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!(
            "{what} is too small for {precision} precision in some cells; rescale the problem ({instead})"
        )))
    }

    fn checked_imbalance_tolerance(&self) -> Result<Option<f64>> {
        match self.imbalance_tolerance {
            Some(share) if share < 0.0 || share.is_nan() => Err(Error::Invalid(format!(
                "the imbalance tolerance is {share}; it may not be negative"
            ))),
            tolerance => Ok(tolerance),
        }
    }

    fn uniform_shift(&self) -> Result<Option<f64>> {
        match self.shift {
            Coefficient::Uniform(shift) if Sign::NotNegative.admits(shift) => Ok(Some(shift)),
            Coefficient::Uniform(shift) => Err(Error::Invalid(format!(
                "the shift is {shift}; it must be finite and not negative"
            ))),
            _ => Ok(None),
        }
    }

    /// Each subdomain forms the faces in its halo too, since no neighbour holds those on the sides.
    fn form_faces(&self, operator: &Operator) -> Result<Formed> {
        let (grid, (material, planes)) = (self.grid, self.material.upload(self.grid)?);
        let halo = grid.partition().cut_halo().filter(|_| operator.has_deep_halo()).unwrap_or(1);
        let depth = [0, 1, 2].map(|axis| match grid.split()[axis] {
            1 => usize::from(operator.periodic[axis]),
            _ => halo,
        });
        let rules = operator.rules(Rule::Untouched);
        let plan = Plan::of_fields(grid, (depth, halo > 1), rules, [1, planes])?;

        let shader = FACES.shader(grid.number_type()).constant("AXES", grid.axes());
        let shader = self
            .material
            .added_to(shader)
            .constant("HARMONIC", self.face_mean == FaceMean::Harmonic);
        let (tiling, window) = (Tiling::default_for(grid), Window::Grown(halo - 1));
        let sweep = Sweep::over(grid, shader, tiling, window, Some(Reduction::Maxima(6)))?;
        let [fault, walls, dirichlet_weight, resistances @ ..] = Totals::<6>::of(grid, sweep)?
            .after(
                &plan.of([&material])?.whole(),
                &operator.bindings(&[("material", &material)]),
                &mut Stream::new(grid.gpus())?,
            )?;
        if fault > 1.0 {
            self.material.check_cells(&material)?;
            return Err(self.out_of_range());
        }
        Ok(Formed {
            has_walls: walls != 0.0,
            has_open_dirichlet_face: dirichlet_weight > 0.0,
            has_underflowed: fault > 0.0,
            least_weights: resistances.map(f64::recip),
        })
    }

    fn survey(&self, operator: &Operator) -> Result<Survey> {
        let survey = Survey::of(operator)?;
        if !survey.has_bad_entry {
            return Ok(survey);
        }
        if operator.uniform_shift().is_none() {
            let shift = (&operator.weights, Diffusion::planes_on(self.grid));
            Sign::NotNegative.check_cells(shift, "the shift")?;
        }
        Err(self.out_of_range())
    }

    fn out_of_range(&self) -> Error {
        let precision = self.grid.number_type();
        Error::Invalid(format!(
            "the shift, or conductivity over squared spacing, is too large for {precision} precision; \
             rescale the problem"
        ))
    }
}
