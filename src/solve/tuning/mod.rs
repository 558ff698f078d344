//! The solvers' side of tuning: their candidates, and how those are verified and timed.

pub(super) mod candidates;
mod family;
mod model_problem;

pub(crate) use family::Family;
pub(super) use model_problem::SHIFT;

use super::Diffusion;
use super::method::{cg, jacobi};
use super::multigrid;
use super::precondition::polynomial;
use super::system::System;
use super::twin::Twin;
use super::variant::Variant;
use crate::Result;
use crate::gpu::{Gpus, PerKind, Precision};
use crate::tune::{Subject, Trial, Tuner, Workgroup, Workload, assumed_bandwidth};
use model_problem::ModelProblem;

/// Wider and taller than any tile, and a multiple of none.
const VERIFIED_EXTENTS: [&[usize]; 2] = [&[277, 139], &[67, 37, 11]];
/// The model's time for one sample is kept under this, by timing on fewer rows if need be.
const SAMPLE_SECONDS: f64 = 0.02;
/// Enough subdomains to show what their launches and halos cost.
const MOST_TIMED_PARTS: usize = 4;

/// The variant of `family` for `solves` solves of `system`.
pub(super) fn choose(
    tuner: &Tuner,
    system: &System,
    family: Family,
    solves: u64,
) -> Result<PerKind<Variant>> {
    let grid = system.grid();
    let trial = SolverTrial::new(system, family);
    // A user's kernel has no twin to be verified by, and a model problem has no velocity.
    if system.operator.diffusion().is_none() || !system.operator.is_symmetric() {
        return Ok(trial.default_variant().into());
    }
    // Ten digits take about 12·√κ iterations, and a few crossings of the grid are enough for CG.
    let condition = system
        .operator
        .smallest_eigenvalue()
        .map(|least| system.operator.survey.upper_bound / least);
    let most = match family {
        Family::Multigrid => 12,
        _ => 4 * grid.extent().iter().sum::<usize>(),
    };
    let iterations = (12.0 * condition.unwrap_or(f64::MAX).sqrt()).min(most as f64);
    let cells = grid.partition().most_cells_per_site() as f64;
    let job_bytes = solves as f64 * iterations * cells * trial.bytes_per_cell();
    let trial = |gpus, lead| SolverTrial { gpus, lead, ..SolverTrial::new(system, family) };
    tuner.choose_for(grid.gpus(), trial, job_bytes)
}

/// Verifies and times one family's variants. Nothing is allocated until a variant is verified or timed.
pub(super) struct SolverTrial<'a> {
    system: &'a System,
    family: Family,
    /// The first of these devices runs the trial.
    gpus: Gpus,
    /// What another kind of adapter has chosen.
    lead: Option<Variant>,
    verified: Option<(ModelProblem, Vec<f64>)>,
    timed: Option<ModelProblem>,
}

impl<'a> SolverTrial<'a> {
    pub fn new(system: &'a System, family: Family) -> Self {
        Self {
            system,
            family,
            gpus: system.gpus().clone(),
            lead: None,
            verified: None,
            timed: None,
        }
    }

    pub fn default_variant(&self) -> Variant {
        let usable = candidates::usable(self.system, self.family);
        // On a device below WebGPU's limits, compiling it then says what is lacking.
        usable.first().copied().unwrap_or_else(|| self.candidates()[0].0)
    }

    /// What an iteration moves with the default variant, roughly.
    fn bytes_per_cell(&self) -> f64 {
        let words = match self.family {
            Family::Cg => 11.0,
            Family::Multigrid => 23.0,
            _ => 7.0 / f64::from(self.default_variant().depth().min(4)),
        };
        words * self.system.precision().bytes() as f64
    }

    fn verification(&self) -> Result<(ModelProblem, Vec<f64>)> {
        let grid = self.system.grid();
        let extent = VERIFIED_EXTENTS[usize::from(grid.axes() == 3)];
        let problem = ModelProblem::new(
            self.system,
            &self.gpus,
            self.family,
            extent,
            grid.split().map(|parts| parts.min(2)),
        )?;
        // The problem's coefficients and right-hand side are all the same noise.
        let noise = problem.noise.download()?;
        let uniform = self.system.operator.uniform_shift().is_some();
        let shift = if uniform { vec![SHIFT; noise.len()] } else { noise.clone() };
        let twin =
            Twin::new(problem.system.grid().extent(), &noise, shift, self.system.preconditioner);
        let iterations = self.family.verified_iterations();
        let expected = match self.family {
            Family::Jacobi => twin.jacobi(&noise, iterations),
            Family::Cg => twin.cg(&noise, iterations),
            Family::Chebyshev => twin.chebyshev(&noise, problem.bounds(), iterations),
            Family::Multigrid => {
                // The cycle's output is the correction over this.
                let root = problem.system.operator.root_of_scale();
                let correction = multigrid::twin_cycle(&twin, &noise);
                correction.into_iter().map(|x| x / root).collect()
            }
        };
        Ok((problem, expected))
    }
}

impl Trial for SolverTrial<'_> {
    type Variant = Variant;

    fn subject(&self) -> Subject {
        let kernels: &[_] = match self.family {
            Family::Jacobi => &[jacobi::JACOBI],
            Family::Cg => &[cg::CG_DIRECTION, cg::CG_RESIDUAL],
            Family::Chebyshev => &[polynomial::CHEBYSHEV_BLOCKED, polynomial::CHEBYSHEV_STEP],
            Family::Multigrid => &[multigrid::SMOOTH],
        };
        let (gpus, partition) = (&self.gpus, self.system.grid().partition());
        let mut kernel =
            format!("{:?}/{:?}", self.family, self.system.preconditioner).to_lowercase();
        if let Some(halo) = partition.cut_halo() {
            kernel += &format!("/{} parts/halo {halo}", partition.most_parts_per_site());
        }
        if !self.system.operator.has_deep_halo() {
            kernel += "/periodic";
        }
        if let Some(steps) = self.lead.map(Variant::steps).filter(|&steps| steps > 1) {
            kernel += &format!("/{steps} steps");
        }
        Subject {
            kernel,
            source: kernels
                .iter()
                .map(|&k| self.system.shader(k).on(gpus.lead()).source())
                .collect(),
            precision: gpus.arithmetic(self.system.precision()),
            extent: partition.largest(),
        }
    }

    fn candidates(&self) -> Vec<(Variant, Workgroup)> {
        let mut all = candidates::candidates(self.system, self.family, self.gpus.lead());
        all.retain(|(variant, _)| self.lead.is_none_or(|lead| lead.steps() == variant.steps()));
        all
    }

    fn verify(&mut self, variant: Variant) -> Result<bool> {
        let (problem, expected) = match &self.verified {
            Some(verified) => verified,
            None => self.verified.insert(self.verification()?),
        };
        let answer = problem.answer(self.family, variant, self.family.verified_iterations())?;
        let largest = expected.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        let precision = if self.family == Family::Multigrid {
            Precision::Single
        } else {
            self.system.precision()
        };
        let tolerance = 1024.0 * precision.epsilon() * largest;
        Ok(answer.iter().zip(expected).all(|(got, expected)| (got - expected).abs() <= tolerance))
    }

    fn workload(&mut self, variant: Variant) -> Result<Workload> {
        let iterations = self.family.timed_iterations();
        let problem = match &self.timed {
            Some(problem) => problem,
            None => {
                let partition = self.system.grid().partition();
                // The parts are stacked along the last axis.
                let last = Diffusion::planes_on(self.system.grid()) - 1;
                let (mut extent, mut split) = (partition.largest(), [1; 3]);
                let layer_cells: usize = extent[..last].iter().product();
                let parts = partition.most_parts_per_site().min(MOST_TIMED_PARTS);
                let row_bytes =
                    (parts * layer_cells) as f64 * f64::from(iterations) * self.bytes_per_cell();
                let rows = SAMPLE_SECONDS * assumed_bandwidth(self.gpus.first()) / row_bytes;
                // A stack of parts must each hold a run and a halo.
                let least = partition.cut_halo().map_or(1, |halo| halo + 8);
                extent[last] = parts * extent[last].min((rows as usize).max(64)).max(least);
                split[last] = parts;
                self.timed.insert(ModelProblem::new(
                    self.system,
                    &self.gpus,
                    self.family,
                    &extent[..=last],
                    split,
                )?)
            }
        };
        let (workload, _) = problem.workload(self.family, variant, iterations)?;
        // The model problem may have fewer rows than the job.
        let scale = self.system.grid().partition().most_cells_per_site() as f64
            / problem.system.grid().cells() as f64;
        Ok(workload.scaled(scale))
    }
}
