//! What the driver keeps from one solve to the next.

use super::load::Load;
use super::residual::TrueResidual;
use crate::Result;
use crate::gpu::Stream;
use crate::grid::Field;
use crate::solve::system::System;
use crate::solve::{Opening, Operator};

#[derive(Debug)]
pub(in crate::solve) struct Workspace {
    pub system: System,
    /// The true residual times `scale`, which a method then updates as its own.
    pub residual: Field,
    pub scale: f64,
    pub stream: Stream,
    pub opening: Option<Opening>,
    pub(super) true_residual: TrueResidual,
    pub(super) load: Option<Load>,
}

impl Workspace {
    pub fn new(system: System) -> Result<Self> {
        system.gpus().local().iter().try_for_each(|gpu| gpu.prepare_copies())?;
        Ok(Self {
            residual: system.grid().zeros()?,
            scale: 1.0,
            stream: Stream::new(system.gpus())?,
            opening: None,
            true_residual: TrueResidual::new(&system)?,
            load: Load::new(&system.operator, None)?,
            system,
        })
    }

    pub fn set_operator(&mut self, operator: &Operator) -> Result<()> {
        self.load = Load::new(operator, self.load.as_ref())?;
        self.system.set_operator(operator)
    }
}
