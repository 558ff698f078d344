//! Bounds on the eigenvalues of M⁻¹A, and the Chebyshev polynomials that they define.
//!
//! Saad, *Iterative Methods for Sparse Linear Systems*, has both the Lanczos matrix of CG and
//! Chebyshev acceleration.

/// The smallest Ritz value lies above the smallest eigenvalue, so it is lowered by this factor.
const RITZ_MARGIN: f64 = 0.95;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Bounds {
    pub lower: f64,
    pub upper: f64,
}

impl Bounds {
    /// Keeps the two bounds apart, as the recurrence divides by their distance.
    pub fn new(lower: f64, upper: f64) -> Self {
        Self { lower, upper: upper.max(1.0001 * lower) }
    }

    /// Estimates the lower bound from CG's (α, β) of one or more iterations.
    pub fn from_cg(history: &[(f64, f64)], upper: f64) -> Self {
        // The Lanczos matrix has an eigenvalue below x if a pivot of T − x·I is not positive.
        let has_eigenvalue_below = |x: f64| {
            let (mut pivot, mut before) = (1.0, (1.0, 0.0));
            history.iter().any(|&(alpha, beta)| {
                let carried = before.1 / before.0;
                pivot = 1.0 / alpha + carried - x - carried / before.0 / pivot;
                before = (alpha, beta);
                pivot <= 0.0
            })
        };
        let smallest = bisect(f64::EPSILON * upper, upper, has_eigenvalue_below);
        Self::new(RITZ_MARGIN * smallest, upper)
    }

    pub fn condition(self) -> f64 {
        self.upper / self.lower
    }

    /// The logarithm of the reduction that each step brings, in the long run.
    pub fn rate(self) -> f64 {
        self.growth(0.0)
    }

    /// The steps that reduce any residual by `factor`, not rounded.
    pub fn steps_for(self, factor: f64) -> f64 {
        factor.max(1.0).acosh() / self.rate()
    }

    /// What step `to` leaves of a residual, against step `from`, for an `eigenvalue` at or below the
    /// lower bound. At the bound itself, that is the most that is left of any inside the bounds.
    pub fn damping(self, eigenvalue: f64, from: u32, to: u32) -> f64 {
        let log_cosh = |x: f64| x + (-2.0 * x).exp().ln_1p();
        let log_gain =
            |angle: f64| log_cosh(f64::from(to) * angle) - log_cosh(f64::from(from) * angle);
        (log_gain(self.growth(eigenvalue)) - log_gain(self.rate())).exp()
    }

    /// Bounds that take in the eigenvalue which explains a slow `damping` between two steps.
    pub fn widened(self, damping: f64, from: u32, to: u32) -> Self {
        let eigenvalue =
            bisect(self.lower / 100.0, self.lower, |x| self.damping(x, from, to) < damping);
        // The faster modes that are still present hide part of the slow convergence.
        Self::new(0.85 * eigenvalue, self.upper)
    }

    /// The largest eigenvalue of P·M, where P stands for `steps` steps from zero.
    pub fn polynomial_peak(self, steps: u32) -> f64 {
        (2.0 / self.lower).max(f64::from(steps) / self.lower.sqrt() / self.upper.sqrt())
    }

    /// acosh((θ − λ)/δ), in a form that stays accurate near the lower bound.
    fn growth(self, eigenvalue: f64) -> f64 {
        2.0 * ((self.lower - eigenvalue) / (self.upper - self.lower)).sqrt().asinh()
    }

    /// Each step's (keep, gain): d = keep·d + gain·M⁻¹r.
    pub fn recurrence(self) -> Recurrence {
        let (theta, delta) = ((self.upper + self.lower) / 2.0, (self.upper - self.lower) / 2.0);
        Recurrence { theta, delta, q: None }
    }
}

/// The point between two positive numbers where `is_above` turns true.
fn bisect(mut low: f64, mut high: f64, is_above: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..48 {
        let middle = low.sqrt() * high.sqrt();
        *(if is_above(middle) { &mut high } else { &mut low }) = middle;
    }
    low
}

#[derive(Debug, Clone)]
pub(super) struct Recurrence {
    theta: f64,
    delta: f64,
    q: Option<f64>,
}

impl Recurrence {
    pub fn is_fresh(&self) -> bool {
        self.q.is_none()
    }

    pub fn next_step(&mut self) -> (f64, f64) {
        let sigma = self.theta / self.delta;
        let Some(before) = self.q else {
            self.q = Some(1.0 / sigma);
            return (0.0, 1.0 / self.theta);
        };
        let q = *self.q.insert(1.0 / (2.0 * sigma - before));
        (q * before, 2.0 * q / self.delta)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The residual that `steps` steps leave on the 1 x 1 matrix `eigenvalue`.
    fn residual_after(bounds: Bounds, eigenvalue: f64, steps: u32) -> f64 {
        let (mut recurrence, mut x, mut d) = (bounds.recurrence(), 0.0, 0.0);
        for _ in 0..steps {
            let (keep, gain) = recurrence.next_step();
            d = keep * d + gain * (1.0 - eigenvalue * x);
            x += d;
        }
        1.0 - eigenvalue * x
    }

    #[test]
    fn predictions_match_the_recurrence() {
        let bounds = Bounds::new(0.5, 300.0);
        for eigenvalue in [0.01, 0.3, 0.5] {
            let seen =
                residual_after(bounds, eigenvalue, 70) / residual_after(bounds, eigenvalue, 20);
            assert!((seen / bounds.damping(eigenvalue, 20, 70) - 1.0).abs() < 1e-9);
        }
        let steps = bounds.steps_for(1e6).ceil() as u32;
        assert!(residual_after(bounds, 0.5, steps) <= 1e-6);
        assert!(residual_after(bounds, 0.5, steps - 1) > 1e-6);
    }

    #[test]
    fn the_polynomial_stays_under_its_peak() {
        let bounds = Bounds::new(0.5, 300.0);
        for steps in [1, 5, 40, 400] {
            for eigenvalue in (0..2000).map(|k| 300.0 * 0.99_f64.powi(k)) {
                let value = (1.0 - residual_after(bounds, eigenvalue, steps)) / eigenvalue;
                assert!(value > 0.0 && value <= 1.000001 * bounds.polynomial_peak(steps));
            }
        }
    }

    #[test]
    fn widening_finds_the_slow_eigenvalue() {
        let bounds = Bounds::new(0.5, 300.0);
        let widened = bounds.widened(bounds.damping(0.1, 30, 90), 30, 90);
        assert!((widened.lower / 0.085 - 1.0).abs() < 1e-6, "{widened:?}");
    }

    #[test]
    fn full_cg_gives_the_smallest_eigenvalue() {
        let matrix = [0.25, 1.0, 1.5, 1.9];
        let dot = |a: &[f64; 4], b: &[f64; 4]| (0..4).map(|i| a[i] * b[i]).sum::<f64>();
        let (mut r, mut p, mut history) = ([1.0; 4], [1.0; 4], Vec::new());
        for _ in 0..4 {
            let (w, rr) = (std::array::from_fn(|i| matrix[i] * p[i]), dot(&r, &r));
            let alpha = rr / dot(&p, &w);
            r = std::array::from_fn(|i| r[i] - alpha * w[i]);
            let beta = dot(&r, &r) / rr;
            p = std::array::from_fn(|i| r[i] + beta * p[i]);
            history.push((alpha, beta));
        }
        assert!((Bounds::from_cg(&history, 2.0).lower / (RITZ_MARGIN * 0.25) - 1.0).abs() < 1e-9);
    }
}
