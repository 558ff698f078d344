//! Flexible CG, with a multigrid cycle as its preconditioner.

use super::cg::{Cg, Flavour, Vectors};
use crate::Result;
use crate::grid::Field;
use crate::solve::driver::{Algorithm, Stage, Step};
use crate::solve::multigrid::{Multigrid, Smoothing};
use crate::solve::system::System;
use crate::solve::tuning::Variant;

#[derive(Debug)]
pub(super) struct MultigridCg {
    outer: Cg,
    cycle: Multigrid,
    /// Whether the levels are those of the present operator.
    has_levels: bool,
}

impl MultigridCg {
    pub fn new(system: &System, residual: &Field, variant: Variant) -> Result<Self> {
        let vectors = Vectors::new(residual, true)?;
        Ok(Self {
            outer: Cg::new(system, variant.tiling(system), Flavour::Multigrid, vectors)?,
            cycle: Multigrid::new(
                system,
                variant.marching(system),
                Smoothing::of(&system.operator),
            )?,
            has_levels: false,
        })
    }
}

impl Algorithm for MultigridCg {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        if !std::mem::replace(&mut self.has_levels, true) {
            self.cycle.form_levels(&stage.system.operator)?;
        }
        self.outer.start_with(stage, Some(&self.cycle), |_| ())
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<Step> {
        self.outer.advance(stage)
    }

    fn set_operator(&mut self, _: &System) -> Result<()> {
        self.has_levels = false;
        Ok(())
    }
}
