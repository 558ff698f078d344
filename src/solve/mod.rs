//! Operators, stopping rules and the iterative solvers.

mod control;
mod driver;
mod estimate;
mod method;
mod multigrid;
mod operator;
mod options;
mod precondition;
mod report;
mod solver;
mod spare;
mod state;
mod stop;
mod system;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tuning;

pub use operator::{
    Advection, Coefficient, Condition, CustomOperator, Diffusion, DiffusionBuilder, FaceMean, Flow,
    Mask, Operator,
};
pub use options::{Cycle, Method, Opening, SolverOptions};
pub use precondition::Preconditioner;
pub use report::{Progress, Report, Status, Switch, Verdict};
pub use solver::Solver;
pub use state::SolverState;
pub use stop::{Norm, Stop};
pub(crate) use tuning::{Family, agrees_with_twin, solves_rough_problem};

use crate::Result;
use crate::array::Field;
use crate::gpu::Program;

/// A linear map on fields. Operators, preconditioners and cycles all are one, so any of them can stand
/// inside CG.
trait Apply {
    /// The commands that set `output` to the map of `input`. A polynomial also overwrites `spare`.
    fn program(&self, input: &Field, output: &Field, spare: &Field) -> Result<Program>;
}
