//! Operators, stopping rules and the iterative solvers.

mod balance;
mod control;
mod driver;
mod estimate;
mod lazy;
mod method;
mod multigrid;
mod operator;
mod options;
mod precondition;
mod report;
mod self_test;
mod solver;
mod spectrum;
mod state;
mod stop;
mod system;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tuning;
mod twin;
mod variant;

pub use operator::{
    Advection, Coefficient, Condition, CustomOperator, Diffusion, DiffusionBuilder, FaceMean, Flow,
    Mask, Operator,
};
pub use options::{Cycle, Method, Opening, Preconditioner, SolverOptions};
pub use report::{Progress, Report, Status, Switch, Verdict};
pub(crate) use self_test::{agrees_with_twin, solves_rough_problem};
pub use solver::Solver;
pub use state::SolverState;
pub use stop::{Norm, Stop};
pub(crate) use tuning::Family;

use crate::Result;
use crate::array::Field;
use crate::gpu::Program;

/// A linear map on fields. Operators, preconditioners and cycles all are one, so any of them can stand
/// inside CG.
trait Apply {
    /// The commands that set `output` to the map of `input`. A polynomial also overwrites `scratch`.
    fn program(&self, input: &Field, output: &Field, scratch: &Field) -> Result<Program>;
}
