//! Jacobi iteration: u += (b − A·u)/D in all cells at once. It moves 6 words a cell.

use super::device_loop::Cycle;
use super::kernels;
use super::residual::Problem;
use super::system::System;
use crate::Result;
use crate::gpu::Program;
use crate::grid::{Field, Reduction, Sweep, Tiling};

#[derive(Debug)]
pub(super) struct Jacobi {
    sweep: Sweep,
    finish: Program,
}

impl Jacobi {
    /// The sums that the sweep forms.
    pub const SUMS: u32 = 3;

    pub fn new(system: &System, tiling: Tiling) -> Result<Self> {
        let shader = system.shader(kernels::JACOBI);
        let sweep = Sweep::reducing(system.grid(), shader, tiling, Reduction::Sums(Self::SUMS))?;
        let finish =
            system.finish(&sweep, kernels::JACOBI_SCALARS.shader(system.precision()), &[])?;
        Ok(Self { sweep, finish })
    }

    /// The iterate goes back and forth between the solution and `other`.
    pub fn cycle(&self, system: &System, problem: &Problem, other: &Field) -> Result<Cycle> {
        let Problem { rhs, solution } = problem;
        let mut pair = Program::new();
        for (input, output) in [(solution, other), (other, solution)] {
            pair.extend(
                system.bind(&self.sweep, &[("rhs", rhs), ("input", input), ("output", output)])?,
            );
            pair.extend(system.halos_of(output)?.around(self.finish.clone()));
        }
        Ok(Cycle { prologue: system.external_halos_of(solution)?.whole(), pair })
    }

    /// Leaves the last iterate in the solution.
    pub fn settle(problem: &Problem, other: &Field, iterations: u32) -> Result<Program> {
        if iterations % 2 == 1 { other.copy_to(&problem.solution) } else { Ok(Program::new()) }
    }
}
