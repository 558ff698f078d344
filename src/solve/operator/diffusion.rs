//! The operator s·u − ∇·(k∇u).

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::coefficient::Sign;
use super::fluxes::{Faces, FluxKernels};
use super::sides::periodic_axes;
use super::{
    Coefficient, Condition, DiffusionForm, Form, Operator, Pieces, SideData, Survey,
    fill_whole_halo,
};
use crate::exchange::{Plan, Rule};
use crate::gpu::Kernel;
use crate::gpu::{Precision, Stream};
use crate::grid::{Field, Grid, Reduction, Sides, Sweep, Tiling, Totals, Window};
use crate::{Error, Result};

const FACES: Kernel = Kernel("solve/operator/faces");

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
            material: Material::Conductivity(1.0.into()),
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

#[derive(Debug, Clone)]
enum Material<'a> {
    Conductivity(Coefficient<'a>),
    Resistivity(Coefficient<'a>),
    /// For each axis.
    Faces(Vec<&'a [f64]>),
}

/// What was seen while the faces were formed.
struct Formed {
    has_walls: bool,
    has_open_dirichlet_face: bool,
}

impl<'a> DiffusionBuilder<'a> {
    /// Sets k, which is 1 by default and may not be negative.
    pub fn conductivity(self, k: impl Into<Coefficient<'a>>) -> Self {
        Self { material: Material::Conductivity(k.into()), ..self }
    }

    /// Sets 1/k in place of k.
    pub fn resistivity(self, reciprocal_k: impl Into<Coefficient<'a>>) -> Self {
        Self { material: Material::Resistivity(reciprocal_k.into()), ..self }
    }

    /// Sets k on the faces across each axis, x first, in place of the cells' k. Faces are in the order of
    /// cells, with one more along their axis. On a periodic axis the last is the first again.
    pub fn face_conductivity<const AXES: usize>(self, k: [&'a [f64]; AXES]) -> Self {
        Self { material: Material::Faces(k.to_vec()), ..self }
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
    /// in single precision.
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
        let high_faces = self.checked_high_faces(periodic)?;
        let mut form = DiffusionForm {
            uniform_shift,
            sides: SideData::new(grid, self.sides, &high_faces)?,
            has_walls: false,
            effective_spacing: self.effective(spacing),
            pieces: None,
        };
        let shift = grid.number_type().number(uniform_shift.unwrap_or_default());
        let (uniforms, unfinished) =
            (grid.gpus().shared_of(&shift)?, Form::Diffusion(form.clone()));
        let mut operator = Operator::unsurveyed(weights, uniforms, unfinished, periodic);

        let Formed { has_walls, has_open_dirichlet_face } = self.form_faces(&operator)?;
        if uniform_shift.is_none() {
            let shift = self.shift.on(grid, "the shift")?;
            fill_whole_halo(&shift)?;
            grid.gpus().submit(&shift.copy_to(&operator.weights)?)?;
        }
        operator.survey = self.survey(&operator)?;
        let pieces = match operator.survey {
            Survey { lacks_shift_somewhere: false, .. } => None,
            _ if has_walls => Pieces::find(&operator, tolerance)?,
            Survey { largest_shift, .. } if largest_shift > 0.0 || has_open_dirichlet_face => None,
            _ => Some(Pieces::whole(grid, tolerance)),
        };
        (form.has_walls, form.pieces) = (has_walls, pieces.map(Arc::new));
        operator.form = Form::Diffusion(form);
        Ok(Diffusion { operator, flux_kernels: Mutex::default() })
    }

    fn checked_imbalance_tolerance(&self) -> Result<f64> {
        let roundings = if self.grid.number_type() == Precision::Single { 64.0 } else { 1.0 };
        match self.imbalance_tolerance.unwrap_or(roundings * f64::from(f32::EPSILON)) {
            share if share >= 0.0 => Ok(share),
            share => Err(Error::Invalid(format!(
                "the imbalance tolerance is {share}; it may not be negative"
            ))),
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

    /// The conductivities on each axis's high side, if the faces' are given.
    fn checked_high_faces(&self, periodic: [bool; 3]) -> Result<Vec<Vec<f64>>> {
        let (grid, Material::Faces(all)) = (self.grid, &self.material) else {
            return Ok(Vec::new());
        };
        if all.len() != grid.axes() {
            let (axes, given) = (grid.axes(), all.len());
            let message = format!("a grid of {grid} needs {axes} arrays of faces, not {given}");
            return Err(Error::Invalid(message));
        }
        let high_side = |(axis, k): (usize, &&[f64])| {
            let faces = Faces::across(grid, axis);
            faces.check(k, periodic[axis]).map(|()| faces.on_high_side(k))
        };
        all.iter().enumerate().map(high_side).collect()
    }

    /// Faces can make one axis conduct better than another, as a smaller spacing would.
    fn effective(&self, mut spacing: [f64; 3]) -> [f64; 3] {
        let Material::Faces(all) = &self.material else { return spacing };
        for (spacing, k) in spacing.iter_mut().zip(all) {
            // The geometric mean of a sample, whose stride suits no pattern in the grid.
            let sample = k.iter().step_by(if k.len() > 1 << 20 { 101 } else { 1 });
            let logarithms: Vec<_> = sample.filter(|k| **k > 0.0).map(|k| k.ln()).collect();
            *spacing /= (0.5 * logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
            // No face is open.
            *spacing = spacing.min(f64::MAX);
        }
        spacing
    }

    /// The material on the device, its planes and its name.
    fn uploaded_material(&self) -> Result<(Field, usize, &'static str)> {
        let (coefficient, role) = match &self.material {
            Material::Conductivity(k) => (k, "the conductivity"),
            Material::Resistivity(reciprocal) => (reciprocal, "the resistivity"),
            Material::Faces(all) => {
                let planes = self.grid.planes(all.len())?;
                for (axis, k) in all.iter().enumerate() {
                    let faces = Faces::across(self.grid, axis);
                    planes.write_plane_rows(axis, |cell, row| {
                        row.copy_from_slice(&k[faces.index_of(cell)..][..row.len()]);
                    })?;
                }
                return Ok((planes, all.len(), "the conductivity on the low x face"));
            }
        };
        Ok((coefficient.on(self.grid, role)?, 1, role))
    }

    /// Each subdomain forms the faces in its halo too, since no neighbour holds those on the sides.
    fn form_faces(&self, operator: &Operator) -> Result<Formed> {
        let (grid, (material, planes, role)) = (self.grid, self.uploaded_material()?);
        let halo = grid.partition().cut_halo().filter(|_| operator.has_deep_halo()).unwrap_or(1);
        let depth = [0, 1, 2].map(|axis| match grid.split()[axis] {
            1 => usize::from(operator.periodic[axis]),
            _ => halo,
        });
        let rules = operator.rules(Rule::Untouched);
        let plan = Plan::of_fields(grid, (depth, halo > 1), rules, [1, planes])?;

        let is_resistivity = matches!(self.material, Material::Resistivity(_));
        let shader = FACES
            .shader(grid.number_type())
            .constant("AXES", grid.axes())
            .constant("GIVEN", matches!(self.material, Material::Faces(_)))
            .constant("RESISTIVITY", is_resistivity)
            .constant("HARMONIC", self.face_mean == FaceMean::Harmonic);
        let (tiling, window) = (Tiling::default_for(grid), Window::Grown(halo - 1));
        let sweep = Sweep::over(grid, shader, tiling, window, Some(Reduction::Maxima(3)))?;
        let [faults, walls, dirichlet_weight] = Totals::of(grid, sweep)?.after(
            &plan.of([&material])?.whole(),
            &operator.bindings(&[("material", &material)]),
            &mut Stream::new(grid.gpus())?,
        )?;
        if faults != 0.0 {
            let sign = if is_resistivity { Sign::Positive } else { Sign::NotNegative };
            sign.check_cells((&material, 0), role)?;
            return Err(self.out_of_range());
        }
        Ok(Formed { has_walls: walls != 0.0, has_open_dirichlet_face: dirichlet_weight > 0.0 })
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
