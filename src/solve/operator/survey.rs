//! What one pass over a matrix tells of it.

use crate::Result;
use crate::gpu::Stream;
use crate::grid::{Bind, Grid, Totals};

#[derive(Debug, Clone, Copy, Default)]
pub(in crate::solve) struct Survey {
    /// Gershgorin's bound on the eigenvalues.
    pub upper_bound: f64,
    /// Gershgorin's bound for D⁻¹A.
    pub scaled_bound: f64,
    /// The least positive diagonal, or infinity if there is none.
    pub least_diagonal: f64,
    pub largest_shift: f64,
    /// 0 if some cell has no shift.
    pub least_shift: f64,
    /// Infinite if no shift is positive.
    pub least_positive_shift: f64,
    /// Whether the two faces of some cell along an axis differ by a factor of thousands.
    pub has_jump: bool,
    /// The worst that any row has.
    pub(super) fault: Option<Fault>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// A row that is not zero has no positive diagonal.
    BadDiagonal,
    /// An entry is not finite, or a shift is negative.
    BadEntry,
    /// A user's stencil reads beyond the grid's reach.
    Overreach,
}

impl Survey {
    /// About the largest diagonal over the smallest.
    pub fn contrast(&self) -> f64 {
        self.upper_bound / self.least_diagonal
    }

    /// Runs shaders/solve/operator/survey.wgsl on the `matrix`, and waits for its maxima.
    pub(super) fn take(
        kernel: &Totals<8>,
        grid: &Grid,
        matrix: &[(&str, Bind<'_>)],
    ) -> Result<Self> {
        let most = kernel.after(&[], matrix, &mut Stream::new(grid.gpus())?)?;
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
            fault: match most[7] {
                1.0 => Some(Fault::BadDiagonal),
                2.0 => Some(Fault::BadEntry),
                3.0 => Some(Fault::Overreach),
                _ => None,
            },
        })
    }
}
