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

use super::control::Control;
use super::device_loop::Cycle;
use super::residual::Correct;
use super::system::System;
use super::{Apply, Preconditioner, kernels};
use crate::Result;
use crate::exchange::{Exchange, Plan};
use crate::gpu::{Number, Program, Readback, Shared};
use crate::grid::{Bind, Field, Reduction, Sweep, Tiling};

/// The iterations whose α and β are kept for the Lanczos estimate.
const HISTORY: u64 = 4096;

/// CG's fields. Directions alternate between two, since a sweep reads its neighbours' old values.
#[derive(Debug, Clone, Copy)]
pub(super) struct Vectors<'a> {
    pub residual: &'a Field,
    pub product: &'a Field,
    pub directions: [&'a Field; 2],
    /// The residual itself, if there is no preconditioner.
    pub preconditioned: &'a Field,
}

impl<'a> Vectors<'a> {
    pub fn among(fields: &'a [Field], is_preconditioned: bool) -> Self {
        Self {
            residual: &fields[0],
            product: &fields[1],
            directions: [&fields[2], &fields[3]],
            preconditioned: &fields[if is_preconditioned { 4 } else { 0 }],
        }
    }

    /// By their names in the kernels, for an iteration of this parity.
    fn named(self, parity: usize) -> [(&'static str, &'a Field); 5] {
        [
            ("residual", self.residual),
            ("product", self.product),
            ("preconditioned", self.preconditioned),
            ("direction", self.directions[parity]),
            ("previous", self.directions[1 - parity]),
        ]
    }
}

/// A sweep, and the commands that turn its sums into scalars.
#[derive(Debug)]
struct Stage {
    sweep: Sweep,
    finish: Program,
}

impl Stage {
    /// The halos travel with the sums.
    fn program(&self, bindings: &[(&str, Bind<'_>)], halos: Exchange) -> Result<Program> {
        Ok([self.sweep.bind(bindings)?, halos.around(self.finish.clone())].concat())
    }
}

/// What preconditions CG.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavour {
    /// The system's own preconditioner, or none.
    Plain,
    /// PPCG's. It takes the direction before last as scratch, so u cannot wait for that. Its stopping rule
    /// needs r·z.
    Polynomial,
    Multigrid,
}

#[derive(Debug)]
pub(super) struct Cg {
    flavour: Flavour,
    /// For even and odd iterations.
    direction: [Stage; 2],
    residual: Stage,
    begin: Stage,
    preconditioning: Preconditioning,
    history: Shared,
    /// For z and p, from which the first sweep forms its neighbours' new p.
    halos: Plan,
}

#[derive(Debug)]
enum Preconditioning {
    None,
    /// The system's own, inside the second sweep. This sweep applies it to the first residual.
    Fused(Sweep),
    /// Any [`Apply`], followed by this stage.
    Flexible(Stage),
}

impl Cg {
    /// Unless the `flavour` is plain, [`Cg::cycle`] is given the preconditioner.
    pub fn new(system: &System, tiling: Tiling, flavour: Flavour) -> Result<Self> {
        let (grid, precision) = (system.grid(), system.precision());
        let (flexible, is_polynomial) = (flavour != Flavour::Plain, flavour == Flavour::Polynomial);
        let history = grid.gpus().shared(HISTORY * size_of::<[Number; 2]>() as u64)?;
        let stage = |shader, sums, entry| {
            let sweep = Sweep::reducing(grid, shader, tiling, Reduction::Sums(sums))?;
            let scalars = kernels::CG_SCALARS.shader(precision).entry(entry);
            let finish = system.finish(&sweep, scalars, &[("history", &history)])?;
            Ok(Stage { sweep, finish })
        };
        let direction = |owed: u32| {
            let shader = system.operator.shader(kernels::CG_DIRECTION).constant("OWED", owed);
            stage(shader, 1 + u32::from(flexible), "step_length")
        };
        let dots = |sums, entry| stage(kernels::CG_DOTS.shader(precision), sums, entry);

        let begin = dots(2, "begin")?;
        let [even, odd] = if is_polynomial { [1, 1] } else { [0, 2] };
        let direction = [direction(even)?, direction(odd)?];
        let (residual, preconditioning) = if flexible {
            let plain = Preconditioner::None.added_to(kernels::CG_RESIDUAL.shader(precision));
            let after = dots(1 + u32::from(is_polynomial), "conclude_flexibly")?;
            (stage(plain, 1, "test_residual")?, Preconditioning::Flexible(after))
        } else {
            let (sums, first) = if system.is_preconditioned() {
                let sweep = Sweep::new(grid, system.shader(kernels::PRECONDITION), tiling)?;
                (2, Preconditioning::Fused(sweep))
            } else {
                (1, Preconditioning::None)
            };
            let mut residual = stage(system.shader(kernels::CG_RESIDUAL), sums, "conclude")?;
            residual.sweep = residual.sweep.backwards();
            (residual, first)
        };
        let halos = system.operator.halos(2)?;
        Ok(Self { flavour, direction, residual, begin, preconditioning, history, halos })
    }

    /// The iterations that correct `solution` for the residual in `vectors`.
    pub fn cycle(
        &self,
        system: &System,
        vectors: Vectors<'_>,
        solution: &Field,
        flexible: Option<&dyn Apply>,
    ) -> Result<Cycle> {
        let fused = match &self.preconditioning {
            Preconditioning::Fused(sweep) => Some(Fused { system, sweep }),
            _ => None,
        };
        let precondition = |map: Option<&dyn Apply>, spare| {
            let program =
                map.map(|map| map.program(vectors.residual, vectors.preconditioned, spare));
            program.unwrap_or(Ok(Program::new()))
        };
        let bindings = |parity| {
            let mut bindings = system.bindings(&vectors.named(parity));
            bindings.push(("solution", solution.into()));
            bindings
        };

        let halos =
            |parity: usize| self.halos.of([vectors.preconditioned, vectors.directions[parity]]);

        // The first β is zero, which would not cancel a NaN left by an earlier solve.
        let mut prologue = vectors.directions[1].clear()?;
        let first = flexible.or(fused.as_ref().map(|fused| fused as &dyn Apply));
        prologue.extend(precondition(first, vectors.directions[0])?);
        prologue.extend(self.begin.program(&bindings(0), halos(1)?)?);

        let mut pair = Program::new();
        for parity in 0..2 {
            let mut bindings = bindings(parity);
            pair.extend(self.direction[parity].program(&bindings, Exchange::default())?);
            if fused.is_none() {
                // The first of a name counts.
                bindings.insert(0, ("preconditioned", (&system.unwritten).into()));
            }
            if let Preconditioning::Flexible(dots) = &self.preconditioning {
                pair.extend(self.residual.program(&bindings, Exchange::default())?);
                pair.extend(precondition(flexible, vectors.directions[1 - parity])?);
                pair.extend(
                    dots.program(&system.bindings(&vectors.named(parity)), halos(parity)?)?,
                );
            } else {
                pair.extend(self.residual.program(&bindings, halos(parity)?)?);
            }
        }
        Ok(Cycle { prologue, pair })
    }

    /// Adds to `solution` the directions that it is still owed when the iterations end at `control`.
    pub fn settle(
        &self,
        system: &System,
        correct: &Correct,
        (vectors, solution): (Vectors<'_>, &Field),
        control: &Control,
    ) -> Result<Program> {
        let Some(last) = control.iteration.checked_sub(1) else { return Ok(Program::new()) };
        let parity = last as usize % 2;
        if parity == 1 || self.flavour == Flavour::Polynomial {
            system.set_control(&Control { stride_before: Number::default(), ..*control })?;
        }
        correct.program(
            system,
            [vectors.directions[1 - parity], vectors.directions[parity]],
            solution,
        )
    }

    /// Somewhere to read the history into.
    pub fn history_readback(system: &System) -> Result<Readback> {
        Readback::new(system.gpus().first(), HISTORY * size_of::<[Number; 2]>() as u64)
    }

    /// The (α, β) of the first `iterations`, or of as many as are kept.
    pub fn history(
        &self,
        system: &System,
        iterations: u32,
        readback: &mut Readback,
    ) -> Result<Vec<(f64, f64)>> {
        let (precision, pair_bytes) = (system.precision(), size_of::<[Number; 2]>());
        let bytes = HISTORY.min(iterations.into()) * pair_bytes as u64;
        let pairs = system.gpus().lead_decides(|| {
            readback.request(self.history.on(0), 0..bytes)?;
            readback.receive(bytemuck::pod_collect_to_vec::<u8, [Number; 2]>)
        })?;
        let values =
            pairs.into_iter().map(|pair| pair.map(|number| precision.value(number)).into());
        Ok(values.collect())
    }
}

/// The system's preconditioner, in a sweep of its own.
struct Fused<'a> {
    system: &'a System,
    sweep: &'a Sweep,
}

impl Apply for Fused<'_> {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        self.system.bind(self.sweep, &[("input", input), ("output", output)])
    }
}
