//! What a caller may choose for a run.

use crate::{Cycle, Method, Precision, Tuner};

/// What the caller decides about a run, as against the deck.
///
/// ```
/// use halocline::Method;
/// use halocline::tealeaf::RunOptions;
///
/// let options = RunOptions::default().method(Method::Multigrid).subdomains([2, 1]);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RunOptions {
    pub(super) method: Option<Method>,
    pub(super) cycle: Cycle,
    pub(super) precision: Precision,
    pub(super) tuner: Option<Tuner>,
    pub(super) subdomains: Option<Vec<usize>>,
}

impl RunOptions {
    /// Overrides the deck's solver.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Sets multigrid's cycle.
    pub fn cycle(self, cycle: Cycle) -> Self {
        Self { cycle, ..self }
    }

    /// Sets the precision, which is double by default.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Sets the tuner, as [`SolverOptions::tuner`](crate::SolverOptions::tuner) does.
    pub fn tuner(self, tuner: Tuner) -> Self {
        Self { tuner: Some(tuner), ..self }
    }

    /// Cuts the mesh, as [`Grid::subdomains`](crate::Grid::subdomains) does. By default the cuts are chosen.
    pub fn subdomains(self, counts: impl AsRef<[usize]>) -> Self {
        Self { subdomains: Some(counts.as_ref().to_vec()), ..self }
    }
}
