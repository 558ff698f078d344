//! The groups of kernels that share a variant.

/// The kernels that are tuned together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Jacobi,
    Cg,
    Chebyshev,
    Multigrid,
}

impl Family {
    pub(super) fn verified_iterations(self) -> u32 {
        match self {
            Self::Jacobi | Self::Cg => 4,
            Self::Chebyshev => 29,
            Self::Multigrid => 1,
        }
    }

    /// The iterations of one timed sample. Every depth divides them.
    pub(super) fn timed_iterations(self) -> u32 {
        match self {
            Self::Jacobi | Self::Cg => 8,
            Self::Chebyshev => 48,
            Self::Multigrid => 2,
        }
    }
}
