//! Chebyshev steps on the device, and a fixed number of them as PPCG's preconditioner.
//!
//! ```text
//! d = keep·d + gain·M⁻¹(b − A·x);  x += d
//! ```
//!
//! A pass over memory moves 7 words a cell, and makes as many steps as the kernel is deep.

use bytemuck::{Pod, Zeroable};

use super::spectrum::{Bounds, Recurrence};
use super::system::System;
use super::variant::Variant;
use super::{Apply, kernels};
use crate::Result;
use crate::gpu::{Buffer, Number, Program};
use crate::grid::{Field, Sweep};

/// Mirrors `Step` in shaders/solve/chebyshev_common.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct StepRecord {
    keep: Number,
    gain: Number,
    advance: Number,
    unused: Number,
}

/// What comes before the steps in `Block`, in the same file.
pub(super) const BLOCK_HEADER_BYTES: usize = 16;

/// The x and d of the recurrence. A pass reads one such pair and writes another.
pub(super) type State<'a> = [&'a Field; 2];

#[derive(Debug)]
pub(super) struct Steps {
    sweep: Sweep,
    depth: u32,
    /// One `Block` for each pass.
    table: Buffer,
    block_bytes: usize,
}

impl Steps {
    /// Has room for the coefficients of `most_steps` at a time.
    pub fn new(system: &System, variant: Variant, most_steps: u32) -> Result<Self> {
        let (grid, depth) = (system.grid(), variant.depth());
        let shader = |kernel| system.shader(kernel).constant("DEPTH", depth);
        let sweep = match variant {
            Variant::Tiled(tiling) => Sweep::new(grid, shader(kernels::CHEBYSHEV_STEP), tiling)?,
            Variant::Blocked(blocking) => {
                let tiles = blocking.tile_grid(grid.extent());
                Sweep::in_lines(grid, shader(kernels::CHEBYSHEV_BLOCKED), blocking.width, tiles)?
            }
        };
        let block_bytes = (BLOCK_HEADER_BYTES + depth as usize * size_of::<StepRecord>())
            .next_multiple_of(grid.gpu().uniform_alignment());
        let table =
            grid.gpu().buffer(u64::from(most_steps.div_ceil(depth)) * block_bytes as u64)?;
        Ok(Self { sweep, depth, table, block_bytes })
    }

    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// The pass from each of the two states to the other.
    pub fn bind(
        &self,
        system: &System,
        rhs: &Field,
        states: [State<'_>; 2],
    ) -> Result<[Program; 2]> {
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
        Ok([pass(states[0], states[1])?, pass(states[1], states[0])?])
    }

    /// The next `steps` of `recurrence`, starting from state `from`, and the state that they end in.
    ///
    /// This writes their coefficients, so the program holds until the next call.
    pub fn program(
        &self,
        system: &System,
        (passes, from): (&[Program; 2], usize),
        recurrence: &mut Recurrence,
        steps: u32,
    ) -> Result<(Program, usize)> {
        let count = steps.div_ceil(self.depth) as usize;
        let number = |value| system.precision().number(value);
        let mut table = vec![0; count * self.block_bytes];
        let mut program = Program::new();
        let mut left = steps;
        for (pass, block) in table.chunks_exact_mut(self.block_bytes).enumerate() {
            block[0] = recurrence.is_fresh().into();
            let records = block[BLOCK_HEADER_BYTES..].chunks_exact_mut(size_of::<StepRecord>());
            for record in records.take(self.depth as usize) {
                let ((keep, gain), advance) =
                    if left > 0 { (recurrence.next_step(), 1.0) } else { ((1.0, 0.0), 0.0) };
                left = left.saturating_sub(1);
                let [keep, gain, advance, unused] = [keep, gain, advance, 0.0].map(number);
                record.copy_from_slice(bytemuck::bytes_of(&StepRecord {
                    keep,
                    gain,
                    advance,
                    unused,
                }));
            }
            let offset = (pass * self.block_bytes) as u32;
            program.extend(passes[(from + pass) % 2].iter().map(|command| command.slid_to(offset)));
        }
        system.grid().gpu().write(&self.table, 0, &table)?;
        Ok((program, (from + count) % 2))
    }
}

/// `degree` Chebyshev steps from zero: a fixed polynomial that is close to A⁻¹.
pub(super) struct Polynomial<'a> {
    pub system: &'a System,
    pub steps: &'a Steps,
    pub bounds: Bounds,
    pub degree: u32,
    pub scratch: State<'a>,
}

impl Apply for Polynomial<'_> {
    fn program(&self, input: &Field, output: &Field, spare: &Field) -> Result<Program> {
        let passes = self.steps.bind(self.system, input, [[output, spare], self.scratch])?;
        // The first pass reads no state, so it can start on the side that ends in `output`.
        let from = self.degree.div_ceil(self.steps.depth) as usize % 2;
        let mut recurrence = self.bounds.recurrence();
        Ok(self.steps.program(self.system, (&passes, from), &mut recurrence, self.degree)?.0)
    }
}
