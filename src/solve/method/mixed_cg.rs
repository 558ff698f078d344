//! Flexible CG round the geometric cycle, with z and p in f32. u and r stay in doubles.
//!
//! ```text
//! z = M r                                    the cycle
//! β = −p·Az / p·Ap;  α = r·p′ / p′·Ap′       one sweep in f32, where p′ = z + β p
//! p = p′;  r −= α A p;  u += α p             one sweep, which also rounds r for the next cycle
//! ```
//!
//! α and β need few digits, so the finest level's weights serve for them, and A·p is never stored. In two dimensions
//! an iteration moves 9.5 words a cell besides its cycle, where flexible CG in doubles moves 14.

use super::cg::Vectors;
use super::device_loop::{DeviceLoop, LoopBody};
use super::krylov::{FinalUpdate, History, ReducingSweep, with_rounding};
use crate::Result;
use crate::array::Field;
use crate::exchange::{Exchange, ExchangePlan};
use crate::gpu::{Kernel, PerKind, Precision, Program, sharing_a_round_trip};
use crate::grid::Tiling;
use crate::solve::Apply;
use crate::solve::control::Control;
use crate::solve::driver::{Metric, Stage, StageProgress};
use crate::solve::multigrid::{AppliedCycle, Multigrid};
use crate::solve::system::System;

const DOTS: Kernel = Kernel("solve/method/mixed_cg_dots");
const SWEEP: Kernel = Kernel("solve/method/mixed_cg");
const STEPS: Kernel = Kernel("solve/method/mixed_cg_steps");
const TEST: Kernel = Kernel("solve/method/mixed_cg_test");

#[derive(Debug)]
pub(super) struct MixedCg {
    /// The vectors in f32 take the first half of their buffers.
    pub vectors: Vectors,
    dots: ReducingSweep,
    sweep: ReducingSweep,
    pub history: History,
    halo: ExchangePlan,
    final_update: FinalUpdate,
    device_loop: DeviceLoop,
}

impl MixedCg {
    /// Borrows the memory of `vectors`.
    pub fn new(
        system: &System,
        multigrid: &Multigrid,
        tiling: PerKind<Tiling>,
        vectors: &Vectors,
    ) -> Result<Self> {
        let (history, precision) = (History::new(system)?, system.precision());
        let dots = multigrid.finest_shader(DOTS);
        let sweep = with_rounding(system.operator.shader(SWEEP), true);
        Ok(Self {
            vectors: Vectors {
                directions: vectors.directions.each_ref().map(Field::reused_in_f32),
                preconditioned: vectors.preconditioned.reused_in_f32(),
                ..vectors.alias(true)
            },
            dots: ReducingSweep::new(
                system,
                dots,
                system.reducing_tiling().into(),
                4,
                STEPS.shader(precision),
                &[("history", &history.pairs)],
            )?,
            sweep: ReducingSweep::new(system, sweep, tiling, 1, TEST.shader(precision), &[])?,
            history,
            halo: system.operator.halo_in_f32()?,
            final_update: FinalUpdate::new(system, Precision::Single, 0)?,
            device_loop: DeviceLoop::new(Metric::Residual),
        })
    }

    /// Starts a stage, with scalars that `adjust` may change. If it `has_correction`, z is M·r already.
    pub fn start(
        &mut self,
        stage: &Stage<'_>,
        cycle: AppliedCycle<'_>,
        has_correction: bool,
        adjust: impl FnOnce(&mut Control),
    ) -> Result<()> {
        let (system, Vectors { residual, preconditioned, directions, .. }) =
            (stage.system, &self.vectors);
        let mut to_z = cycle.rounded().program(residual, preconditioned, preconditioned)?;
        let z_halo = match cycle.fills_halo() {
            true => Program::new(),
            false => self.halo.of([preconditioned])?.whole(),
        };
        to_z.extend_from_slice(&z_halo);
        // The first β is zero, which would not cancel a NaN left by an earlier solve.
        let first = if has_correction { z_halo } else { to_z.clone() };
        let prologue = [directions[1].clear()?, cycle.round_rhs(residual)?, first].concat();

        let mut pair = Program::new();
        for parity in 0..2 {
            let (direction, previous) = (&directions[parity], &directions[1 - parity]);
            let shared = [("preconditioned", preconditioned), ("previous", previous)];
            let own = [
                ("direction", direction),
                ("residual", residual),
                ("solution", &stage.problem.solution),
            ];
            // Of two bindings with one name, the first counts.
            let dots = [cycle.finest_matrix(), system.bindings(&shared)].concat();
            let sweep =
                [system.bindings(&[&shared[..], &own].concat()), cycle.rhs_bindings().into()]
                    .concat();
            pair.extend(self.dots.program(&dots, Exchange::default())?);
            pair.extend(sharing_a_round_trip(
                &self.sweep.program(&sweep, self.halo.of([direction])?)?,
                &to_z,
            ));
        }
        let mut control = self.device_loop.control(stage);
        adjust(&mut control);
        control.product_unit = system.precision().number(system.operator.root_of_scale().powi(2));
        self.device_loop.start(stage, LoopBody { prologue, pair }, &control)
    }

    pub fn advance(&mut self, stage: &mut Stage<'_>) -> Result<(StageProgress, Control)> {
        let control = self.device_loop.advance(stage)?;
        let pending = (control.iteration % 2 == 1).then_some(&self.vectors.directions[0]);
        Ok((
            self.device_loop
                .progress(stage, &control, || self.final_update.program(stage, pending))?,
            control,
        ))
    }
}
