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
    /// The iterations of a verification, and of a sample. Every depth divides the latter.
    pub(super) fn iterations(self) -> (u32, u32) {
        match self {
            Self::Jacobi | Self::Cg => (4, 8),
            Self::Chebyshev => (29, 48),
            Self::Multigrid => (1, 2),
        }
    }
}
