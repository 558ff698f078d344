//! What all of a solver's kernels share: the operator, the preconditioner and the scalars.

use super::control::Control;
use super::operator::{Discretisation, fill_whole_halo};
use super::spectrum::Bounds;
use super::{Operator, Preconditioner};
use crate::array::Field;
use crate::exchange::{Exchange, ExchangePlan};
use crate::gpu::{Gpus, Kernel, Precision, Program, Shader, Shared};
use crate::grid::{Bind, Grid, Sweep, Tiling};
use crate::{Error, Result};

const PIVOTS: Kernel = Kernel("solve/precondition/pivots");

#[derive(Debug)]
pub(super) struct System {
    pub operator: Operator,
    pub preconditioner: Preconditioner,
    pub pivots: Option<Field>,
    /// What M⁻¹A's eigenvalues must be multiplied by to be those that bounds speak of.
    pub eigenvalue_unit: f64,
    /// Holds a [`Control`].
    pub control: Shared,
    /// Bound to outputs that a variant declares and never writes.
    pub unwritten: Shared,
    halo: ExchangePlan,
    external_halo: ExchangePlan,
}

impl System {
    pub fn new(
        operator: &Operator,
        preconditioner: Preconditioner,
        padding: Option<Field>,
    ) -> Result<Self> {
        let gpus = operator.grid().gpus();
        Ok(Self {
            operator: operator.alias(),
            preconditioner,
            pivots: preconditioner.factor(operator, padding)?,
            eigenvalue_unit: 1.0,
            control: gpus.shared_of(&Control::default())?,
            unwritten: gpus.shared(16)?,
            halo: operator.halos(1)?,
            external_halo: operator.external_halo()?,
        })
    }

    /// Another matrix under the same stop flag, with `pivots` that the caller fills.
    pub fn with_operator(&self, operator: Operator, pivots: Option<Field>) -> Result<Self> {
        Ok(Self {
            halo: operator.halos(1)?,
            external_halo: operator.external_halo()?,
            control: self.control.clone(),
            unwritten: self.unwritten.clone(),
            operator,
            pivots,
            ..*self
        })
    }

    /// Takes an operator of the same shape.
    pub fn set_operator(&mut self, operator: &Operator) -> Result<()> {
        if let Some(pivots) = &self.pivots {
            self.gpus().submit(&pivots.clear()?)?;
            self.preconditioner.factor(operator, Some(pivots.alias()))?;
        }
        self.operator = operator.alias();
        Ok(())
    }

    pub fn grid(&self) -> &Grid {
        self.operator.grid()
    }

    pub fn discretisation(&self) -> &Discretisation {
        &self.operator.diffusion().expect("no other operator has an estimate").discretisation
    }

    pub fn gpus(&self) -> &Gpus {
        self.grid().gpus()
    }

    /// Readies `field` for one application of the operator.
    pub fn halos_of(&self, field: &Field) -> Result<Exchange> {
        self.halo.of([field])
    }

    /// As [`System::halos_of`], for a field whose ghosts may hold anything.
    pub fn external_halos_of(&self, field: &Field) -> Result<Exchange> {
        self.external_halo.of([field])
    }

    pub fn precision(&self) -> Precision {
        self.grid().number_type()
    }

    pub fn is_preconditioned(&self) -> bool {
        self.preconditioner != Preconditioner::None
    }

    /// No eigenvalue of M⁻¹A is larger. For diffusion, 2M − A is diagonally dominant.
    pub fn upper_bound(&self) -> f64 {
        match (self.is_preconditioned(), self.operator.diffusion()) {
            (false, _) => self.operator.survey.upper_bound,
            (true, None) => self.operator.survey.scaled_bound,
            (true, Some(_)) => 2.0,
        }
    }

    /// The spectrum's bounds, if they need no estimate.
    pub fn exact_bounds(&self) -> Option<Bounds> {
        let lower = self.operator.smallest_eigenvalue().filter(|_| !self.is_preconditioned())?;
        Some(Bounds::new(lower, self.upper_bound()))
    }

    /// The tiling of sweeps that run once or twice a solve, and are not worth tuning.
    pub fn default_tiling(&self) -> Tiling {
        Tiling::default_for(self.grid()).in_runs_of(self.preconditioner.run())
    }

    /// The untuned tiling of a sweep with many sums, where a long walk shares out their cost.
    pub fn reducing_tiling(&self) -> Tiling {
        Tiling::for_many_sums(self.grid()).in_runs_of(self.preconditioner.run())
    }

    /// A kernel with the stencil and the preconditioner.
    pub fn shader(&self, kernel: Kernel) -> Shader {
        self.preconditioner.added_to(self.operator.shader(kernel))
    }

    /// A kernel that reads a vector of this `precision`, which is the grid's or else single.
    pub fn with_vector(&self, kernel: Kernel, precision: Precision) -> Shader {
        let is_own = precision == self.precision();
        kernel.shader(self.precision()).import(if is_own {
            "solve/vector/stored"
        } else {
            "solve/vector/single"
        })
    }

    /// The shared buffers, and `fields`.
    pub fn bindings<'a>(&'a self, fields: &[(&'a str, &'a Field)]) -> Vec<(&'a str, Bind<'a>)> {
        let mut bindings = self.operator.bindings(fields);
        bindings.push(("control", (&self.control).into()));
        bindings.extend(self.pivots.iter().map(|pivots| ("pivots", pivots.into())));
        bindings
    }

    pub fn bind(&self, sweep: &Sweep, fields: &[(&str, &Field)]) -> Result<Program> {
        sweep.bind(&self.bindings(fields))
    }

    /// The commands that finish `sweep`'s reduction and update the scalars.
    pub fn finish(
        &self,
        sweep: &Sweep,
        shader: Shader,
        more: &[(&str, &Shared)],
    ) -> Result<Program> {
        sweep.finish(shader, &[&[("stored_control", &self.control)], more].concat())
    }

    /// Takes effect with the next submission.
    pub fn set_control(&self, control: &Control) -> Result<()> {
        self.control.write(bytemuck::bytes_of(control))
    }

    /// Makes the devices stop as at their limit, once the iteration under way is done.
    pub fn exhaust(&self) -> Result<()> {
        self.control.write_at(std::mem::offset_of!(Control, limit) as u64, &0_u32.to_ne_bytes())
    }
}

impl Preconditioner {
    /// Gives a kernel its `precondition` function.
    pub(super) fn added_to(self, shader: Shader) -> Shader {
        shader.constant("RUN", self.run()).import(match self {
            Self::None => "solve/precondition/none",
            Self::Diagonal => "solve/precondition/diagonal",
            Self::Block => "solve/precondition/block",
        })
    }

    /// The reciprocal pivots of M, if it has any. `padding` is added to the diagonal, and is used up.
    fn factor(self, operator: &Operator, padding: Option<Field>) -> Result<Option<Field>> {
        if self == Self::None {
            return Ok(None);
        }
        let grid = operator.grid();
        let run = self.run() as usize;
        if let Some(part) = grid.parts().iter().find(|part| part.offset[1] % run != 0) {
            return Err(Error::Invalid(format!(
                "the block preconditioner needs cuts along y on multiples of {run}, but one is at {}; \
                 make the grid with `cuts_on({:?})`",
                part.offset[1],
                &[1, run, 1][..grid.axes()]
            )));
        }
        let pivots = padding.map_or_else(|| grid.zeros(), Ok)?;
        // Otherwise Jacobi would never damp a chessboard, and a run could be singular by itself.
        let weight = if operator.pieces().is_some() { "1.25" } else { "1.0" };
        let shader =
            operator.shader(PIVOTS).constant("RUN", self.run()).constant("DIAGONAL_WEIGHT", weight);
        let sweep = Sweep::new(grid, shader, Tiling::default_for(grid).in_runs_of(self.run()))?;
        let bindings = operator.bindings(&[("pivots", &pivots)]);
        grid.gpus().submit(&sweep.bind(&bindings)?)?;
        fill_whole_halo(&pivots)?;
        Ok(Some(pivots))
    }
}
