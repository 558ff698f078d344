//! Preconditioners that run in sweeps of their own: the system's diagonal or block one, and polynomials.

pub(super) mod polynomial;
mod single;

pub(super) use polynomial::{ChebyshevSteps, Passes, Polynomial};
pub(super) use single::{SingleSteps, SingleSystem};

use super::Apply;
use super::system::System;
use crate::Result;
use crate::array::Field;
use crate::gpu::{Kernel, PerKind, Program};
use crate::grid::{Sweep, Tiling};

const APPLY: Kernel = Kernel("solve/precondition/apply");

/// A system's own preconditioner, in a sweep by itself.
#[derive(Debug)]
pub(super) struct FusedPreconditioner(Sweep);

impl FusedPreconditioner {
    pub fn new(system: &System, tiling: PerKind<Tiling>) -> Result<Self> {
        Sweep::new(system.grid(), system.shader(APPLY), tiling).map(Self)
    }

    pub fn of<'a>(&'a self, system: &'a System) -> impl Apply {
        BoundPreconditioner { sweep: &self.0, system }
    }
}

struct BoundPreconditioner<'a> {
    sweep: &'a Sweep,
    system: &'a System,
}

impl Apply for BoundPreconditioner<'_> {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        self.system.bind(self.sweep, &[("input", input), ("output", output)])
    }
}
