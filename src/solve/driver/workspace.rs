//! What the driver keeps from one solve to the next.

use std::time::{Duration, Instant};

use super::load::Load;
use super::residual::TrueResidual;
use super::{Algorithm, Quantity};
use crate::Result;
use crate::array::Field;
use crate::gpu::{Program, Stream};
use crate::solve::balance::Balance;
use crate::solve::system::System;
use crate::solve::{Opening, Operator};

/// While the caller only waits, preparing takes this many submissions' worth at a time.
const BLOCKING_BUDGETS: u64 = 16;

#[derive(Debug)]
pub(in crate::solve) struct Workspace {
    pub system: System,
    /// The true residual times `scale`, which a method then updates as its own.
    pub residual: Field,
    pub scale: f64,
    pub balance: Balance,
    pub stream: Stream,
    pub opening: Option<Opening>,
    /// Whether the caller waits for the whole of the work under way.
    pub is_blocking: bool,
    /// The time spent in [`Workspace::prepare`] so far.
    pub preparing: Duration,
    pub(super) true_residual: TrueResidual,
    pub(super) load: Option<Load>,
}

impl Workspace {
    pub fn new(system: System) -> Result<Self> {
        system.gpus().local().iter().try_for_each(|gpu| gpu.prepare_clear())?;
        Ok(Self {
            residual: system.grid().zeros()?,
            scale: 1.0,
            balance: Balance::default(),
            stream: Stream::new(system.gpus())?,
            opening: None,
            is_blocking: true,
            preparing: Duration::ZERO,
            true_residual: TrueResidual::new(&system)?,
            load: Load::new(&system.operator, None)?,
            system,
        })
    }

    /// Compiles the kernels that only some solves need, the driver's and `method`'s.
    pub fn precompile(&self, method: &dyn Algorithm) -> Result<()> {
        self.system.gpus().local().iter().try_for_each(|gpu| gpu.prepare_copy())?;
        self.true_residual.peaks(&self.system)?;
        method.precompile(&self.system)
    }

    /// Does a piece of what `method` needs before a stage, and tells whether it is ready.
    pub fn prepare(&mut self, method: &mut dyn Algorithm) -> Result<bool> {
        let budgets = if self.is_blocking { BLOCKING_BUDGETS } else { 1 };
        let started = Instant::now();
        let is_ready = method.prepare(&self.system, budgets * self.stream.budget());
        self.preparing += started.elapsed();
        is_ready
    }

    pub fn set_operator(&mut self, operator: &Operator) -> Result<()> {
        self.load = Load::new(operator, self.load.as_ref())?;
        self.system.set_operator(operator)
    }

    /// Takes the mean on each singular piece out of `field`.
    pub fn centre(&mut self, field: &Field, quantity: Quantity) -> Result<()> {
        self.load
            .iter_mut()
            .try_for_each(|load| load.centre(&self.system.operator, field, quantity))
    }

    /// The commands that give the held cells of `solution` their values.
    pub fn set_held_cells(&self, solution: &Field) -> Result<Program> {
        self.load.as_ref().map_or(Ok(Program::new()), |load| load.set_held_cells(solution))
    }
}
