//! What CG and BiCGStab share.

use crate::Result;
use crate::exchange::Exchange;
use crate::gpu::{Program, Shader};
use crate::grid::{Bind, Sweep};
use crate::solve::Apply;

/// A sweep, and the commands that turn its sums into scalars.
#[derive(Debug)]
pub(super) struct Reducing {
    pub sweep: Sweep,
    pub finish: Program,
}

impl Reducing {
    /// The halos travel with the sums.
    pub fn program(&self, bindings: &[(&str, Bind<'_>)], halos: Exchange) -> Result<Program> {
        Ok([self.sweep.bind(bindings)?, halos.around(self.finish.clone())].concat())
    }
}

/// What flexible CG or BiCGStab is preconditioned by.
#[derive(Clone, Copy, Default)]
pub(in crate::solve) struct Flexible<'a> {
    /// For the first residual, unless z is there already.
    pub first: Option<&'a dyn Apply>,
    pub later: Option<&'a dyn Apply>,
    /// What a sweep needs to round its output for `later`.
    pub rounding: &'a [(&'a str, Bind<'a>)],
}

/// Lets a sweep round its output for a multigrid cycle, or not.
pub(super) fn rounding(shader: Shader, for_cycle: bool) -> Shader {
    match for_cycle {
        // The residual's coordinates in a patch never wrap round.
        true => shader.import("solve/multigrid/round_residual").constant("PERIODIC", "vec3(false)"),
        false => shader.import("solve/method/no_rounding"),
    }
}
