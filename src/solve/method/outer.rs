//! The Krylov method round a multigrid cycle.

use super::bicgstab::Bicgstab;
use super::cg::{Cg, Flavour, Vectors};
use super::krylov::Flexible;
use crate::Result;
use crate::array::Field;
use crate::grid::Tiling;
use crate::solve::Apply;
use crate::solve::control::Control;
use crate::solve::driver::{Stage, Step};
use crate::solve::multigrid::AppliedCycle;
use crate::solve::system::System;

#[derive(Debug)]
pub(super) enum Outer {
    Cg(Box<Cg>),
    Bicgstab(Box<Bicgstab>),
}

/// The vectors that an estimate of the error can use between stages.
pub(super) struct Borrowed<'a> {
    pub residual: &'a Field,
    pub preconditioned: &'a Field,
    pub spare: [&'a Field; 2],
}

impl Outer {
    pub fn new(system: &System, residual: &Field, tiling: Tiling, is_cg: bool) -> Result<Self> {
        Ok(match is_cg {
            true => Self::Cg(
                Cg::new(system, tiling, Flavour::Multigrid, Vectors::new(residual, true)?)?.into(),
            ),
            false => Self::Bicgstab(Bicgstab::new(system, residual, tiling, true)?.into()),
        })
    }

    pub fn vectors(&self) -> Borrowed<'_> {
        let (residual, preconditioned, spare) = match self {
            Self::Cg(cg) => {
                let Vectors { residual, preconditioned, product, directions } = &cg.vectors;
                (residual, preconditioned, [product, &directions[0]])
            }
            Self::Bicgstab(bicgstab) => {
                let own = &bicgstab.vectors;
                (&own.residual, &own.preconditioned, own.products.each_ref())
            }
        };
        Borrowed { residual, preconditioned, spare }
    }

    pub fn cycles_an_iteration(&self) -> u32 {
        if matches!(self, Self::Cg(_)) { 1 } else { 2 }
    }

    /// Starts a stage, with scalars that `adjust` may change. If it `has_correction`, z is M·r already.
    pub fn start(
        &mut self,
        stage: &Stage<'_>,
        (cycle, has_correction): (AppliedCycle<'_>, bool),
        adjust: impl FnOnce(&mut Control),
    ) -> Result<()> {
        let (first, later) = ((!has_correction).then_some(&cycle as &dyn Apply), cycle.rounded());
        let flexible = Flexible { first, later: Some(&later), rounding: &later.rounding() };
        match self {
            Self::Cg(cg) => cg.start_with(stage, flexible, adjust),
            Self::Bicgstab(bicgstab) => bicgstab.start_with(stage, flexible, adjust),
        }
    }

    pub fn advance(&mut self, stage: &mut Stage<'_>) -> Result<(Step, Control)> {
        match self {
            Self::Cg(cg) => cg.advance_with_control(stage),
            Self::Bicgstab(bicgstab) => bicgstab.advance_with_control(stage),
        }
    }
}
