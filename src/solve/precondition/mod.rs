//! Preconditioners: those that are cheap enough to be fused into other kernels, and polynomials.

pub(super) mod polynomial;
mod single;
mod spectrum;

pub(super) use polynomial::{Passes, Polynomial, Steps};
pub(super) use single::{SingleSteps, SingleSystem};
pub(super) use spectrum::{Bounds, Recurrence};

use super::operator::fill_whole_halo;
use super::system::System;
use super::{Apply, Operator};
use crate::array::Field;
use crate::gpu::{Kernel, PerKind, Program, Shader};
use crate::grid::{RUN, Sweep, Tiling};
use crate::{Error, Result};

const APPLY: Kernel = Kernel("solve/precondition/apply");
const PIVOTS: Kernel = Kernel("solve/precondition/pivots");

/// The matrix M that stands in for A at each step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preconditioner {
    /// M = I.
    #[default]
    None,
    /// A's diagonal: TeaLeaf's `jac_diag`.
    Diagonal,
    /// A's tridiagonal part within runs of four cells along y: TeaLeaf's `jac_block`.
    Block,
}

impl Preconditioner {
    /// The cells along y that are solved together.
    pub(crate) fn run(self) -> u32 {
        if self == Self::Block { RUN as u32 } else { 1 }
    }

    /// Gives a kernel its `precondition` function.
    pub(super) fn added_to(self, shader: Shader) -> Shader {
        shader.constant("RUN", self.run()).import(match self {
            Self::None => "solve/precondition/none",
            Self::Diagonal => "solve/precondition/diagonal",
            Self::Block => "solve/precondition/block",
        })
    }

    /// The reciprocal pivots of M, if it has any. `padding` is added to the diagonal, and is used up.
    pub(super) fn factor(
        self,
        operator: &Operator,
        padding: Option<Field>,
    ) -> Result<Option<Field>> {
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

/// A system's own preconditioner, in a sweep by itself.
#[derive(Debug)]
pub(super) struct FusedPreconditioner(Sweep);

impl FusedPreconditioner {
    pub fn new(system: &System, tiling: PerKind<Tiling>) -> Result<Self> {
        Sweep::new(system.grid(), system.shader(APPLY), tiling).map(Self)
    }

    pub fn of<'a>(&'a self, system: &'a System) -> impl Apply {
        (self, system)
    }
}

impl Apply for (&FusedPreconditioner, &System) {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        let (FusedPreconditioner(sweep), system) = self;
        system.bind(sweep, &[("input", input), ("output", output)])
    }
}
