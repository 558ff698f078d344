//! What a solver is built from.

use serde::{Deserialize, Serialize};

use super::Operator;
use crate::grid::RUN;
use crate::tune::Tuner;

/// An iterative method.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Multigrid, or BiCGStab if the operator is not symmetric. A custom one without a
    /// [preconditioning operator](crate::CustomOperator::preconditioned_by) gets CG or BiCGStab. Later releases may choose differently.
    #[default]
    Auto,
    /// Flexible CG, with a multigrid [`Cycle`] in f32 as its preconditioner. Its iterations do not grow with
    /// the grid. It needs a [`Diffusion`](crate::Diffusion) operator or one that it preconditions, and ignores
    /// other preconditioners. If the operator is not symmetric, BiCGStab takes the place of CG.
    Multigrid,
    /// Conjugate gradients.
    Cg,
    /// Chebyshev iteration, which needs no sums and does several steps in one pass over memory.
    Chebyshev,
    /// Flexible CG, with a fixed number of Chebyshev steps as its preconditioner.
    Ppcg,
    /// Jacobi iteration. It ignores the preconditioner, and is slow on all but small problems.
    Jacobi,
    /// BiCGStab, for operators that need not be symmetric. It is preconditioned by multigrid wherever that can be had,
    /// with two cycles an iteration, and otherwise by the diagonal or by nothing.
    Bicgstab,
}

impl Method {
    pub(super) fn has_cycle_on(self, operator: &Operator) -> bool {
        matches!(self, Self::Auto | Self::Multigrid | Self::Bicgstab)
            && operator.approximation().is_some()
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Multigrid => "multigrid",
            Self::Cg => "cg",
            Self::Chebyshev => "chebyshev",
            Self::Ppcg => "ppcg",
            Self::Jacobi => "jacobi",
            Self::Bicgstab => "bicgstab",
        })
    }
}

/// The matrix M that stands in for A at each step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preconditioner {
    /// M = I.
    #[default]
    None,
    /// A's diagonal: TeaLeaf's `jac_diag`.
    Diagonal,
    /// A's tridiagonal part within runs of four cells along y: TeaLeaf's `jac_block`.
    Block,
}

impl Preconditioner {
    /// The cells along y that are solved together.
    pub(crate) fn run(self) -> u32 {
        if self == Self::Block { RUN as u32 } else { 1 }
    }
}

/// The kind of multigrid cycle.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cycle {
    /// The algebraic cycle if the coefficients jump by thousands, widths change abruptly, or there are held cells or a
    /// velocity. Otherwise the geometric one, unless it converges slowly. The algebraic one then takes over during the
    /// solve, and stays until the operator changes.
    #[default]
    Auto,
    /// Cells merge in pairs. It is the faster on smooth problems, and needs little memory. It takes no velocity.
    Geometric,
    /// The levels come from the operator. It takes few iterations however rough the material is.
    Algebraic,
}

impl std::fmt::Display for Cycle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Geometric => "geometric",
            Self::Algebraic => "algebraic",
        })
    }
}

/// The CG iterations with which Chebyshev and PPCG open a solve.
///
/// By default there are none once the eigenvalues' bounds are known, and 30 to estimate the lower one.
/// An estimate takes at least four.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Opening {
    pub(super) least: u32,
    pub(super) most: u32,
    pub(super) until: f64,
}

impl Opening {
    /// Exactly `count` iterations.
    pub fn iterations(count: u32) -> Self {
        Self { least: count, most: count, until: 0.0 }
    }

    /// Goes on until √(r·z) ≤ `measure`, but for no more than `most` iterations in all.
    pub fn then_until(self, measure: f64, most: u32) -> Self {
        Self { until: measure, most: most.max(self.least), ..self }
    }
}

/// Describes a [`Solver`](crate::Solver).
///
/// ```
/// use halocline::{Diffusion, Gpus, Grid, Method, Preconditioner, Solver, SolverOptions, Stop};
///
/// let grid = Grid::new(&Gpus::best()?, [32, 32])?;
/// let options = SolverOptions::new(Method::Ppcg).preconditioner(Preconditioner::Diagonal);
/// let mut solver = Solver::new(&Diffusion::new(&grid).shift(0.1).build()?, &options)?;
/// let (b, mut u) = (grid.upload(&[1.0; 32 * 32])?, grid.zeros()?);
/// let report = solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-10).max_iterations(500))?;
/// assert!(report.residual <= 1e-9 * report.rhs_norm);
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct SolverOptions {
    pub(super) method: Method,
    pub(super) preconditioner: Preconditioner,
    pub(super) cycle: Cycle,
    pub(super) inner_steps: Option<u32>,
    pub(super) tuner: Option<Tuner>,
    pub(super) expected_solves: u64,
    /// Whether kernels that few solves need are compiled beforehand, so that no solve pauses for them.
    pub(crate) precompiles: bool,
}

impl SolverOptions {
    /// The most inner steps that PPCG takes.
    pub(crate) const MAX_INNER_STEPS: u32 = 10_000;

    /// `method`, with no preconditioner.
    pub fn new(method: Method) -> Self {
        Self {
            method,
            preconditioner: Preconditioner::None,
            cycle: Cycle::Auto,
            inner_steps: None,
            tuner: None,
            expected_solves: 10,
            precompiles: true,
        }
    }

    /// Sets the preconditioner.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner, ..self }
    }

    /// Sets multigrid's cycle. Other methods ignore it.
    pub fn cycle(self, cycle: Cycle) -> Self {
        Self { cycle, ..self }
    }

    /// Sets PPCG's Chebyshev steps for each iteration, up to 10,000. The default is half the root of the
    /// condition number.
    pub fn inner_steps(self, steps: u32) -> Self {
        Self { inner_steps: Some(steps), ..self }
    }

    /// Sets the tuner. The default is [`Effort::Quick`](crate::Effort::Quick) with the user's cache,
    /// and no tuning on a borrowed device.
    pub fn tuner(self, tuner: Tuner) -> Self {
        Self { tuner: Some(tuner), ..self }
    }

    /// Says how many solves are to come (10 by default), which decides whether quick tuning pays. With 1, kernels that
    /// few solves need are compiled only if that solve needs them.
    pub fn expected_solves(self, expected_solves: u64) -> Self {
        Self { expected_solves, precompiles: expected_solves > 1, ..self }
    }

    /// How many fields the solver allocates. [`Grid::field_bytes`](crate::Grid::field_bytes) is the size
    /// of each. Multigrid's levels count as three, which is right for square cells in f64.
    ///
    /// Some solvers take more:
    /// - one more for a singular operator, or one with values on its sides, held cells or uneven ones;
    /// - one more where [`Method::Auto`] takes BiCGStab;
    /// - up to two more for CG on several devices;
    /// - up to five more for Chebyshev and PPCG in emulated doubles;
    /// - the [algebraic](Cycle::Algebraic) levels, which depend on the operator.
    pub fn fields(&self) -> usize {
        let levels = if matches!(self.method, Method::Auto | Method::Multigrid | Method::Bicgstab) {
            3
        } else {
            0
        };
        self.work_fields() + usize::from(self.has_pivots()) + levels
    }

    pub(crate) fn has_pivots(&self) -> bool {
        self.preconditioner_in_use() != Preconditioner::None
    }

    /// The preconditioner that the method really uses.
    pub(crate) fn preconditioner_in_use(&self) -> Preconditioner {
        match self.method {
            Method::Jacobi => Preconditioner::Diagonal,
            Method::Auto | Method::Multigrid => Preconditioner::None,
            _ => self.preconditioner,
        }
    }

    fn work_fields(&self) -> usize {
        match self.method {
            Method::Jacobi => 2,
            Method::Cg if self.preconditioner == Preconditioner::None => 4,
            Method::Auto | Method::Multigrid | Method::Cg | Method::Chebyshev => 5,
            Method::Bicgstab => 6,
            Method::Ppcg => 7,
        }
    }
}
