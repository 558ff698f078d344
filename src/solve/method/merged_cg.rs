//! Conjugate gradients with one reduction an iteration, for several devices. Its halos travel with the sums, so an
//! iteration makes one round trip.
//!
//! ```text
//! r −= α w;  p = (z − α q) + β p;  w = A p      one sweep, which also brings u up to date
//! z = M⁻¹r;  q = M⁻¹w                           a second, if there is a preconditioner
//! α = r·z / p·w
//! β = (r·z − 2α z·w + α² q·w) / r·z             the next r·z, predicted
//! ```
//!
//! In exact arithmetic its iterates are those of plain CG. Without a preconditioner it moves 9.5 words a cell.

use super::device_loop::{DeviceLoop, LoopBody};
use super::krylov::FinalUpdate;
use crate::Result;
use crate::array::Field;
use crate::exchange::ExchangePlan;
use crate::gpu::{Kernel, PerKind, Program, sharing_a_round_trip};
use crate::grid::{Reduction, Sweep, Tiling, Window};
use crate::solve::Apply;
use crate::solve::driver::{Algorithm, Metric, Stage, StageProgress};
use crate::solve::precondition::FusedPreconditioner;
use crate::solve::system::System;

const SWEEP: Kernel = Kernel("solve/method/merged_cg");
const DOTS: Kernel = Kernel("solve/method/merged_cg_dots");
const SCALARS: Kernel = Kernel("solve/method/merged_cg_scalars");

/// From this many ghost cells on, a device takes longer to pass them on than to sweep its rim apart.
const LEAST_GHOSTS_FOR_RIM: usize = 50_000;

#[derive(Debug)]
pub(super) struct MergedCg {
    /// Without a preconditioner, r alternates between these two. With one, they are r and z.
    residuals: [Field; 2],
    /// Each field holds q and p. The two alternate, since a sweep reads its neighbours' old values.
    directions: [Field; 2],
    sweep: Sweep,
    finish: Program,
    preconditioning: Option<PreconditionerSweeps>,
    /// The halos of z, and of q and p.
    halos: [ExchangePlan; 2],
    final_update: FinalUpdate,
    device_loop: DeviceLoop,
}

#[derive(Debug)]
struct PreconditionerSweeps {
    first: FusedPreconditioner,
    dots: Sweep,
    product: Field,
}

impl MergedCg {
    pub fn new(system: &System, tuned: PerKind<Tiling>, residual: &Field) -> Result<Self> {
        let (grid, is_preconditioned) = (system.grid(), system.is_preconditioned());
        let halos = [system.operator.halos(1)?, system.operator.halos_of_planes(2)?];
        let (long, sum_bytes) = (system.reducing_tiling(), 5 * system.precision().bytes() as u32);
        let tiling = tuned.map(|tuned| {
            match grid.gpus().fits_workgroup(tuned.threads(), tuned.threads() * sum_bytes) {
                true => Tiling { rows: tuned.rows.max(long.rows), ..tuned },
                false => long,
            }
        });
        let has_rim = !is_preconditioned
            && halos[0].elements() >= LEAST_GHOSTS_FOR_RIM * grid.gpus().sites().len();
        let window =
            if has_rim { Window::InteriorThenRim(system.operator.reach()) } else { Window::WHOLE };
        let shader = system.operator.shader(SWEEP).constant("IS_PRECONDITIONED", is_preconditioned);
        let sweep = Sweep::over(grid, shader, tiling, window, Some(Reduction::Sums(4)))?;
        let preconditioning = is_preconditioned.then(|| {
            Ok(PreconditionerSweeps {
                first: FusedPreconditioner::new(system, tiling)?,
                dots: Sweep::reducing(grid, system.shader(DOTS), tiling, Reduction::Sums(5))?,
                product: grid.zeros()?,
            })
        });
        let preconditioning = preconditioning.transpose()?;
        let summing = preconditioning.as_ref().map_or(&sweep, |it| &it.dots);
        Ok(Self {
            residuals: [residual.alias(), grid.zeros()?],
            directions: [grid.planes(2)?, grid.planes(2)?],
            finish: system.finish(summing, SCALARS.shader(system.precision()), &[])?,
            sweep,
            preconditioning,
            halos,
            final_update: FinalUpdate::new(system, system.precision(), 1)?,
            device_loop: DeviceLoop::new(Metric::Preconditioned),
        })
    }

    fn loop_body(&self, system: &System, solution: &Field) -> Result<LoopBody> {
        let Self { residuals, directions, halos, .. } = self;
        // The first α and β are zero, which would not cancel a NaN left by an earlier solve.
        let mut prologue = directions[1].clear()?;
        if let Some(PreconditionerSweeps { first, product, .. }) = &self.preconditioning {
            prologue.extend(product.clear()?);
            prologue.extend(first.of(system).program(&residuals[0], &residuals[1], product)?);
        }
        prologue.extend(
            halos[0].of([&residuals[usize::from(self.preconditioning.is_some())]])?.whole(),
        );
        let pair = [self.iteration(system, solution, 0)?, self.iteration(system, solution, 1)?];
        Ok(LoopBody { prologue, pair: pair.concat() })
    }

    fn iteration(&self, system: &System, solution: &Field, parity: usize) -> Result<Program> {
        let [z, r, new_z] = match self.preconditioning {
            Some(_) => [1, 0, 1],
            None => [parity, 1 - parity, 1 - parity],
        }
        .map(|index| &self.residuals[index]);
        let (previous, next) = (&self.directions[1 - parity], &self.directions[parity]);
        let fields = [
            ("preconditioned", z),
            ("residual", r),
            ("previous", previous),
            ("next", next),
            ("solution", solution),
        ];
        let mut bindings = system.bindings(&fields);
        let product = self.preconditioning.as_ref().map(|it| &it.product);
        bindings.push(("product", product.map_or((&system.unwritten).into(), Into::into)));

        let mut before = self.sweep.bind(&bindings)?;
        // Where the rim is apart, the interior follows while the halos travel.
        let interior: Program = before.drain(..before.len() - 1).collect();
        if let Some(PreconditionerSweeps { dots, .. }) = &self.preconditioning {
            before.extend(dots.bind(&bindings)?);
        }
        let halos = sharing_a_round_trip(
            &self.halos[0].of([new_z])?.whole(),
            &self.halos[1].of([next])?.whole(),
        );
        let rest = [interior, self.finish.clone()].concat();
        Ok([before, sharing_a_round_trip(&halos, &rest)].concat())
    }
}

impl Algorithm for MergedCg {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        let (system, mut control) = (stage.system, self.device_loop.control(stage));
        // The unit keeps w·w in range. With a preconditioner q·w is so already.
        let unit =
            if system.is_preconditioned() { 1.0 } else { system.operator.root_of_scale().powi(2) };
        control.product_unit = system.precision().number(unit);
        self.device_loop.start(stage, self.loop_body(system, &stage.problem.solution)?, &control)
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        let control = self.device_loop.advance(stage)?;
        // Odd sweeps leave u up to date, and the last sweep has the number of the iterations.
        let is_pending = control.iteration > 0 && control.iteration % 2 == 0;
        self.device_loop.progress(stage, &control, || {
            self.final_update.program(stage, is_pending.then_some(&self.directions[1]))
        })
    }
}
