//! The operator s·u − ∇·(k∇u).

use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};

use super::{Apply, kernels};
use crate::exchange::Plan;
use crate::gpu::{Kernel, Number, Program, Shader, Shared, lock, wgsl};
use crate::grid::{Bind, Field, Grid, Reduction, Sweep, Tiling, Totals};
use crate::{Error, Result};

/// A coefficient: one value for all cells, or one for each.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Coefficient<'a> {
    /// The same in every cell.
    Uniform(f64),
    /// On the host, x fastest.
    Cells(&'a [f64]),
    /// Already on the device.
    Field(&'a Field),
}

impl From<f64> for Coefficient<'_> {
    fn from(value: f64) -> Self {
        Self::Uniform(value)
    }
}

impl<'a> From<&'a [f64]> for Coefficient<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::Cells(values)
    }
}

impl<'a> From<&'a Vec<f64>> for Coefficient<'a> {
    fn from(values: &'a Vec<f64>) -> Self {
        Self::Cells(values)
    }
}

impl<'a> From<&'a Field> for Coefficient<'a> {
    fn from(field: &'a Field) -> Self {
        Self::Field(field)
    }
}

impl Coefficient<'_> {
    fn on(self, grid: &Grid, role: &str) -> Result<Field> {
        match self {
            Self::Uniform(value) => {
                let mut field = grid.zeros()?;
                field.write_rows(|_, row| row.fill(value))?;
                Ok(field)
            }
            Self::Cells(values) => grid.upload(values),
            Self::Field(field) => grid.check_owns(field, role).map(|()| field.alias()),
        }
    }
}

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

/// The operator s·u − ∇·(k∇u) on cell centres, by finite volumes, with insulated sides.
///
/// It is symmetric and positive definite, and works in one or two dimensions.
#[derive(Debug)]
pub struct Diffusion {
    /// The planes that shaders/solve/diffusion.wgsl describes.
    weights: Field,
    uniforms: Shared,
    /// What [`Diffusion::apply`] keeps between calls.
    applying: Mutex<Option<(Sweep, Plan)>>,
    uniform_shift: Option<f64>,
    /// Gershgorin's bound on the eigenvalues.
    upper_bound: f64,
}

/// Describes a [`Diffusion`] operator.
#[derive(Debug, Clone)]
#[must_use]
pub struct DiffusionBuilder<'a> {
    grid: &'a Grid,
    material: Coefficient<'a>,
    is_resistivity: bool,
    face_mean: FaceMean,
    shift: Coefficient<'a>,
}

/// Mirrors `Uniforms` in shaders/solve/diffusion_uniforms.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Uniforms {
    shift: Number,
    per_x: Number,
    per_y: Number,
}

impl<'a> DiffusionBuilder<'a> {
    /// Sets k, which is 1 by default and may not be negative.
    pub fn conductivity(self, k: impl Into<Coefficient<'a>>) -> Self {
        Self { material: k.into(), is_resistivity: false, ..self }
    }

    /// Sets 1/k in place of k.
    pub fn resistivity(self, reciprocal_k: impl Into<Coefficient<'a>>) -> Self {
        Self { material: reciprocal_k.into(), is_resistivity: true, ..self }
    }

    /// Sets how a face's k follows from its cells'.
    pub fn face_mean(self, face_mean: FaceMean) -> Self {
        Self { face_mean, ..self }
    }

    /// Sets s, such as 1/Δt for a backward Euler step. It may not be negative, nor zero everywhere.
    pub fn shift(self, s: impl Into<Coefficient<'a>>) -> Self {
        Self { shift: s.into(), ..self }
    }

    /// Forms the face weights on the device, and blocks until they are checked.
    ///
    /// # Errors
    /// [`Error::Invalid`] names a coefficient that cannot be used, and its cell. Others come from
    /// allocating, as for [`Grid::zeros`].
    pub fn build(self) -> Result<Diffusion> {
        let grid = self.grid;
        if grid.axes() == 3 {
            return Err(Error::Invalid("diffusion works in one or two dimensions".to_owned()));
        }
        let [hx, hy, _] = grid.checked_spacing()?;
        let uniform_shift = match self.shift {
            Coefficient::Uniform(shift) => Some(shift),
            _ => None,
        };
        let number = |value| grid.number_type().number(value);
        let planes = Diffusion::PLANES + usize::from(uniform_shift.is_none());
        let mut operator = Diffusion {
            weights: grid.planes(planes)?,
            uniforms: grid.gpus().shared_of(&Uniforms {
                shift: number(uniform_shift.unwrap_or_default()),
                per_x: number(1.0 / (hx * hx)),
                per_y: number(1.0 / (hy * hy)),
            })?,
            applying: Mutex::default(),
            uniform_shift,
            upper_bound: 0.0,
        };
        self.form_faces(&operator)?;
        if operator.uniform_shift.is_none() {
            grid.gpus().submit(&self.shift.on(grid, "the shift")?.copy_to(&operator.weights)?)?;
        }
        fill_whole_halo(&operator.weights, planes)?;
        operator.upper_bound = self.survey(&operator)?;
        Ok(operator)
    }

    fn form_faces(&self, operator: &Diffusion) -> Result<()> {
        let role = if self.is_resistivity { "the resistivity" } else { "the conductivity" };
        let material = self.material.on(self.grid, role)?;
        self.grid.gpus().submit(&Plan::one_layer(self.grid)?.of([&material])?.whole())?;
        let shader = kernels::FACES
            .shader(self.grid.number_type())
            .constant("RESISTIVITY", self.is_resistivity)
            .constant("HARMONIC", self.face_mean == FaceMean::Harmonic);
        let bindings = [&operator.bindings()[..], &[("material", (&material).into())]].concat();
        let [faults] = Totals::once(self.grid, shader, Reduction::Maxima, &bindings)?;
        if faults == 0.0 {
            return Ok(());
        }
        check_cells((&material, 0), role, self.is_resistivity)?;
        Err(self.out_of_range())
    }

    /// Returns Gershgorin's bound.
    fn survey(&self, operator: &Diffusion) -> Result<f64> {
        let shader = operator.shader(kernels::SURVEY);
        let [bound, largest_shift, faults] =
            Totals::once(self.grid, shader, Reduction::Maxima, &operator.bindings())?;
        if faults == 0.0 && largest_shift > 0.0 {
            // The bound was itself rounded.
            return Ok(bound * (1.0 + 8.0 * self.grid.number_type().epsilon()));
        }
        if operator.uniform_shift.is_none() {
            check_cells((&operator.weights, Diffusion::PLANES), "the shift", false)?;
        }
        Err(match operator.uniform_shift {
            Some(shift) if shift < 0.0 || !shift.is_finite() => {
                Error::Invalid(format!("the shift is {shift}; it must be finite and positive"))
            }
            _ if faults != 0.0 => self.out_of_range(),
            _ => Error::Invalid(
                "the shift is zero everywhere, which makes the operator singular".to_owned(),
            ),
        })
    }

    fn out_of_range(&self) -> Error {
        let precision = self.grid.number_type();
        Error::Invalid(format!(
            "conductivity over squared spacing is too large for {precision} precision; rescale the problem"
        ))
    }
}

/// For what never changes, and is read by steps that are repeated in the halo.
pub(super) fn fill_whole_halo(field: &Field, planes: usize) -> Result<()> {
    let grid = field.grid();
    let Some(depth) = grid.partition().cut_halo() else { return Ok(()) };
    grid.gpus().submit(&Plan::between_parts(grid, depth, [1, planes])?.of([field])?.whole())
}

/// Names the first cell whose value cannot be used.
fn check_cells((field, plane): (&Field, usize), role: &str, must_be_positive: bool) -> Result<()> {
    let usable =
        |value: f64| value.is_finite() && (value > 0.0 || value == 0.0 && !must_be_positive);
    let Some(([x, y, _], value)) = field.find(plane, |value| !usable(value))? else {
        return Ok(());
    };
    let precision = field.grid().number_type();
    let rule = if must_be_positive { "positive" } else { "not negative" };
    Err(Error::Invalid(format!(
        "{role} in cell ({x}, {y}) is {value} in {precision} precision; it must be finite and {rule}"
    )))
}

impl Diffusion {
    /// The fields of face weights, which share a buffer.
    pub(crate) const PLANES: usize = 2;

    /// Starts to describe an operator on `grid`.
    #[expect(clippy::new_ret_no_self, reason = "reads best at the head of the chain")]
    pub fn new(grid: &Grid) -> DiffusionBuilder<'_> {
        DiffusionBuilder {
            grid,
            material: Coefficient::Uniform(1.0),
            is_resistivity: false,
            face_mean: FaceMean::default(),
            shift: Coefficient::Uniform(0.0),
        }
    }

    /// The grid that it works on.
    pub fn grid(&self) -> &Grid {
        self.weights.grid()
    }

    /// Queues `output` = A·`input`. Only the first call allocates.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a field lies on another grid, or if the device fails.
    pub fn apply(&self, input: &Field, output: &mut Field) -> Result<()> {
        self.grid().check_owns(input, "the input")?;
        self.grid().check_owns(output, "the output")?;
        // Threads take turns, as they share the plan's staging buffers.
        let mut kept = lock(&self.applying);
        self.grid().gpus().submit(&self.product(&mut kept, input, output)?)
    }

    fn product(
        &self,
        kept: &mut Option<(Sweep, Plan)>,
        input: &Field,
        output: &Field,
    ) -> Result<Program> {
        let grid = self.grid();
        let (sweep, halo) = match kept {
            Some(kept) => kept,
            None => kept.insert((
                Sweep::new(grid, self.shader(kernels::APPLY), Tiling::default_for(grid))?,
                Plan::one_layer(grid)?,
            )),
        };
        let bindings = [self.bindings(), [("input", input.into()), ("output", output.into())]];
        Ok([halo.of([input])?.whole(), sweep.bind(&bindings.concat())?].concat())
    }

    pub(super) fn alias(&self) -> Self {
        Self {
            weights: self.weights.alias(),
            uniforms: self.uniforms.clone(),
            applying: Mutex::default(),
            ..*self
        }
    }

    /// With insulated sides a uniform shift is exactly the smallest eigenvalue.
    pub(super) fn uniform_shift(&self) -> Option<f64> {
        self.uniform_shift
    }

    pub(super) fn upper_bound(&self) -> f64 {
        self.upper_bound
    }

    /// A kernel with this operator's stencil.
    pub(super) fn shader(&self, kernel: Kernel) -> Shader {
        kernel
            .shader(self.grid().number_type())
            .include(wgsl!("solve/diffusion_uniforms", "solve/diffusion"))
            .constant("SHIFT_FIELD", self.uniform_shift.is_none())
    }

    /// What the stencil reads.
    pub(super) fn bindings(&self) -> [(&'static str, Bind<'_>); 2] {
        [("weights", (&self.weights).into()), ("diffusion", (&self.uniforms).into())]
    }
}

impl Apply for Diffusion {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        self.product(&mut None, input, output)
    }
}
