//! The Krylov method round a multigrid cycle.

use super::bicgstab::Bicgstab;
use super::cg::{Cg, CgKind, Vectors};
use super::krylov::{AppliedPreconditioner, History};
use super::mixed_cg::MixedCg;
use crate::Result;
use crate::array::Field;
use crate::gpu::PerKind;
use crate::grid::Tiling;
use crate::solve::Apply;
use crate::solve::control::Control;
use crate::solve::driver::{Stage, StageProgress};
use crate::solve::multigrid::{AppliedCycle, Multigrid};
use crate::solve::system::System;

#[derive(Debug)]
pub(super) enum Outer {
    Cg(Box<Cg>),
    /// With the vectors in doubles, whose memory it borrows.
    MixedCg(Box<MixedCg>, Box<Vectors>),
    Bicgstab(Box<Bicgstab>),
}

/// The vectors that an estimate of the error can use between stages.
pub(super) struct OuterVectors<'a> {
    pub residual: &'a Field,
    pub preconditioned: &'a Field,
    /// Scratch for a cycle's input, and for its output.
    pub scratch: [&'a Field; 2],
}

impl Outer {
    pub fn new(
        system: &System,
        residual: &Field,
        multigrid: &Multigrid,
        tiling: PerKind<Tiling>,
        is_cg: bool,
    ) -> Result<Self> {
        match is_cg {
            true => Self::cg(system, Vectors::new(residual, true)?, multigrid, tiling),
            false => Ok(Self::Bicgstab(Bicgstab::new(system, residual, tiling, true)?.into())),
        }
    }

    fn cg(
        system: &System,
        vectors: Vectors,
        multigrid: &Multigrid,
        tiling: PerKind<Tiling>,
    ) -> Result<Self> {
        Ok(match multigrid.is_mixed() {
            true => Self::MixedCg(
                MixedCg::new(system, multigrid, tiling, &vectors)?.into(),
                vectors.into(),
            ),
            false => Self::Cg(Cg::new(system, tiling, CgKind::Multigrid, vectors)?.into()),
        })
    }

    /// Compiles the form of CG that a switch to the algebraic cycle would need.
    pub fn precompile(&self, system: &System, tiling: PerKind<Tiling>) -> Result<()> {
        let Self::MixedCg(_, vectors) = self else { return Ok(()) };
        Cg::new(system, tiling, CgKind::Multigrid, vectors.alias(true)).map(drop)
    }

    /// Changes to the form of CG that takes the cycle's output, in the same memory.
    pub fn match_cycle(
        &mut self,
        system: &System,
        multigrid: &Multigrid,
        tiling: PerKind<Tiling>,
    ) -> Result<()> {
        let vectors = match (&*self, multigrid.is_mixed()) {
            (Self::Cg(cg), true) => cg.vectors.alias(true),
            (Self::MixedCg(_, vectors), false) => vectors.alias(true),
            _ => return Ok(()),
        };
        // Each form's values lie where the other needs ghosts of zero.
        for field in vectors.directions.iter().chain([&vectors.preconditioned]) {
            system.gpus().submit(&field.clear()?)?;
        }
        *self = system.gpus().compiling(|| Self::cg(system, vectors, multigrid, tiling))?;
        Ok(())
    }

    /// CG's α and β. BiCGStab keeps no history.
    pub fn history(&mut self) -> Option<&mut History> {
        match self {
            Self::Cg(cg) => Some(&mut cg.history),
            Self::MixedCg(mixed, _) => Some(&mut mixed.history),
            Self::Bicgstab(_) => None,
        }
    }

    pub fn is_cg(&self) -> bool {
        !matches!(self, Self::Bicgstab(_))
    }

    pub fn vectors(&self) -> OuterVectors<'_> {
        fn of_cg(vectors: &Vectors) -> (&Field, &Field, [&Field; 2]) {
            (&vectors.residual, &vectors.preconditioned, [&vectors.product, &vectors.directions[0]])
        }
        let (residual, preconditioned, scratch) = match self {
            Self::Cg(cg) => of_cg(&cg.vectors),
            Self::MixedCg(mixed, _) => of_cg(&mixed.vectors),
            Self::Bicgstab(bicgstab) => {
                let own = &bicgstab.vectors;
                (&own.residual, &own.preconditioned, own.products.each_ref())
            }
        };
        OuterVectors { residual, preconditioned, scratch }
    }

    pub fn cycles_per_iteration(&self) -> u32 {
        if self.is_cg() { 1 } else { 2 }
    }

    /// Starts a stage, with scalars that `adjust` may change. If it `has_correction`, z is M·r already.
    pub fn start(
        &mut self,
        stage: &Stage<'_>,
        cycle: AppliedCycle<'_>,
        has_correction: bool,
        adjust: impl FnOnce(&mut Control),
    ) -> Result<()> {
        let (first, later) = ((!has_correction).then_some(&cycle as &dyn Apply), cycle.rounded());
        let preconditioner = AppliedPreconditioner {
            first,
            later: Some(&later),
            rhs_bindings: &later.rhs_bindings(),
        };
        match self {
            Self::Cg(cg) => cg.start_with(stage, preconditioner, adjust),
            Self::MixedCg(mixed, _) => mixed.start(stage, cycle, has_correction, adjust),
            Self::Bicgstab(bicgstab) => bicgstab.start_with(stage, preconditioner, adjust),
        }
    }

    pub fn advance(&mut self, stage: &mut Stage<'_>) -> Result<(StageProgress, Control)> {
        match self {
            Self::Cg(cg) => cg.advance_with_control(stage),
            Self::MixedCg(mixed, _) => mixed.advance(stage),
            Self::Bicgstab(bicgstab) => bicgstab.advance_with_control(stage),
        }
    }
}
