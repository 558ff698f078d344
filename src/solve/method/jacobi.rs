//! Jacobi iteration: u += (b − A·u)/D in all cells at once. It moves 6 words a cell.

use super::device_loop::{DeviceLoop, LoopBody};
use crate::Result;
use crate::array::Field;
use crate::gpu::{Kernel, PerKind, Program};
use crate::grid::{Reduction, Sweep, Tiling};
use crate::solve::driver::{Algorithm, Metric, Problem, Stage, StageProgress};
use crate::solve::system::System;
use crate::solve::variant::MOST_SUMS;

pub(in crate::solve) const JACOBI: Kernel = Kernel("solve/method/jacobi");
const JACOBI_SCALARS: Kernel = Kernel("solve/method/jacobi_scalars");

/// The sums that the sweep forms.
const SUMS: u32 = 3;
const _: () = assert!(SUMS <= MOST_SUMS);

#[derive(Debug)]
pub(in crate::solve) struct Jacobi {
    sweep: Sweep,
    finish: Program,
    /// The iterate goes back and forth between the solution and this.
    other: Field,
    device_loop: DeviceLoop,
}

impl Jacobi {
    pub fn new(system: &System, tiling: PerKind<Tiling>, other: Field) -> Result<Self> {
        let shader = system.shader(JACOBI);
        let sweep = Sweep::reducing(system.grid(), shader, tiling, Reduction::Sums(SUMS))?;
        let finish = system.finish(&sweep, JACOBI_SCALARS.shader(system.precision()), &[])?;
        Ok(Self { sweep, finish, other, device_loop: DeviceLoop::new(Metric::Change) })
    }

    pub fn loop_body(&self, system: &System, problem: &Problem) -> Result<LoopBody> {
        let (Problem { rhs, solution }, other) = (problem, &self.other);
        let mut pair = Program::new();
        for (input, output) in [(solution, other), (other, solution)] {
            pair.extend(
                system.bind(&self.sweep, &[("rhs", rhs), ("input", input), ("output", output)])?,
            );
            pair.extend(system.halos_of(output)?.around(self.finish.clone()));
        }
        Ok(LoopBody { prologue: system.external_halos_of(solution)?.whole(), pair })
    }
}

impl Algorithm for Jacobi {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        let body = self.loop_body(stage.system, stage.problem)?;
        self.device_loop.start(stage, body, &self.device_loop.control(stage))
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        let control = self.device_loop.advance(stage)?;
        self.device_loop.progress(stage, &control, || match control.iteration % 2 {
            1 => self.other.copy_to(&stage.problem.solution),
            _ => Ok(Program::new()),
        })
    }
}
