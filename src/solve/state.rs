//! What a solver carries from one solve to the next.

use serde::{Deserialize, Serialize};

use super::Cycle;
use super::balance::Balance;

/// What earlier solves have left that changes the bits of the next. Store it in a checkpoint, and a resumed
/// run repeats an unbroken one. See [`Solver::state`](crate::Solver::state).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SolverState {
    /// The method, preconditioner and precision that the state holds for.
    pub(super) setting: String,
    /// The factor by which residuals are multiplied.
    pub(super) scale: f64,
    /// The lower bound on the eigenvalues of M⁻¹A.
    pub(super) lower_bound: Option<f64>,
    /// The multigrid cycle that has been chosen.
    #[serde(default)]
    pub(super) cycle: Option<Cycle>,
    #[serde(default)]
    pub(super) balance: Balance,
    /// Whether a converging flow's cycle has given up its deep levels.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_shallow: bool,
}
