//! The error that a solve may have, and what to do about the one that it has.

use crate::gpu::Precision;

/// With t the residual that the rule allows over ‖b‖₂, multigrid aims at an estimate of this many t...
const WANTED: f64 = 10.0;
/// ...or at this many roundings, below which an estimate says nothing.
const LEAST: f64 = 16.0;
/// The error may be this many t with multigrid...
const PROMISED_BY_MULTIGRID: f64 = 100.0;
/// ...and this many with any other method.
const PROMISED_BY_OTHERS: f64 = 1e4;
/// The other methods allow no more than this, unless t is more.
const MOST_PROMISED: f64 = 0.1;
/// The error may be this many times the estimate of a cycle that has been seen at work...
const CYCLE_UNDERESTIMATE: f64 = 3.0;
/// ...and this many times that of a cycle that only checks.
const CHECK_UNDERESTIMATE: f64 = 10.0;
/// A stage has helped if it leaves less than this share of the true residual, or of the estimated error.
pub(super) const PROGRESS_RATIO: f64 = 0.5;
/// A stage that is to reduce the error aims this much lower with the residual: usually, and after one such
/// stage has not helped.
const MARGINS: [f64; 2] = [0.3, 1e-4];

/// An error that every solve may have.
pub(in crate::solve) fn error_floor(precision: Precision) -> f64 {
    if precision == Precision::Single { 1e-3 } else { 1e-8 }
}

/// An estimate of max|u − exact| over max|u|.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Estimate {
    /// The part that the residual shows.
    pub error: f64,
    /// The part that rounding the input causes, which no iteration removes.
    pub rounding: f64,
    pub basis: Basis,
}

impl Estimate {
    pub fn total(&self) -> f64 {
        self.error + self.rounding
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum Basis {
    /// The estimate is no less than the error, and may be far more.
    Bound,
    /// Multigrid has looked at another method's answer, with a cycle that suits the operator if `is_sound`.
    Check {
        is_sound: bool,
    },
    Cycle,
    /// The cycle may miss enough of the error to matter. Calibration would tell.
    UncalibratedCycle,
    /// The cycle may miss part of the error, which only a far smaller residual brings out.
    UnsuitedCycle,
}

/// What a stopping rule means for the error.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Accuracy {
    /// The estimate at which multigrid stops.
    pub wanted: f64,
    /// The error at which another method stops.
    pub accepted: f64,
    /// The error of a solve that can do no better, and still succeeds.
    pub promised: f64,
    /// The estimate that rounding u causes.
    least: f64,
    /// Whether the rule itself bounds the error.
    is_direct: bool,
}

impl Accuracy {
    /// For a rule that allows a residual of `share` times ‖b‖₂.
    pub fn of_residual(share: f64, precision: Precision, is_multigrid: bool) -> Self {
        let promised = match is_multigrid {
            true => PROMISED_BY_MULTIGRID * share,
            false if share > MOST_PROMISED => PROMISED_BY_OTHERS * share,
            false => (PROMISED_BY_OTHERS * share).min(MOST_PROMISED),
        };
        let (promised, least) = (promised.max(error_floor(precision)), LEAST * precision.epsilon());
        let wanted = (WANTED * share).min(promised / CHECK_UNDERESTIMATE).max(least);
        Self { wanted, accepted: promised, promised, least, is_direct: false }
    }

    pub fn of_error(error: f64, precision: Precision) -> Self {
        let least = LEAST * precision.epsilon();
        let (wanted, promised) =
            ((error / CHECK_UNDERESTIMATE).max(least), error.max(error_floor(precision)));
        Self { wanted, accepted: CHECK_UNDERESTIMATE * wanted, promised, least, is_direct: true }
    }

    /// Whether a check by multigrid could tell no more of interest.
    pub fn is_decided_by(&self, estimate: &Estimate) -> bool {
        match estimate.basis {
            Basis::Bound => estimate.total() <= self.accepted,
            basis => basis != Basis::UnsuitedCycle,
        }
    }

    /// The error that another stage would aim at, and whether `estimate` is there already.
    fn aim_for(&self, estimate: &Estimate) -> (f64, bool) {
        let Estimate { error, rounding, basis } = *estimate;
        match basis {
            Basis::Bound => (self.accepted, estimate.total() <= self.accepted),
            Basis::Check { is_sound } => {
                let worst = CHECK_UNDERESTIMATE * error + CYCLE_UNDERESTIMATE * rounding;
                (self.wanted, is_sound && worst <= self.accepted)
            }
            Basis::Cycle | Basis::UncalibratedCycle => (self.wanted, error <= self.wanted),
            Basis::UnsuitedCycle => (self.least, error <= self.least),
        }
    }

    /// Whether `bound` may yet show the error that was asked for, if the residual can fall far enough.
    fn may_show(&self, bound: &Estimate) -> bool {
        self.is_direct && bound.error < 1.0 && bound.rounding < 0.5 * self.accepted
    }

    fn tolerates(&self, estimate: &Estimate) -> bool {
        let factor = if estimate.basis == Basis::Bound { 1.0 } else { CYCLE_UNDERESTIMATE };
        factor * estimate.total() <= self.promised
    }

    /// Whether rounding the input alone breaks the promise. A bound, or a u that is far off, cannot tell.
    pub fn is_out_of_reach(&self, estimate: &Estimate) -> bool {
        let is_sharp =
            estimate.basis != Basis::Bound && estimate.error < estimate.rounding.min(1.0);
        is_sharp && CYCLE_UNDERESTIMATE * estimate.rounding > self.promised
    }
}

/// What follows from an estimate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Decision {
    Accept,
    /// The error is within the promise, and more than was asked.
    Tolerate,
    /// Another stage should leave this share of the residual.
    Refine(f64),
    /// As `Refine`, with multigrid in the method's place.
    HandOver(f64),
    Fail,
}

/// What the driver can do next.
#[derive(Debug, Clone, Copy)]
pub(super) struct Remaining {
    pub has_iterations: bool,
    /// The share of the residual that rounding would leave.
    pub floor: f64,
}

/// Follows the estimates of one method in one solve.
#[derive(Debug, Clone, Copy)]
pub(super) struct ErrorMonitor {
    /// The least estimate so far, and the stages since then.
    best: f64,
    stalled_stages: usize,
}

impl Default for ErrorMonitor {
    fn default() -> Self {
        Self { best: f64::INFINITY, stalled_stages: 0 }
    }
}

impl ErrorMonitor {
    pub fn has_stalled(&self) -> bool {
        self.stalled_stages > 0
    }

    /// The decision, and whether a check by multigrid would be better than to follow it.
    pub fn decide(
        &mut self,
        estimate: &Estimate,
        accuracy: &Accuracy,
        remaining: Remaining,
    ) -> (Decision, bool) {
        let (Estimate { error, basis, .. }, Accuracy { wanted, accepted, .. }) =
            (*estimate, *accuracy);
        let (aim, is_met) = accuracy.aim_for(estimate);
        let share = |margin: f64| (margin * aim / error.min(1.0)).min(margin);
        let is_check = matches!(basis, Basis::Check { .. });
        let has_helped = is_check || error < PROGRESS_RATIO * self.best;
        self.stalled_stages = if has_helped { 0 } else { self.stalled_stages + 1 };
        self.best = if is_check { f64::INFINITY } else { self.best.min(error) };

        let is_tolerable =
            accuracy.tolerates(estimate) && basis != Basis::Check { is_sound: false };
        let is_as_asked = error <= wanted && (!accuracy.is_direct || estimate.total() <= accepted);
        let margin = MARGINS.get(self.stalled_stages).filter(|_| remaining.has_iterations);
        let decision = match margin {
            _ if is_met && matches!(basis, Basis::Bound | Basis::Check { .. }) => Decision::Accept,
            _ if is_tolerable && (is_met || !has_helped || !remaining.has_iterations) => {
                if is_as_asked {
                    Decision::Accept
                } else {
                    Decision::Tolerate
                }
            }
            _ if accuracy.is_out_of_reach(estimate) => Decision::Fail,
            Some(&margin) if is_check => Decision::HandOver(share(margin)),
            Some(&margin) => Decision::Refine(share(margin)),
            None => Decision::Fail,
        };
        let wants_check = match (basis, decision) {
            (Basis::Bound, Decision::Refine(share)) => {
                !(accuracy.may_show(estimate) && has_helped && share > remaining.floor)
            }
            (Basis::Bound, decision) => decision != Decision::Accept,
            (Basis::UnsuitedCycle, decision) => !matches!(decision, Decision::Refine(_)),
            _ => false,
        };
        (decision, wants_check)
    }
}
