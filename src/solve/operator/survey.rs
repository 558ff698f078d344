//! What one pass over a matrix tells of it.

use super::Operator;
use crate::Result;
use crate::gpu::{Kernel, Stream};
use crate::grid::{Reduction, Tiling, Totals};

const SURVEY: Kernel = Kernel("solve/operator/survey");

#[derive(Debug, Clone, Copy, Default)]
pub(in crate::solve) struct Survey {
    /// Gershgorin's bound on the eigenvalues.
    pub upper_bound: f64,
    /// The same for D⁻¹A.
    pub scaled_bound: f64,
    /// Of those that are positive. It is infinite if none is.
    pub least_diagonal: f64,
    pub largest_shift: f64,
    /// It is 0 if some cell has none.
    pub least_shift: f64,
    /// Of those that are positive. It is infinite if none is.
    pub least_positive_shift: f64,
    /// Whether the two faces of some cell along an axis differ by a factor of thousands.
    pub has_jump: bool,
    /// Only the worst of these three is told. An entry is not finite, or a shift is negative.
    pub has_bad_entry: bool,
    /// A row that is not zero has no positive diagonal.
    pub has_bad_diagonal: bool,
    pub overreaches: bool,
}

impl Survey {
    /// About the largest diagonal over the smallest.
    pub fn contrast(&self) -> f64 {
        self.upper_bound / self.least_diagonal
    }

    /// Its pass, which can be compiled before the operator has its weights.
    pub(super) fn pass(operator: &Operator) -> Result<Totals<8>> {
        let is_plain = operator.diffusion().is_some() && operator.is_symmetric();
        let jumps = if is_plain { "solve/operator/jumps" } else { "solve/operator/no_jumps" };
        let (grid, shader) = (operator.grid(), operator.shader(SURVEY).import(jumps));
        Totals::new(grid, shader, Tiling::for_many_sums(grid), Reduction::Maxima)
    }

    pub(super) fn of(operator: &Operator) -> Result<Self> {
        Self::by(&Self::pass(operator)?, operator)
    }

    pub(super) fn by(pass: &Totals<8>, operator: &Operator) -> Result<Self> {
        let grid = operator.grid();
        let most = pass.after(&[], &operator.bindings(&[]), &mut Stream::new(grid.gpus())?)?;
        // The bounds were themselves rounded.
        let margin = 1.0 + 8.0 * grid.number_type().epsilon();
        Ok(Self {
            upper_bound: most[0] * margin,
            scaled_bound: most[1] * margin,
            least_diagonal: most[2].recip(),
            largest_shift: most[3],
            least_shift: if most[4] != 0.0 { 0.0 } else { most[5].recip().max(f64::MIN_POSITIVE) },
            least_positive_shift: most[5].recip(),
            has_jump: most[6] != 0.0,
            has_bad_entry: most[7] == 2.0,
            has_bad_diagonal: most[7] == 1.0,
            overreaches: most[7] == 3.0,
        })
    }
}
