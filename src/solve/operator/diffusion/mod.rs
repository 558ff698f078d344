//! The operator s·u − ∇·(k∇u).

mod comparison;
mod faces;

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::coefficient::Sign;
use super::material::{Material, Source, effective_spacing};
use super::sides::periodic_axes;
use super::{
    Coefficient, Condition, DiffusionForm, Form, Operator, Pieces, SideData, Survey,
    fill_whole_halo,
};
use crate::exchange::Plan;
use crate::grid::{Axis, Grid, Sides};
use crate::{Error, Field, Result};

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
    /// Made for the first fluxes.
    pub(super) flux_halo: Mutex<Option<Plan>>,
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

    /// Sets k along one axis. It holds whatever is set for all axes, before or after. A field on
    /// [`Grid::faces`] of that axis gives k on the faces.
    pub fn conductivity_along(self, axis: Axis, k: impl Into<Coefficient<'a>>) -> Self {
        let is_on_faces =
            |field: &Field| self.grid.faces(axis).is_ok_and(|faces| faces.is(field.grid()));
        let source = match k.into() {
            Coefficient::Field(field) if is_on_faces(field) => Source::FaceField(field),
            k => Source::Conductivity(k),
        };
        Self { material: self.material.along(axis, source), ..self }
    }

    /// The same, with the host's k on the faces across that axis, laid out as for [`DiffusionBuilder::face_conductivity`].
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
        Ok(Diffusion { operator, flux_halo: Mutex::default() })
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
