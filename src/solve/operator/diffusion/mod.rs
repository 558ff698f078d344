//! The operator s·u + ∇·(v·u − k∇u), as the caller describes it.

mod assembly;
mod comparison;
mod faces;

use std::ops::Deref;
use std::sync::Mutex;

use super::held::Held;
use super::material::{Material, Source};
use super::velocity::Velocity;
use super::{Advection, Coefficient, Condition, Discretisation, Mask, Operator};
use crate::exchange::ExchangePlan;
use crate::grid::{Axis, Grid, Sides};
use crate::{Field, Result};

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

/// The operator s·u + ∇·(v·u − k∇u) on cell centres, by finite volumes, with its sides and its held cells.
///
/// On a connected piece of the grid with no shift, no held cell and no Dirichlet or Robin side, solvers give the
/// answer of zero mean, and the right-hand side must balance. Both are weighted by volume. A cell with k = s = 0 and no
/// velocity needs f = 0, and gets u = 0.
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
    pub(super) flux_halo: Mutex<Option<ExchangePlan>>,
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
            held: None,
            velocity: Velocity::default(),
            imbalance_tolerance: None,
        }
    }

    pub(super) fn discretisation(&self) -> &Discretisation {
        &self.diffusion().expect("it is one").discretisation
    }

    /// The fields of face weights, which share a buffer. A grid of one dimension is a single row of a grid of two.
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
    held: Option<Held<'a>>,
    velocity: Velocity<'a>,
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
            k @ Coefficient::Field(field) if is_on_faces(field) => Source::Faces(k),
            k => Source::Conductivity(k),
        };
        Self { material: self.material.along(axis, source), ..self }
    }

    /// As [`DiffusionBuilder::conductivity_along`], with the host's k on the faces across `axis`, laid out as for
    /// [`DiffusionBuilder::face_conductivity`].
    pub fn face_conductivity_along(self, axis: Axis, k: &'a [f64]) -> Self {
        Self { material: self.material.along(axis, Source::Faces(k.into())), ..self }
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

    /// Holds the cells of `mask` at these `values`, exactly. In the other cells `values` is not read, and in the held
    /// ones neither is f. [`Diffusion::flow`] tells what flows into them.
    pub fn held(self, mask: impl Into<Mask<'a>>, values: impl Into<Coefficient<'a>>) -> Self {
        Self { held: Some(Held { mask: mask.into(), values: values.into() }), ..self }
    }

    /// Sets the velocity on the faces across `axis`: one number, a field on [`Grid::faces`], or the host's values laid
    /// out as for [`DiffusionBuilder::face_conductivity`]. The operator is then not symmetric, even if all are zero.
    ///
    /// What flows in through a Dirichlet side has the side's value. Through a Neumann or a Robin side it has the cell's own.
    ///
    /// ```
    /// use halocline::{Axis, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop};
    ///
    /// // A stream that enters clean, and takes up 0.5 along each metre.
    /// let grid = Grid::new(&Gpus::best()?, [4])?;
    /// let ends = Sides::all(Condition::Neumann(0.0)).low(Axis::X, Condition::Dirichlet(0.0));
    /// let stream = Diffusion::new(&grid).conductivity(0.0).velocity(Axis::X, 2.0).sides(ends).build()?;
    /// let mut u = grid.zeros()?;
    /// Solver::auto(&stream)?.solve(&grid.upload(&[0.5; 4])?, &mut u, Stop::error(1e-9))?;
    /// assert!((u.download()?[3] - 1.0).abs() < 1e-8);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    pub fn velocity(mut self, axis: Axis, v: impl Into<Coefficient<'a>>) -> Self {
        self.velocity.along[axis as usize] = Some(v.into());
        self
    }

    /// Sets the flux through a face that has a velocity.
    pub fn advection(mut self, advection: Advection) -> Self {
        self.velocity.advection = advection;
        self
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
    /// [`Error::Invalid`](crate::Error::Invalid) names a coefficient or a side's value that cannot be used, and its cell, or a
    /// cell in which a velocity leaves the problem singular. Others come from allocating, as for [`Grid::zeros`].
    pub fn build(self) -> Result<Diffusion> {
        self.grid.gpus().compiling(|| self.assemble())
    }
}
