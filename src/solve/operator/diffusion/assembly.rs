//! From a description to the matrix on the device, and to what solvers can know of it.

use std::sync::{Arc, Mutex};

use super::faces::FaceSurvey;
use super::{Diffusion, DiffusionBuilder};
use crate::array::Field;
use crate::grid::{Axis, Volumes};
use crate::solve::operator::coefficient::Sign;
use crate::solve::operator::material::effective_spacing;
use crate::solve::operator::runs::Runs;
use crate::solve::operator::sides::periodic_axes;
use crate::solve::operator::survey::Fault;
use crate::solve::operator::velocity::{self, VelocitySurvey};
use crate::solve::operator::{
    Coefficient, DiffusionForm, Discretisation, Form, Operator, Pieces, SideData, Survey,
    fill_whole_halo, held, paths,
};
use crate::{Error, Result};

impl DiffusionBuilder<'_> {
    pub(super) fn assemble(&self) -> Result<Diffusion> {
        let (grid, tolerance) = (self.grid, self.checked_imbalance_tolerance()?);
        let (mut operator, mut form) = self.allocate()?;
        let (discretisation, periodic) = (form.discretisation.clone(), operator.periodic);

        // Made first, so that it is compiled beside the faces' kernel.
        let survey_kernel = operator.survey_kernel()?;
        let faces = self.form_faces(&operator)?;
        let shift = if form.uniform_shift.is_none() { self.form_shift(&operator)? } else { None };
        operator.survey = self
            .checked_survey(Survey::take(&survey_kernel, grid, &operator.bindings(&[]))?, shift)?;
        let diffusive = operator.survey;
        if !self.material.is_isotropic() {
            form.effective_spacing = effective_spacing(&operator)?;
        }
        if let (Some(held), Some(planes)) = (self.held, &discretisation.held) {
            held.upload(planes, &operator.halos_of_planes(2)?)?;
        }
        let mut flow = VelocitySurvey::default();
        if let Some(velocities) = &discretisation.velocities {
            flow = self.velocity.form(
                &discretisation,
                velocities,
                &operator.halos_of_planes(grid.axes())?,
                periodic,
            )?;
            operator.velocities = Some(velocities.alias());
            // Elimination keeps this survey's bounds true.
            operator.survey = self.checked_survey(operator.take_survey()?, None)?;
            form.speed = flow.speed;
            form.converges = velocity::converges(&discretisation)?;
        }
        let meets_itself = (0..3).any(|axis| periodic[axis] && grid.extent()[axis] == 1);
        if discretisation.held.is_some() || flow.has_open_inflow || flow.speed > 0.0 && meets_itself
        {
            form.largest_held =
                held::eliminate(&mut operator, &discretisation, Diffusion::planes_on(grid))?;
        }

        let has_anchor =
            diffusive.largest_shift > 0.0 || faces.has_open_side || form.largest_held.is_some();
        let is_plainly_regular = has_anchor && !faces.has_walls && !flow.has_one_way_face;
        if diffusive.least_shift == 0.0 && flow.speed > 0.0 && !is_plainly_regular {
            paths::check_regular(&discretisation, &self.velocity.names())?;
        }
        let pieces = match diffusive.least_shift {
            0.0 if faces.has_walls => {
                let runs = Runs::read(
                    &discretisation,
                    form.uniform_shift.is_none(),
                    operator.bindings(&[]),
                )?;
                Pieces::find(grid, runs, tolerance)?
            }
            0.0 if !has_anchor && flow.speed == 0.0 => Some(Pieces::whole(grid, tolerance)),
            _ => None,
        };
        form.pieces = pieces.map(Arc::new);
        self.set_bounds(&mut form, &faces, &diffusive)?;
        operator.form = Form::Diffusion(Box::new(form));
        Ok(Diffusion { operator, flux_halo: Mutex::default() })
    }

    /// Checks what is on the host. The operator has zeros, and a copy of the form.
    fn allocate(&self) -> Result<(Operator, DiffusionForm)> {
        let (grid, planes) = (self.grid, Diffusion::planes_on(self.grid));
        let periodic = periodic_axes(grid, self.sides)?;
        let (uniform_shift, spacing) = (self.uniform_shift()?, grid.checked_spacing()?);
        let is_off_centre = |axis: usize| grid.is_staggered(axis) && grid.is_uneven_along(axis);
        if let Some(axis) = Axis::ALL.into_iter().find(|&axis| is_off_centre(axis as usize)) {
            return Err(Error::Invalid(format!(
                "the faces across {axis} are not the centres of their volumes, as the widths vary; use a `CellKernel` \
                 and a `ColumnSolver`"
            )));
        }
        let weights = grid.planes(planes + usize::from(uniform_shift.is_none()))?;
        let conductivities = self.material.checked_high_faces(grid, periodic)?;
        let velocities = self.velocity.checked_high_faces(grid, periodic)?;
        let discretisation = Discretisation {
            weights: weights.alias(),
            velocities: self.velocity.is_given().then(|| grid.planes(planes)).transpose()?,
            held: self.held.map(|_| grid.planes(2)).transpose()?,
            sides: SideData::new(grid, self.sides, [&conductivities, &velocities])?,
            volumes: Volumes::of(grid)?,
        };
        let form = DiffusionForm {
            uniform_shift,
            discretisation: Arc::new(discretisation),
            largest_held: None,
            speed: 0.0,
            converges: false,
            effective_spacing: spacing,
            inverse_bound: f64::INFINITY,
            open_inverse_bound: f64::INFINITY,
            least_coefficient: 0.0,
            roughness: f64::INFINITY,
            pieces: None,
        };
        let shift =
            grid.gpus().shared_of(&grid.number_type().number(uniform_shift.unwrap_or_default()))?;
        let unfinished = Form::Diffusion(Box::new(form.clone()));
        Ok((Operator::unsurveyed(weights, shift, unfinished, periodic), form))
    }

    /// Fills the shift's plane, and returns the caller's values.
    fn form_shift(&self, operator: &Operator) -> Result<Option<Field>> {
        let grid = self.grid;
        let given = match self.shift {
            Coefficient::Uniform(0.0) => return Ok(None),
            shift => shift.on(grid, "the shift")?,
        };
        let mut shift = given.alias();
        if grid.is_uneven() {
            shift = grid.zeros()?;
            shift.copy_from(&given)?;
            grid.weigh(&shift, false)?;
        }
        fill_whole_halo(&shift)?;
        grid.gpus().submit(&shift.copy_to(&operator.weights)?)?;
        Ok(Some(given))
    }

    /// Fills in the bounds of `form`, and checks for underflow. `diffusive` is the survey without the velocity.
    fn set_bounds(
        &self,
        form: &mut DiffusionForm,
        faces: &FaceSurvey,
        diffusive: &Survey,
    ) -> Result<()> {
        self.bound_by_comparison(form, faces, diffusive);
        if self.velocity.is_given() {
            (form.inverse_bound, form.open_inverse_bound, form.roughness) =
                (f64::INFINITY, f64::INFINITY, f64::INFINITY);
            form.least_coefficient = form
                .least_coefficient
                .min(Some(form.speed).filter(|&it| it > 0.0).unwrap_or(f64::MAX));
        }
        self.check_underflow(form, faces, diffusive)
    }

    fn checked_imbalance_tolerance(&self) -> Result<Option<f64>> {
        match self.imbalance_tolerance {
            Some(share) if share < 0.0 || share.is_nan() => Err(Error::Invalid(format!(
                "the imbalance tolerance is {share}; it may not be negative"
            ))),
            tolerance => Ok(tolerance),
        }
    }

    /// The matrix's shift, if one number serves for it.
    fn uniform_shift(&self) -> Result<Option<f64>> {
        let is_plain = !self.grid.is_uneven() && self.held.is_none() && !self.velocity.is_given();
        match self.shift {
            Coefficient::Uniform(shift) if Sign::NotNegative.admits(shift) => {
                Ok(is_plain.then_some(shift))
            }
            Coefficient::Uniform(shift) => Err(Error::Invalid(format!(
                "the shift is {shift}; it must be finite and not negative"
            ))),
            _ => Ok(None),
        }
    }

    fn checked_survey(&self, survey: Survey, shift: Option<Field>) -> Result<Survey> {
        if survey.fault != Some(Fault::BadEntry) {
            return Ok(survey);
        }
        shift.iter().try_for_each(|shift| Sign::NotNegative.check_cells(shift, 0, "the shift"))?;
        Err(self.out_of_range())
    }

    pub(super) fn out_of_range(&self) -> Error {
        let precision = self.grid.number_type();
        Error::Invalid(format!(
            "the shift, or conductivity over squared spacing, is too large for {precision} precision; \
             rescale the problem"
        ))
    }
}
