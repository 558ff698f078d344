//! The made-up problems that variants are verified and timed on.

use super::Family;
use crate::Result;
use crate::array::Field;
use crate::gpu::{Gpus, Program, Stream};
use crate::grid::Grid;
use crate::solve::control::Control;
use crate::solve::driver::Problem;
use crate::solve::method::cg::{Cg, CgKind, Vectors};
use crate::solve::method::jacobi::Jacobi;
use crate::solve::method::krylov::AppliedPreconditioner;
use crate::solve::multigrid::{Multigrid, Settings};
use crate::solve::precondition::{ChebyshevSteps, Polynomial};
use crate::solve::spectrum::Bounds;
use crate::solve::system::System;
use crate::solve::variant::Variant;
use crate::solve::{Apply, Coefficient, Cycle, Diffusion};
use crate::tune::Workload;

/// The shift is small, so that the iterations are far from converged when they end.
pub(in crate::solve) const SHIFT: f64 = 1.0 / 64.0;

/// A problem of noise, for the same kernels as a real one.
pub(super) struct ModelProblem {
    pub system: System,
    pub noise: Field,
    solution: Field,
    /// CG's vectors, which the other methods borrow from. Multigrid needs none.
    vectors: Option<Vectors>,
}

impl ModelProblem {
    pub fn new(
        like: &System,
        gpus: &Gpus,
        family: Family,
        extent: &[usize],
        split: [usize; 3],
    ) -> Result<Self> {
        let grid = Grid::with_extent(&gpus.first_alone(), extent)?
            .precision(like.precision())
            .cuts_on(&[1, like.preconditioner.run() as usize, 1][..extent.len()])?
            .subdomains(&split[..extent.len()])?
            .halo_depth(like.grid().partition().cut_halo().unwrap_or(1))?;
        let noise = grid.noise()?;
        let shift =
            like.operator.uniform_shift().map_or((&noise).into(), |_| Coefficient::from(SHIFT));
        let operator = Diffusion::new(&grid).conductivity(&noise).shift(shift).build()?;
        let system = System::new(&operator, like.preconditioner, None)?;
        let is_preconditioned = family == Family::Cg && system.is_preconditioned();
        let vectors = || Vectors::new(&grid.zeros()?, is_preconditioned);
        let vectors = (family != Family::Multigrid).then(vectors).transpose()?;
        Ok(Self { system, noise, solution: grid.zeros()?, vectors })
    }

    pub fn bounds(&self) -> Bounds {
        let upper = self.system.upper_bound();
        Bounds::new(upper / 500.0, upper)
    }

    fn vectors(&self) -> &Vectors {
        self.vectors.as_ref().expect("only multigrid has none")
    }

    pub fn answer(&self, family: Family, variant: Variant, iterations: u32) -> Result<Vec<f64>> {
        let gpus = self.system.gpus();
        let (workload, cg) = self.workload(family, variant, iterations)?;
        let mut stream = Stream::new(gpus)?;
        let commands = workload.reset.iter().chain(&workload.timed);
        let control = stream.run(commands, &self.system.control, Control::read)?;
        if let Some(cg) = cg {
            gpus.submit(&cg.update(&self.system, &self.solution, &control)?)?;
        }
        self.solution.download()
    }

    /// An even number of iterations from zero. CG's kernels come along, as they leave u to be updated.
    pub fn workload(
        &self,
        family: Family,
        variant: Variant,
        iterations: u32,
    ) -> Result<(Workload, Option<Cg>)> {
        let Self { system, noise, solution, .. } = self;
        let start = system.gpus().shared_of(&Control::endless(system.precision(), 1.0))?;
        let mut reset = vec![start.copy_to(&system.control)?];
        // An earlier variant's answer must not pass for this one's.
        reset.extend(solution.clear()?);
        let tiling = variant.tiling(system).into();
        let repeated = |pair: Program| vec![pair; iterations as usize / 2].concat();
        let (timed, cg) = match family {
            Family::Jacobi => {
                let problem = Problem { rhs: noise.alias(), solution: solution.alias() };
                let jacobi = Jacobi::new(system, tiling, self.vectors().product.alias())?;
                let body = jacobi.loop_body(system, &problem)?;
                reset.extend(body.prologue);
                (repeated(body.pair), None)
            }
            Family::Cg => {
                let vectors = self.vectors().alias(system.is_preconditioned());
                let cg = Cg::new(system, tiling, CgKind::Plain, vectors)?;
                let body = cg.loop_body(system, solution, AppliedPreconditioner::default())?;
                reset.extend(noise.copy_to(&cg.vectors.residual)?);
                reset.extend(body.prologue);
                (repeated(body.pair), Some(cg))
            }
            Family::Chebyshev => {
                let steps = &ChebyshevSteps::new(system, variant.into(), iterations)?;
                let (bounds, scratch) = (self.bounds(), self.vectors().directions.each_ref());
                let polynomial = Polynomial { system, steps, bounds, degree: iterations, scratch };
                (polynomial.program(noise, solution, &self.vectors().product)?, None)
            }
            Family::Multigrid => {
                let settings = Settings::new(system, Cycle::Geometric, variant.marching(system));
                // Both smoothing kernels run, however small the problem.
                let most_tiled = settings.most_tiled.min(system.grid().cells() as u64 / 2);
                let mut multigrid = Multigrid::new(system, Settings { most_tiled, ..settings })?;
                multigrid.prepare(&system.operator, u64::MAX)?;
                let cycle = multigrid.preconditioner();
                (
                    vec![cycle.program(noise, solution, solution)?; iterations as usize].concat(),
                    None,
                )
            }
        };
        // Besides the face weights: u, r and p both ways; or x and d both ways, and b, once in a pass.
        let weights = Diffusion::planes_on(system.grid()) as f64;
        let words = match family {
            Family::Jacobi | Family::Multigrid => 3.0 + weights,
            Family::Cg => 6.0 + weights,
            Family::Chebyshev => (5.0 + weights) / f64::from(variant.depth()),
        };
        let bytes = words * (system.grid().cells() * system.precision().bytes()) as f64;
        Ok((Workload { reset, timed, calls: iterations.into(), bytes }, cg))
    }
}
