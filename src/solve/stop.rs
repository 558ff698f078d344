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
    /// The tolerance bounds the error itself.
    Solution,
}

/// What the estimated error counts for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorRule {
    Enforced,
    /// The error is reported as far as it is known without more memory.
    Ignored,
    /// The error is only reported, but by a cycle that suits the operator unless a bound will do.
    Measured,
}

/// When a solve is done: a measure of the error, a tolerance, and what that is relative to.
///
/// A small residual is not a small error, so a solve of a [`Diffusion`](crate::Diffusion) also
/// [estimates its error](crate::Report::error_estimate), which is max|u − exact| over max|u|. It goes on while that
/// is too large, with multigrid if need be. With t the residual that the rule allows over ‖b‖₂, `Ok` promises:
///
/// | Rule and method | An error of at most |
/// |---|---|
/// | [`Stop::error`] | Its tolerance |
/// | A residual, with multigrid or BiCGStab | 100·t |
/// | A residual, with another method | 1e4·t, and 0.1 unless t is more |
///
/// None of these is less than 1e-8, or 1e-3 in single precision. See also [`Verdict`](crate::Verdict).
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Stop {
    tolerance: f64,
    baseline: Baseline,
    pub(super) norm: Norm,
    pub(super) max_iterations: u32,
    pub(super) error_rule: ErrorRule,
    /// A period, and a bound on ‖r‖₂ that also ends Jacobi or CG at multiples of it.
    pub(super) periodic: Option<(u32, f64)>,
}

impl Stop {
    /// Stops once max|u − exact| is at most `tolerance` × max|u|. It needs a [`Diffusion`](crate::Diffusion), and
    /// ignores [`Stop::norm`].
    pub fn error(tolerance: f64) -> Self {
        Self::new(tolerance, Baseline::Solution)
    }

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
            error_rule: ErrorRule::Enforced,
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

    /// Stops by the residual alone, as TeaLeaf does. The error may be large. Multigrid still estimates it, and
    /// the other methods give a bound if they have one.
    pub fn whatever_the_error(self) -> Self {
        Self { error_rule: ErrorRule::Ignored, ..self }
    }

    /// With [`Norm::Method`], also stops if ‖r‖₂ ≤ `bound` at a multiple of `period` iterations, as
    /// TeaLeaf's C++ port does.
    pub fn or_residual_every(self, period: u32, bound: f64) -> Self {
        Self { periodic: Some((period.max(1), bound)), ..self }
    }

    /// The rule of a solve that only estimates the error of its first guess. A bound of up to `enough` will do.
    pub(crate) fn measuring(enough: f64) -> Self {
        Self { error_rule: ErrorRule::Measured, ..Self::error(enough) }
    }

    /// This rule, with its tolerance applied to ‖r‖₂.
    pub(super) fn by_residual(self) -> Self {
        Self { norm: Norm::Residual, ..self }
    }

    /// The error that the rule asks for, if it bounds the error directly.
    pub(super) fn error_bound(&self) -> Option<f64> {
        let is_direct =
            self.baseline == Baseline::Solution && self.error_rule != ErrorRule::Ignored;
        is_direct.then_some(self.tolerance)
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
                Baseline::Solution if self.error_rule == ErrorRule::Measured => return f64::MAX,
                // A first aim, which the estimate corrects.
                Baseline::Solution => 0.1 * rhs,
            }
    }
}
