//! PPCG: flexible CG, with a fixed number of Chebyshev steps as its preconditioner.

use super::cg::{Cg, CgKind, Vectors};
use super::krylov::AppliedPreconditioner;
use super::opening::Opener;
use crate::Result;
use crate::array::Field;
use crate::gpu::PerKind;
use crate::solve::driver::{Algorithm, DriftBound, Metric, Stage, StageProgress};
use crate::solve::precondition::{ChebyshevSteps, Polynomial, SingleSteps, SingleSystem};
use crate::solve::spectrum::Bounds;
use crate::solve::system::System;
use crate::solve::variant::Variant;
use crate::solve::{Apply, SolverState};

/// The most inner steps that are chosen by default.
const MOST_DEFAULT_INNER_STEPS: u32 = 1024;

#[derive(Debug)]
pub(super) struct Ppcg {
    opener: Opener,
    outer: Cg,
    steps: ChebyshevSteps,
    /// The steps in f32, which replace `steps`.
    single: Option<SingleSteps>,
    /// The polynomial's second x and d.
    scratch: [Field; 2],
    inner_steps: Option<u32>,
    /// The eigenvalues' bounds for the stage under way, unless it is an opening.
    bounds: Option<Bounds>,
}

impl Ppcg {
    pub fn new(
        system: &System,
        residual: &Field,
        single: Option<SingleSystem>,
        variant: PerKind<Variant>,
        inner_steps: Option<u32>,
    ) -> Result<Self> {
        let (grid, vectors) = (system.grid(), Vectors::new(residual, true)?);
        let degree = inner_steps.unwrap_or(MOST_DEFAULT_INNER_STEPS) + 1;
        let (steps, single) = ChebyshevSteps::in_both_precisions(system, single, variant, degree)?;
        Ok(Self {
            opener: Opener::new(system, &vectors)?,
            outer: Cg::new(system, system.default_tiling().into(), CgKind::Polynomial, vectors)?,
            steps,
            single,
            scratch: [grid.zeros()?, grid.zeros()?],
            inner_steps,
            bounds: None,
        })
    }

    fn inner_steps(&self, bounds: Bounds) -> u32 {
        let usual = (bounds.condition().sqrt() / 2.0) as u32;
        self.inner_steps.unwrap_or(usual.clamp(4, MOST_DEFAULT_INNER_STEPS))
    }
}

impl Algorithm for Ppcg {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.bounds = self.opener.start(stage)?;
        let Some(bounds) = self.bounds else { return Ok(()) };
        // The first step only scales the residual, and TeaLeaf does not count it.
        let (degree, scratch) = (self.inner_steps(bounds) + 1, self.scratch.each_ref());
        let exact =
            Polynomial { system: stage.system, steps: &self.steps, bounds, degree, scratch };
        let single = self.single.as_ref().map(|single| single.polynomial(bounds, degree));
        let polynomial = single.as_ref().map_or(&exact as &dyn Apply, |single| single);
        let preconditioner = AppliedPreconditioner {
            first: Some(polynomial),
            later: Some(polynomial),
            rhs_bindings: &[],
        };
        self.outer.start_with(stage, preconditioner, |_| ())
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        let Some(bounds) = self.bounds else { return self.opener.advance(stage) };
        let (mut progress, control) = self.outer.advance_with_control(stage)?;
        if let Some(end) = &mut progress.end {
            let inner_steps = self.inner_steps(bounds);
            stage.report.inner_iterations +=
                u64::from(control.applications) * u64::from(inner_steps);
            // The triangle inequality spares applying the polynomial once more.
            let rz = stage.system.precision().value(control.rz);
            end.bound = (progress.metric == Metric::Preconditioned).then(|| DriftBound {
                recurrence: progress.metric.of_sum(rz, stage.goal.scale),
                factor: bounds.polynomial_peak(inner_steps + 1).sqrt(),
            });
        }
        Ok(progress)
    }

    fn set_operator(&mut self, system: &System) -> Result<()> {
        self.opener.bounds = system.exact_bounds();
        self.single.iter_mut().try_for_each(|steps| steps.single.update_from(system))
    }

    fn save(&self, state: &mut SolverState) {
        self.opener.save(state);
    }

    fn restore(&mut self, system: &System, state: &SolverState) {
        self.opener.restore(system, state);
    }
}
