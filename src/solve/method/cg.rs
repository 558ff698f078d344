//! Conjugate gradients (Hestenes and Stiefel), and the flexible form of PPCG and multigrid.
//!
//! ```text
//! p = z + β p;  w = A p        first sweep, which also brings u up to date
//! α = r·z / p·w                one workgroup
//! r −= α w;  z = M⁻¹r          second sweep
//! β = r·z / (the last r·z)     one workgroup, which also tests for the end
//! ```
//!
//! Without a preconditioner an iteration moves 10.5 words a cell: u is touched only every second time.

use super::correct::Correct;
use super::device_loop::{DeviceLoop, LoopBody};
use super::krylov::{AppliedPreconditioner, History, ReducingSweep, with_rounding};
use crate::Result;
use crate::array::Field;
use crate::exchange::{Exchange, ExchangePlan};
use crate::gpu::{Kernel, Number, PerKind, Program, sharing_a_round_trip};
use crate::grid::Tiling;
use crate::solve::control::Control;
use crate::solve::driver::{Algorithm, Metric, Stage, StageProgress};
use crate::solve::precondition::FusedPreconditioner;
use crate::solve::system::System;
use crate::solve::{Apply, Preconditioner};

pub(in crate::solve) const CG_DIRECTION: Kernel = Kernel("solve/method/cg_direction");
const CG_DOTS: Kernel = Kernel("solve/method/cg_dots");
pub(in crate::solve) const CG_RESIDUAL: Kernel = Kernel("solve/method/cg_residual");
const CG_SCALARS: Kernel = Kernel("solve/method/cg_scalars");

/// Directions alternate between two vectors, since a sweep reads its neighbours' old values.
#[derive(Debug)]
pub(in crate::solve) struct Vectors {
    pub residual: Field,
    pub product: Field,
    pub directions: [Field; 2],
    /// The residual itself, if there is no preconditioner.
    pub preconditioned: Field,
}

impl Vectors {
    pub fn new(residual: &Field, is_preconditioned: bool) -> Result<Self> {
        let grid = residual.grid();
        Ok(Self {
            residual: residual.alias(),
            product: grid.zeros()?,
            directions: [grid.zeros()?, grid.zeros()?],
            preconditioned: if is_preconditioned { grid.zeros()? } else { residual.alias() },
        })
    }

    /// Aliases of these vectors, for another CG that never runs at the same time.
    pub fn alias(&self, is_preconditioned: bool) -> Self {
        let preconditioned = if is_preconditioned { &self.preconditioned } else { &self.residual };
        Self {
            residual: self.residual.alias(),
            product: self.product.alias(),
            directions: self.directions.each_ref().map(Field::alias),
            preconditioned: preconditioned.alias(),
        }
    }

    /// The vectors by their names in the kernels, for an iteration of this parity.
    fn named(&self, parity: usize) -> [(&'static str, &Field); 5] {
        [
            ("residual", &self.residual),
            ("product", &self.product),
            ("preconditioned", &self.preconditioned),
            ("direction", &self.directions[parity]),
            ("previous", &self.directions[1 - parity]),
        ]
    }
}

/// What preconditions CG.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum CgKind {
    /// The system's own preconditioner, or none.
    Plain,
    /// PPCG's polynomial. It overwrites the direction before last, so u is updated every iteration. Its stopping rule
    /// needs r·z.
    Polynomial,
    /// A multigrid cycle, for which the second sweep also rounds the residual.
    Multigrid,
}

#[derive(Debug)]
pub(in crate::solve) struct Cg {
    kind: CgKind,
    pub vectors: Vectors,
    /// The first sweep, for even and odd iterations.
    direction: [ReducingSweep; 2],
    residual: ReducingSweep,
    /// Forms the first r·z, which multigrid has no use for.
    begin: Option<ReducingSweep>,
    preconditioning: Preconditioning,
    pub history: History,
    /// The halos of z and p, from which the first sweep forms its neighbours' new p.
    halos: ExchangePlan,
    correct: Correct,
    device_loop: DeviceLoop,
}

#[derive(Debug)]
enum Preconditioning {
    None,
    /// The system's preconditioner, inside the second sweep. The sweep held here applies it to the first residual.
    Fused(FusedPreconditioner),
    /// Any [`Apply`], followed by this sweep.
    Flexible(ReducingSweep),
}

impl Cg {
    /// Unless the `kind` is plain, [`Cg::start_with`] is given the preconditioner.
    pub fn new(
        system: &System,
        tiling: PerKind<Tiling>,
        kind: CgKind,
        vectors: Vectors,
    ) -> Result<Self> {
        let precision = system.precision();
        let (is_flexible, is_polynomial) = (kind != CgKind::Plain, kind == CgKind::Polynomial);
        let history = History::new(system)?;
        let reducing = |shader, sums, entry| {
            let scalars = CG_SCALARS.shader(precision).entry(entry);
            ReducingSweep::new(
                system,
                shader,
                tiling,
                sums,
                scalars,
                &[("history", &history.pairs)],
            )
        };
        let direction = |pending: u32| {
            let shader = system.operator.shader(CG_DIRECTION).constant("PENDING", pending);
            reducing(shader, 1 + u32::from(is_flexible), "step_length")
        };
        let dots = |sums, entry| reducing(CG_DOTS.shader(precision), sums, entry);

        let second_sweep = |shader| with_rounding(shader, kind == CgKind::Multigrid);
        let begin = (kind != CgKind::Multigrid).then(|| dots(2, "begin")).transpose()?;
        let [even, odd] = if is_polynomial { [1, 1] } else { [0, 2] };
        let direction = [direction(even)?, direction(odd)?];
        let (residual, preconditioning) = if is_flexible {
            let plain = Preconditioner::None.added_to(CG_RESIDUAL.shader(precision));
            let after = dots(1 + u32::from(is_polynomial), "conclude_flexibly")?;
            (reducing(second_sweep(plain), 1, "test_residual")?, Preconditioning::Flexible(after))
        } else {
            let (sums, first) = if system.is_preconditioned() {
                (2, Preconditioning::Fused(FusedPreconditioner::new(system, tiling)?))
            } else {
                (1, Preconditioning::None)
            };
            let mut residual =
                reducing(second_sweep(system.shader(CG_RESIDUAL)), sums, "conclude")?;
            residual.sweep = residual.sweep.backwards();
            (residual, first)
        };
        let halos = system.operator.halos(2)?;
        Ok(Self {
            kind,
            direction,
            residual,
            begin,
            preconditioning,
            history,
            halos,
            vectors,
            correct: Correct::new(system)?,
            device_loop: DeviceLoop::new(Metric::Preconditioned),
        })
    }

    /// The iterations that correct `solution` for the residual.
    pub fn loop_body(
        &self,
        system: &System,
        solution: &Field,
        preconditioner: AppliedPreconditioner<'_>,
    ) -> Result<LoopBody> {
        let vectors = &self.vectors;
        let fused = match &self.preconditioning {
            Preconditioning::Fused(fused) => Some(fused.of(system)),
            _ => None,
        };
        let precondition = |map: Option<&dyn Apply>, scratch: &Field| {
            let program =
                map.map(|map| map.program(&vectors.residual, &vectors.preconditioned, scratch));
            program.unwrap_or(Ok(Program::new()))
        };
        let bindings = |parity| {
            let mut bindings = system.bindings(&vectors.named(parity));
            bindings.push(("solution", solution.into()));
            bindings.extend_from_slice(preconditioner.rhs_bindings);
            bindings
        };

        let halos =
            |parity: usize| self.halos.of([&vectors.preconditioned, &vectors.directions[parity]]);

        // The first β is zero, which would not cancel a NaN left by an earlier solve.
        let mut prologue = vectors.directions[1].clear()?;
        let first = preconditioner.first.or(fused.as_ref().map(|fused| fused as &dyn Apply));
        prologue.extend(precondition(first, &vectors.directions[0])?);
        prologue.extend(match &self.begin {
            Some(begin) => begin.program(&bindings(0), halos(1)?)?,
            None => halos(1)?.whole(),
        });

        let mut pair = Program::new();
        for parity in 0..2 {
            let mut bindings = bindings(parity);
            pair.extend(self.direction[parity].program(&bindings, Exchange::default())?);
            if fused.is_none() {
                // Of two bindings with one name, the first counts.
                bindings.insert(0, ("preconditioned", (&system.unwritten).into()));
            }
            if let Preconditioning::Flexible(dots) = &self.preconditioning {
                let residual = self.residual.program(&bindings, Exchange::default())?;
                let later = precondition(preconditioner.later, &vectors.directions[1 - parity])?;
                pair.extend(match self.kind {
                    // The sweep has rounded the residual, so a cycle's first halo need not wait for r·r.
                    CgKind::Multigrid => sharing_a_round_trip(&residual, &later),
                    _ => [residual, later].concat(),
                });
                pair.extend(
                    dots.program(&system.bindings(&vectors.named(parity)), halos(parity)?)?,
                );
            } else {
                pair.extend(self.residual.program(&bindings, halos(parity)?)?);
            }
        }
        Ok(LoopBody { prologue, pair })
    }

    /// Adds to `solution` the directions that have not been added when the iterations end at `control`.
    pub fn update(&self, system: &System, solution: &Field, control: &Control) -> Result<Program> {
        let Some(last) = control.iteration.checked_sub(1) else { return Ok(Program::new()) };
        let (parity, directions) = (last as usize % 2, &self.vectors.directions);
        if parity == 1 || self.kind == CgKind::Polynomial {
            system.set_control(&Control { previous_step: Number::default(), ..*control })?;
        }
        self.correct.program(system, [&directions[1 - parity], &directions[parity]], solution)
    }

    /// Starts a stage, with scalars that `adjust` may change.
    pub fn start_with(
        &mut self,
        stage: &Stage<'_>,
        preconditioner: AppliedPreconditioner<'_>,
        adjust: impl FnOnce(&mut Control),
    ) -> Result<()> {
        let body = self.loop_body(stage.system, &stage.problem.solution, preconditioner)?;
        let mut control = self.device_loop.control(stage);
        adjust(&mut control);
        self.device_loop.start(stage, body, &control)
    }

    /// As [`Algorithm::advance`], with the scalars.
    pub fn advance_with_control(
        &mut self,
        stage: &mut Stage<'_>,
    ) -> Result<(StageProgress, Control)> {
        let control = self.device_loop.advance(stage)?;
        let update = || self.update(stage.system, &stage.problem.solution, &control);
        Ok((self.device_loop.progress(stage, &control, update)?, control))
    }
}

impl Algorithm for Cg {
    fn start(&mut self, stage: &mut Stage<'_>) -> Result<()> {
        self.start_with(stage, AppliedPreconditioner::default(), |_| ())
    }

    fn advance(&mut self, stage: &mut Stage<'_>) -> Result<StageProgress> {
        Ok(self.advance_with_control(stage)?.0)
    }
}
