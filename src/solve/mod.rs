//! Operators, stopping rules and the iterative solvers.

mod cg;
mod chebyshev;
mod control;
mod device_loop;
mod equipment;
mod goal;
mod jacobi;
mod kernels;
mod load;
mod means;
mod multigrid;
mod operator;
mod options;
mod polynomial;
mod preconditioner;
mod report;
mod residual;
mod rounded;
mod solver;
mod solving;
mod spectrum;
mod stop;
mod system;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tuning;
mod twin;
mod variant;

#[cfg(feature = "tealeaf")]
pub(crate) use equipment::Memory;
pub use operator::{
    Coefficient, Condition, CustomOperator, Diffusion, DiffusionBuilder, FaceMean, Operator,
};
pub use options::{Method, Opening, SolverOptions};
pub use preconditioner::Preconditioner;
pub use report::{Progress, Report, Status, Switch, Verdict};
pub use solver::Solver;
pub use stop::{Norm, Stop};
pub(crate) use tuning::{Family, agrees_with_twin};

use crate::Result;
use crate::gpu::Program;
use crate::grid::Field;

/// A linear map on fields. Operators, preconditioners and solvers of fixed degree all are one, so
/// any of them can stand inside CG.
trait Apply {
    /// The commands that set `output` to the map of `input`. They may overwrite `spare`.
    fn program(&self, input: &Field, output: &Field, spare: &Field) -> Result<Program>;
}
