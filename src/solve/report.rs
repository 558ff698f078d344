//! What a solve tells its caller.

use super::Cycle;

/// Why a solve counts as converged, once its measure has been formed again from b − A·u.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The measure is within 10 times the tolerance.
    #[default]
    Tolerance,
    /// The tolerance is out of this precision's reach. The measure is within 100 times that of
    /// ε·(|A|·|u| + |b|), the rounding in a residual, or else the error has stopped falling within the promise of
    /// [`Stop`](crate::Stop).
    RoundingFloor,
}

/// A solve that converged.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The iterations done, opening CG iterations included.
    pub iterations: u32,
    /// PPCG's inner steps.
    pub inner_iterations: u64,
    /// How often the solve went on from the true residual, after the check of it failed.
    pub restarts: u32,
    /// Why the solve counts as converged.
    pub verdict: Verdict,
    /// The stopping rule's measure when it ended the solve.
    pub measure: f64,
    /// ‖b − A·u‖₂ of the answer.
    pub residual: f64,
    /// ‖b − A·u‖₂ of the first guess.
    pub initial_residual: f64,
    /// ‖b‖₂.
    pub rhs_norm: f64,
    /// Where Chebyshev or PPCG took over, unless the opening CG iterations finished the solve.
    pub switch: Option<Switch>,
    /// The multigrid cycle that finished the solve, which is never [`Cycle::Auto`].
    pub cycle: Option<Cycle>,
    /// An estimate of max|u − exact| over max|u|, where exact solves the discrete problem. With a method other
    /// than multigrid it is often a bound, and the error is then far smaller. A
    /// [`CustomOperator`](crate::CustomOperator) has none.
    pub error_estimate: Option<f64>,
    /// The iterations after which multigrid took over, since the method asked for had met the stopping rule with too
    /// large an error.
    pub handed_over_at: Option<u32>,
    /// What was taken from f in each cell to make a singular problem balance. With several pieces it is the largest.
    pub dropped_mean: f64,
    /// Why the geometric cycle ran, if [`Cycle::Auto`] chose the algebraic one and its levels did not fit.
    pub fallback: Option<String>,
    /// How often the devices' work stood waiting for the host to pass data between devices or ranks. It is 0 on one
    /// device.
    pub round_trips: u64,
}

/// The point where Chebyshev or PPCG began.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Switch {
    /// The CG iterations done before.
    pub iterations: u32,
    /// √(r·z) after those iterations.
    pub measure: f64,
    /// The lower bound taken for the eigenvalues of M⁻¹A.
    pub eigen_min: f64,
    /// The upper bound taken for the eigenvalues of M⁻¹A.
    pub eigen_max: f64,
    /// The Chebyshev steps that those bounds predict.
    pub predicted_steps: u32,
}

/// A solve under way.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The iterations done so far.
    pub iterations: u32,
    /// The latest value of the stopping rule's measure.
    pub measure: f64,
    /// The share of the way to the tolerance, on a logarithmic scale, from 0 to 1.
    pub fraction: f64,
}

/// The outcome of one call of [`Solver::advance`](crate::Solver::advance).
#[derive(Debug, Clone, PartialEq)]
pub enum Status {
    /// There is more to do.
    Running(Progress),
    /// The solution field holds the answer.
    Converged(Report),
}
