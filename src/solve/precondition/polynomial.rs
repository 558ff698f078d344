//! Chebyshev steps on the device, and a fixed number of them as PPCG's preconditioner.
//!
//! ```text
//! d = keep·d + gain·M⁻¹(b − A·x);  x += d
//! ```
//!
//! A pass over memory moves 7 words a cell, and makes as many steps as the kernel is deep.
//!
//! Subdomains exchange a deep halo, and then make several passes without another. They repeat their
//! neighbours' steps in that halo, where each pass spoils a few more layers from the outside in.

use bytemuck::{Pod, Zeroable};

use crate::array::Field;
use crate::exchange::ExchangePlan;
use crate::gpu::{Kernel, Number, PerKind, Program, Shared, mirrors};
use crate::grid::{Sweep, Window};
use crate::solve::Apply;
use crate::solve::spectrum::{Bounds, Recurrence};
use crate::solve::system::System;
use crate::solve::variant::Variant;
use crate::{Error, Result};

pub(in crate::solve) const CHEBYSHEV_BLOCKED: Kernel = Kernel("solve/method/chebyshev_blocked");
pub(in crate::solve) const CHEBYSHEV_STEP: Kernel = Kernel("solve/method/chebyshev_step");

/// Mirrors `Step` in shaders/solve/method/chebyshev_common.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StepRecord {
    keep: Number,
    gain: Number,
    advance: Number,
    unused: Number,
}
mirrors!(StepRecord, "Step" in "solve/method/chebyshev_common": keep, gain, advance);

/// Mirrors `Block`, in the same file, at a depth of 1.
#[repr(C)]
struct Block {
    fresh: [u32; 4],
    steps: [StepRecord; 1],
}
mirrors!(Block, "Block" in "solve/method/chebyshev_common": fresh, steps);

const BLOCK_HEADER_BYTES: usize = std::mem::offset_of!(Block, steps);

/// The x and d of the recurrence. A pass reads one such pair and writes another.
pub(in crate::solve) type State<'a> = [&'a Field; 2];

#[derive(Debug)]
pub(in crate::solve) struct ChebyshevSteps {
    sweep: Sweep,
    depth: u32,
    /// One `Block` for each pass.
    table: Shared,
    block_bytes: usize,
    passes_per_exchange: usize,
    rhs_halo: ExchangePlan,
    state_halos: ExchangePlan,
}

/// [`ChebyshevSteps`] on some fields. The arrays have an entry for each state that a pass can start from.
#[derive(Debug)]
pub(in crate::solve) struct Passes {
    sweeps: [Program; 2],
    state_exchanges: [Program; 2],
    rhs_exchange: Program,
}

impl Passes {
    pub fn cost(&self) -> u64 {
        self.sweeps[0].iter().map(|command| command.cost).sum()
    }
}

impl ChebyshevSteps {
    /// Makes room for the coefficients of `most_steps` at a time.
    pub fn new(system: &System, variant: PerKind<Variant>, most_steps: u32) -> Result<Self> {
        let (grid, depth) = (system.grid(), variant.depth());
        let shader = |kernel| system.shader(kernel).constant("DEPTH", depth);
        let is_deep = system.operator.has_deep_halo();
        let halo = if is_deep { grid.partition().cut_halo().unwrap_or(depth as usize) } else { 1 };
        let too_deep = || Error::Invalid(format!("{depth} steps at once pass a halo of {halo}"));
        let extra_layers = halo.checked_sub(depth as usize).ok_or_else(too_deep)?;
        // A run with one spoilt cell is spoilt whole.
        let spoilt_per_pass = depth.max(system.preconditioner.run()) as usize;
        let reach = extra_layers / spoilt_per_pass * spoilt_per_pass;
        let window = Window::Grown(reach);
        let shapes = variant.map(|variant| match variant {
            Variant::Blocked(blocking) => ([blocking.width; 2], blocking.tile_grid(grid, reach)),
            _ => variant.tiling(system).shape(),
        });
        let kernel = if depth > 1 { CHEBYSHEV_BLOCKED } else { CHEBYSHEV_STEP };
        let sweep = Sweep::shaped(grid, shader(kernel), shapes, window, None)?;
        let block_bytes = (BLOCK_HEADER_BYTES + depth as usize * size_of::<StepRecord>())
            .next_multiple_of(grid.gpus().uniform_alignment());
        let table =
            grid.gpus().shared(u64::from(most_steps.div_ceil(depth)) * block_bytes as u64)?;
        let plan = |fields| match is_deep {
            true => ExchangePlan::between_parts(grid, reach + depth as usize, [fields, 1]),
            false => system.operator.halos(fields),
        };
        Ok(Self {
            sweep,
            depth,
            table,
            block_bytes,
            passes_per_exchange: 1 + reach / spoilt_per_pass,
            rhs_halo: plan(1)?,
            state_halos: plan(2)?,
        })
    }

    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// The pass from each of the two states to the other.
    pub fn bind(&self, system: &System, rhs: &Field, states: [State<'_>; 2]) -> Result<Passes> {
        let pass = |[x_in, d_in]: State<'_>, [x_out, d_out]: State<'_>| {
            let mut bindings = system.bindings(&[
                ("rhs", rhs),
                ("x_in", x_in),
                ("d_in", d_in),
                ("x_out", x_out),
                ("d_out", d_out),
            ]);
            bindings.push(("block", (&self.table).into()));
            self.sweep.bind(&bindings)
        };
        let exchange = |state| Ok(self.state_halos.of(state)?.whole());
        Ok(Passes {
            sweeps: [pass(states[0], states[1])?, pass(states[1], states[0])?],
            state_exchanges: [exchange(states[0])?, exchange(states[1])?],
            rhs_exchange: self.rhs_halo.of([rhs])?.whole(),
        })
    }

    /// The next `steps` of `recurrence`, starting from state `from`, and the state that they end in.
    ///
    /// This writes their coefficients, so the program holds until the next call.
    pub fn program(
        &self,
        system: &System,
        passes: &Passes,
        from: usize,
        recurrence: &mut Recurrence,
        steps: u32,
    ) -> Result<(Program, usize)> {
        let count = steps.div_ceil(self.depth) as usize;
        let number = |value| system.precision().number(value);
        let mut table = vec![0; count * self.block_bytes];
        let mut program = Program::new();
        let mut left = steps;
        for (pass, block) in table.chunks_exact_mut(self.block_bytes).enumerate() {
            let state = (from + pass) % 2;
            if recurrence.is_fresh() {
                program.extend_from_slice(&passes.rhs_exchange);
            } else if pass % self.passes_per_exchange == 0 {
                program.extend_from_slice(&passes.state_exchanges[state]);
            }
            block[0] = recurrence.is_fresh().into();
            let records = block[BLOCK_HEADER_BYTES..].chunks_exact_mut(size_of::<StepRecord>());
            for record in records.take(self.depth as usize) {
                let ((keep, gain), advance) =
                    if left > 0 { (recurrence.next_step(), 1.0) } else { ((1.0, 0.0), 0.0) };
                left = left.saturating_sub(1);
                let gain = gain * system.eigenvalue_unit;
                let [keep, gain, advance, unused] = [keep, gain, advance, 0.0].map(number);
                record.copy_from_slice(bytemuck::bytes_of(&StepRecord {
                    keep,
                    gain,
                    advance,
                    unused,
                }));
            }
            let offset = (pass * self.block_bytes) as u32;
            program.extend(
                passes.sweeps[state].iter().map(|command| command.with_dynamic_offset(offset)),
            );
        }
        self.table.write(&table)?;
        Ok((program, (from + count) % 2))
    }
}

/// `degree` Chebyshev steps from zero: a fixed polynomial that is close to A⁻¹.
pub(in crate::solve) struct Polynomial<'a> {
    pub system: &'a System,
    pub steps: &'a ChebyshevSteps,
    pub bounds: Bounds,
    pub degree: u32,
    pub scratch: State<'a>,
}

impl Apply for Polynomial<'_> {
    fn program(&self, input: &Field, output: &Field, scratch: &Field) -> Result<Program> {
        let passes = self.steps.bind(self.system, input, [[output, scratch], self.scratch])?;
        // The first pass reads no state, so it can start on the side that ends in `output`.
        let from = self.degree.div_ceil(self.steps.depth) as usize % 2;
        let mut recurrence = self.bounds.recurrence();
        Ok(self.steps.program(self.system, &passes, from, &mut recurrence, self.degree)?.0)
    }
}
