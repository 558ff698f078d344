//! A solver's kernels and fields.

use super::cg::{Cg, Flavour};
use super::jacobi::Jacobi;
use super::load::Load;
use super::multigrid::{Multigrid, Smoothing};
use super::polynomial::Steps;
use super::residual::{Correct, CorrectionCheck, TrueResidual};
use super::rounded::{Rounded, RoundedSteps};
use super::spectrum::Bounds;
use super::system::System;
use super::variant::Variant;
use super::{Method, Opening, SolverOptions, chebyshev};
use crate::Result;
use crate::gpu::{Readback, Stream};
use crate::grid::Field;

/// PPCG chooses no more inner steps than this by itself.
pub(super) const MOST_DEFAULT_INNER_STEPS: u32 = 1024;

/// Everything that lasts from one solve to the next.
#[derive(Debug)]
pub(super) struct Equipment {
    pub system: System,
    pub kernels: Kernels,
    pub true_residual: TrueResidual,
    pub correct: Correct,
    pub load: Option<Load>,
    /// Whether multigrid's are those of the present operator.
    pub has_levels: bool,
    /// The first holds the scaled residual. What the others hold depends on the method.
    pub fields: Vec<Field>,
    pub stream: Stream,
    pub opening: Option<Opening>,
    pub bounds: Option<Bounds>,
    /// By which residuals are multiplied.
    pub scale: f64,
    /// Sizes the next solve's submissions.
    pub last_loop_iterations: u32,
}

#[derive(Debug)]
pub(super) enum Kernels {
    Jacobi(Box<Jacobi>),
    Cg(Box<Cg>),
    Accelerated(Box<Accelerated>),
    Multigrid { flexible: Box<Cg>, cycle: Box<Multigrid> },
}

/// Chebyshev and PPCG, with the CG that opens them.
#[derive(Debug)]
pub(super) struct Accelerated {
    pub opener: Cg,
    pub history: Readback,
    pub steps: Steps,
    /// They stand in for `steps` wherever they can.
    pub rounded: Option<RoundedSteps>,
    pub outer: Outer,
}

/// What one solve leaves that changes the bits of the next. Checkpoints store it.
#[cfg(feature = "tealeaf")]
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Memory {
    pub(super) setting: String,
    pub(super) scale: f64,
    pub(super) lower_bound: Option<f64>,
}

/// What drives the Chebyshev steps.
#[derive(Debug)]
pub(super) enum Outer {
    Legs(Box<CorrectionCheck>),
    Cg { flexible: Box<Cg>, inner_steps: Option<u32> },
}

impl Equipment {
    pub fn new(
        (system, rounded): (System, Option<Rounded>),
        options: &SolverOptions,
        method: Method,
        variant: Variant,
    ) -> Result<Self> {
        let grid = system.grid();
        let tiling = variant.tiling(&system);
        let accelerated = |most_steps, outer| {
            let own_variant =
                if rounded.is_some() { Variant::Tiled(system.default_tiling()) } else { variant };
            Ok(Kernels::Accelerated(Box::new(Accelerated {
                opener: Cg::new(&system, system.default_tiling(), Flavour::Plain)?,
                history: Cg::history_readback(&system)?,
                steps: Steps::new(&system, own_variant, most_steps)?,
                rounded: rounded
                    .map(|rounded| RoundedSteps::new(rounded, variant, most_steps))
                    .transpose()?,
                outer,
            })))
        };
        let kernels = match method {
            Method::Jacobi => Kernels::Jacobi(Box::new(Jacobi::new(&system, tiling)?)),
            Method::Cg => Kernels::Cg(Box::new(Cg::new(&system, tiling, Flavour::Plain)?)),
            Method::Chebyshev => {
                let check = Box::new(CorrectionCheck::new(&system)?);
                accelerated(chebyshev::MOST_STEPS, Outer::Legs(check))?
            }
            Method::Auto | Method::Multigrid => Kernels::Multigrid {
                flexible: Box::new(Cg::new(&system, tiling, Flavour::Multigrid)?),
                cycle: Box::new(Multigrid::new(
                    &system,
                    variant.marching(&system),
                    Smoothing::of(&system.operator),
                )?),
            },
            Method::Ppcg => {
                let flexible =
                    Box::new(Cg::new(&system, system.default_tiling(), Flavour::Polynomial)?);
                let inner_steps = options.inner_steps;
                let degree = inner_steps.unwrap_or(MOST_DEFAULT_INNER_STEPS) + 1;
                accelerated(degree, Outer::Cg { flexible, inner_steps })?
            }
        };
        grid.gpus().local().iter().try_for_each(|gpu| gpu.prepare_copies())?;
        let fields = (0..options.work_fields(method)).map(|_| grid.zeros());
        Ok(Self {
            kernels,
            true_residual: TrueResidual::new(&system)?,
            correct: Correct::new(&system)?,
            load: Load::new(&system.operator, None)?,
            fields: fields.collect::<Result<_>>()?,
            stream: Stream::new(grid.gpus())?,
            has_levels: false,
            opening: None,
            scale: 1.0,
            last_loop_iterations: 0,
            bounds: system.exact_bounds(),
            system,
        })
    }
}
