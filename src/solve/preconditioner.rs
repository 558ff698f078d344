//! The preconditioners that are cheap enough to be fused into other kernels.

use super::{Diffusion, kernels};
use crate::Result;
use crate::gpu::{Shader, wgsl};
use crate::grid::{Field, Sweep, Tiling};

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
    pub(super) fn run(self) -> u32 {
        if self == Self::Block { 4 } else { 1 }
    }

    /// Gives a kernel its `precondition` function.
    pub(super) fn added_to(self, shader: Shader) -> Shader {
        shader.constant("RUN", self.run()).include(match self {
            Self::None => wgsl!("solve/precondition_none"),
            Self::Diagonal => wgsl!("solve/precondition_diagonal"),
            Self::Block => wgsl!("solve/precondition_block"),
        })
    }

    /// The reciprocal pivots of M, if it has any. `padding` is added to the diagonal, and is used up.
    pub(super) fn factor(
        self,
        operator: &Diffusion,
        padding: Option<Field>,
    ) -> Result<Option<Field>> {
        if self == Self::None {
            return Ok(None);
        }
        let grid = operator.grid();
        let pivots = padding.map_or_else(|| grid.zeros(), Ok)?;
        let shader = operator.shader(kernels::PIVOTS).constant("RUN", self.run());
        let sweep = Sweep::new(grid, shader, Tiling::default_for(grid).in_runs_of(self.run()))?;
        let bindings = [&operator.bindings()[..], &[("pivots", (&pivots).into())]].concat();
        grid.gpu().submit(&sweep.bind(&bindings)?)?;
        Ok(Some(pivots))
    }
}
