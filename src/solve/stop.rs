//! Stopping rules.

use crate::{Error, Result};

/// Which measure of the error a [`Stop`] bounds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// ‖b − A·u‖₂, for every method.
    #[default]
    Residual,
    /// TeaLeaf's measure for the method at work: √(r·z) for CG, √|(r′ − r)·z′| for PPCG, ‖r‖₂ for
    /// Chebyshev and multigrid, and √Σ|u′ − u| for Jacobi.
    Method,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Baseline {
    Absolute,
    InitialResidual,
    Rhs,
}

/// When a solve is done: a measure of the error, a tolerance, and what that is relative to.
///
/// Whatever the rule, the true residual has the last word; see [`Verdict`](crate::Verdict). Multigrid also goes on
/// until its [estimate of the error](crate::Report::error_estimate) is within 10 times the tolerance over ‖b‖₂.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Stop {
    tolerance: f64,
    baseline: Baseline,
    pub(super) norm: Norm,
    pub(super) max_iterations: u32,
    pub(super) checks_error: bool,
    /// A period, and a bound on ‖r‖₂ that also ends Jacobi or CG at multiples of it.
    pub(super) periodic: Option<(u32, f64)>,
}

impl Stop {
    /// Stops at `tolerance` × ‖b‖₂.
    pub fn relative_to_rhs(tolerance: f64) -> Self {
        Self::new(tolerance, Baseline::Rhs)
    }

    /// Stops at `tolerance` × ‖b − A·u‖₂ of the first guess.
    pub fn relative_to_initial(tolerance: f64) -> Self {
        Self::new(tolerance, Baseline::InitialResidual)
    }

    /// Stops at `tolerance`.
    pub fn absolute(tolerance: f64) -> Self {
        Self::new(tolerance, Baseline::Absolute)
    }

    fn new(tolerance: f64, baseline: Baseline) -> Self {
        Self {
            tolerance,
            baseline,
            norm: Norm::default(),
            max_iterations: 100_000,
            checks_error: true,
            periodic: None,
        }
    }

    /// Sets the measure that the tolerance bounds. The baseline is a 2-norm in any case.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Sets the iterations after which the solve fails, 100,000 by default. PPCG's inner steps do
    /// not count.
    pub fn max_iterations(self, max_iterations: u32) -> Self {
        Self { max_iterations, ..self }
    }

    /// Stops by the residual alone, as TeaLeaf does. The error is still estimated, and may be large.
    pub fn whatever_the_error(self) -> Self {
        Self { checks_error: false, ..self }
    }

    /// With [`Norm::Method`], also stops if ‖r‖₂ ≤ `bound` at a multiple of `period` iterations, as
    /// TeaLeaf's C++ port does.
    pub fn or_residual_every(self, period: u32, bound: f64) -> Self {
        Self { periodic: Some((period.max(1), bound)), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.tolerance >= 0.0 && self.tolerance.is_finite() {
            return Ok(());
        }
        let tolerance = self.tolerance;
        Err(Error::Invalid(format!(
            "the tolerance is {tolerance}; it must be finite and not negative"
        )))
    }

    /// The value that the measure must reach.
    pub(super) fn bound(&self, initial_residual: f64, rhs: f64) -> f64 {
        self.tolerance
            * match self.baseline {
                Baseline::Absolute => 1.0,
                Baseline::InitialResidual => initial_residual,
                Baseline::Rhs => rhs,
            }
    }
}
