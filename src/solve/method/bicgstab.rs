//! BiCGStab (van der Vorst, 1992), preconditioned from the right, for matrices that are not symmetric.
//!
//! ```text
//! p = r + β (p − ω v)
//! z = M⁻¹p;  v = A z;  α = ρ / r̂·v;    x += α z;  r −= α v       which may end it
//! z = M⁻¹r;  t = A z;  ω = t·r / t·t;  x += ω z;  r −= ω t
//! ρ = r̂·r;  β = (ρ / the last ρ) (α / ω)
//! ```
//!
//! ω is lengthened where it would be tiny. The correction x is added to u only at the end of a stage, and only if it has lowered the residual. With a
//! velocity in two dimensions an iteration moves 31 words a cell, beside its preconditioner's.

use super::correct::Correct;
use super::device_loop::{DeviceLoop, LoopBody};
use super::krylov::{AppliedPreconditioner, ReducingSweep, with_rounding};
use crate::Result;
use crate::array::Field;
use crate::exchange::Exchange;
use crate::gpu::{Kernel, Number, PerKind, Program, Shader};
use crate::grid::{Sweep, Tiling};
use crate::solve::Apply;
use crate::solve::control::Control;
use crate::solve::driver::{Algorithm, Metric, Stage, StageProgress};
use crate::solve::precondition::FusedPreconditioner;
use crate::solve::system::System;

const DIRECTION: Kernel = Kernel("solve/method/bicgstab_direction");
const PRODUCT: Kernel = Kernel("solve/method/bicgstab_product");
const UPDATE: Kernel = Kernel("solve/method/bicgstab_update");
const SCALARS: Kernel = Kernel("solve/method/bicgstab_scalars");

#[derive(Debug)]
pub(super) struct Vectors {
    pub residual: Field,
    pub direction: Field,
    pub preconditioned: Field,
    /// v and t.
    pub products: [Field; 2],
    pub correction: Field,
}

#[derive(Debug)]
pub(super) struct Bicgstab {
    pub vectors: Vectors,
    direction: Sweep,
    /// The product and the update of each half of an iteration.
    halves: [[ReducingSweep; 2]; 2],
    /// Forms the first ρ from the sums of the second update.
    begin: Program,
    /// The system's own preconditioner, unless a cycle takes its place.
    own: Option<FusedPreconditioner>,
    correct: Correct,
    device_loop: DeviceLoop,
}

impl Bicgstab {
    /// With `has_cycle`, [`Bicgstab::start_with`] must be given the cycle.
    pub fn new(
        system: &System,
        residual: &Field,
        tiling: PerKind<Tiling>,
        has_cycle: bool,
    ) -> Result<Self> {
        let (grid, precision) = (system.grid(), system.precision());
        let finish = |sweep: &Sweep, entry| {
            system.finish(sweep, SCALARS.shader(precision).entry(entry), &[])
        };
        let reducing = |shader: Shader, sums, entry| {
            ReducingSweep::new(
                system,
                shader,
                tiling,
                sums,
                SCALARS.shader(precision).entry(entry),
                &[],
            )
        };
        let (product, update) = (system.operator.shader(PRODUCT), UPDATE.shader(precision));
        let first = [
            reducing(product.clone(), 1, "step_length")?,
            reducing(with_rounding(update.clone(), has_cycle), 1, "test_residual")?,
        ];
        let second = [
            reducing(product, 2, "stabilise")?,
            reducing(with_rounding(update, false), 2, "conclude")?,
        ];
        Ok(Self {
            vectors: Vectors {
                residual: residual.alias(),
                direction: grid.zeros()?,
                preconditioned: grid.zeros()?,
                products: [grid.zeros()?, grid.zeros()?],
                correction: grid.zeros()?,
            },
            direction: Sweep::new(
                grid,
                with_rounding(DIRECTION.shader(precision), has_cycle),
                tiling,
            )?,
            begin: finish(&second[1].sweep, "begin")?,
            halves: [first, second],
            own: (!has_cycle).then(|| FusedPreconditioner::new(system, tiling)).transpose()?,
            correct: Correct::new(system)?,
            device_loop: DeviceLoop::new(Metric::Residual),
        })
    }

    fn loop_body(&self, system: &System, cycle: AppliedPreconditioner<'_>) -> Result<LoopBody> {
        let Vectors { residual, direction, preconditioned, products, correction } = &self.vectors;
        let bindings = [0, 1].map(|half| {
            let mut bindings = system.bindings(&[
                ("residual", residual),
                ("direction", direction),
                ("preconditioned", preconditioned),
                ("product", &products[half]),
                ("correction", correction),
            ]);
            bindings.extend_from_slice(cycle.rhs_bindings);
            bindings
        });
        let own = self.own.as_ref().map(|own| own.of(system));
        let preconditioner = own.as_ref().map(|own| own as &dyn Apply).or(cycle.later);
        let preconditioner = preconditioner.expect("it has its own, or is given a cycle");

        // The first steps are zero, which would not cancel a NaN left by an earlier solve.
        let mut prologue = Program::new();
        for vector in [direction, preconditioned, correction].into_iter().chain(products) {
            prologue.extend(vector.clear()?);
        }
        prologue.extend(self.halves[1][1].sweep.bind(&bindings[1])?);
        prologue.extend_from_slice(&self.begin);

        let mut iteration = self.direction.bind(&bindings[0])?;
        for (half, input) in [direction, residual].into_iter().enumerate() {
            iteration.extend(preconditioner.program(input, preconditioned, preconditioned)?);
            iteration.extend(system.halos_of(preconditioned)?.whole());
            for sweep in &self.halves[half] {
                iteration.extend(sweep.program(&bindings[half], Exchange::default())?);
            }
        }
        Ok(LoopBody { prologue, pair: [&iteration[..], &iteration].concat() })
    }

    /// Starts a stage, with scalars that `adjust` may change.
    pub fn start_with(
        &mut self,
        stage: &Stage<'_>,
        cycle: AppliedPreconditioner<'_>,
        adjust: impl FnOnce(&mut Control),
    ) -> Result<()> {
        let body = self.loop_body(stage.system, cycle)?;
        let mut control =
            Control { seed: stage.report.restarts, ..self.device_loop.control(stage) };
        adjust(&mut control);
        self.device_loop.start(stage, body, &control)
    }

    /// As [`Algorithm::advance`], with the scalars.
    pub fn advance_with_control(
        &mut self,
        stage: &mut Stage<'_>,
    ) -> Result<(StageProgress, Control)> {
        let (control, system) = (self.device_loop.advance(stage)?, stage.system);
        let update = || {
            let has_helped =
                stage.goal.measure_in(&control, Metric::Residual) < stage.report.residual;
            if !has_helped {
                return Ok(Program::new());
            }
            let (step, previous_step) = (control.unscale, Number::default());
            system.set_control(&Control { step, previous_step, ..control })?;
            self.correct.program(system, [&self.vectors.correction; 2], &stage.problem.solution)
        };
        Ok((self.device_loop.progress(stage, &control, update)?, control))
    }
}

impl Algorithm for Bicgstab {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        let unit = stage.system.precision().number(stage.system.upper_bound().recip());
        self.start_with(stage, AppliedPreconditioner::default(), |control| {
            control.product_unit = unit
        })
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        Ok(self.advance_with_control(stage)?.0)
    }
}
