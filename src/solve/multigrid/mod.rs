//! One V-cycle in f32, as the preconditioner of flexible CG.
//!
//! ```text
//! x = smooth(0, b);  b′ = Σ (b − A·x)      on the way down, in one pass
//! x = smooth(x + x′, b)                    on the way up, in one more
//! ```
//!
//! Cells merge in pairs, transfers are piecewise constant, and the smoother is a Chebyshev polynomial of
//! Jacobi steps. Trottenberg, Oosterlee and Schüller, *Multigrid*, describe cell-centred coarsening.
//! In two dimensions a cycle moves 8 words of f64 a cell, and CG round it 13.5.

mod geometric;
mod hierarchy;
mod levels;
mod patches;
mod smoothing;

use bytemuck::{Pod, Zeroable};

pub(super) use geometric::twin::cycle as twin_cycle;
pub(super) use levels::Smoothing;
pub(super) use smoothing::{Marching, SMOOTH};

use super::system::System;
use super::{Apply, Operator};
use crate::gpu::Kernel;
use crate::gpu::{Buffer, Number, Program, mirrors};
use crate::grid::{Bind, Field, Grid, Sweep, Tiling};
use crate::{Error, Result};
use geometric::bottom::Bottom;
use hierarchy::Hierarchy;
use patches::Geometry;
use smoothing::{Pass, Passes};

const FINEST: Kernel = Kernel("solve/multigrid/finest");

/// Among several devices, a level of up to this many cells costs less to repeat than to exchange.
const MOST_REPEATED_CELLS: f64 = 65_536.0;

/// Mirrors `Scales` in shaders/solve/multigrid/patch.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scales {
    weight: Number,
    output: Number,
    shift: [f32; 4],
}
mirrors!(Scales, "Scales" in "solve/multigrid/patch": weight, output, shift);

#[derive(Debug)]
pub(super) struct Multigrid {
    hierarchy: Hierarchy,
    /// Each subdomain's `Patch` on the finest level.
    finest: Vec<Buffer>,
    take_weights: Sweep,
    coarsening: Program,
    take_residual: Sweep,
    /// The cycle but for its first and last commands, which touch the caller's fields.
    middle: Program,
    exit: Pass,
}

impl Multigrid {
    pub fn new(system: &System, shape: Marching, smoothing: Smoothing) -> Result<Self> {
        Self::with(system, shape, smoothing, most_gathered(system.grid()))
    }

    /// Every device holds all of a level that has up to `most_gathered` cells.
    pub fn with(
        system: &System,
        shape: Marching,
        smoothing: Smoothing,
        most_gathered: f64,
    ) -> Result<Self> {
        let (grid, operator) = (system.grid(), &system.operator);
        let unknown = || Error::Invalid("multigrid needs a diffusion operator".to_owned());
        let spacing = operator.diffusion().ok_or_else(unknown)?.effective_spacing;
        let levels = levels::levels(grid.extent(), spacing, smoothing);
        let distributions =
            Geometry { grid, periodic: operator.periodic }.distribution(&levels, most_gathered);
        let hierarchy = Hierarchy::new(system, distributions, shape.stages as usize)?;

        let bottom = hierarchy.levels.len() - 1;
        let passes = |level| Passes::over(&hierarchy, shape, level);
        let mut middle = Program::new();
        for (level, buffers) in hierarchy.levels.iter().enumerate() {
            middle.extend(hierarchy.rhs_exchange(buffers)?);
            for index in 0..if level < bottom { passes(level).each_way() } else { 0 } {
                middle.push(passes(level).command(index)?);
            }
        }
        let Bottom { factor, solve } = Bottom::new(&hierarchy)?;
        middle.push(solve);
        for level in (0..bottom).rev() {
            let each_way = passes(level).each_way();
            for index in each_way..2 * each_way - usize::from(level == 0) {
                middle.push(passes(level).command(index)?);
            }
        }

        let taking = |entry| {
            let shader = hierarchy.shader(FINEST).entry(entry);
            Sweep::new(grid, shader, Tiling::default_for(grid))
        };
        let finest = hierarchy.levels[0].own(grid).map(|own| own.gpu.buffer_of(&own.record()));
        Ok(Self {
            finest: finest.collect::<Result<_>>()?,
            take_weights: taking("take_weights")?,
            coarsening: [hierarchy.coarsening()?, vec![factor]].concat(),
            take_residual: taking("take_residual")?,
            middle,
            exit: passes(0).pass(2 * passes(0).each_way() - 1)?,
            hierarchy,
        })
    }

    /// Queues the forming of every level's weights, which must precede the first cycle. It allocates nothing.
    pub fn form_levels(&self, operator: &Operator) -> Result<()> {
        let Hierarchy { grid, scales, levels, .. } = &self.hierarchy;
        let (root, number) = (operator.root_of_scale(), |value| grid.number_type().number(value));
        let shift = (operator.uniform_shift().unwrap_or_default() * root * root) as f32;
        // Whatever multiple of the correction CG is given, it takes the same step. This one keeps p·Ap near 1.
        let (weight, output) = (number(root * root), number(root));
        scales.write(bytemuck::bytes_of(&Scales {
            weight,
            output,
            shift: [shift, 0.0, 0.0, 0.0],
        }))?;
        let bindings = [operator.bindings(&[]), self.bindings(&levels[0].weights)].concat();
        grid.gpus().submit(self.take_weights.bind(&bindings)?.iter().chain(&self.coarsening))
    }

    fn bindings<'a>(&'a self, output: &'a [Buffer]) -> Vec<(&'a str, Bind<'a>)> {
        vec![
            ("finest", Bind::Parts(&self.finest)),
            ("scales", (&self.hierarchy.scales).into()),
            ("control", (&self.hierarchy.control).into()),
            ("output", Bind::Parts(output)),
        ]
    }
}

/// The output is a positive multiple of the correction, which depends on the control's `per_norm`.
impl Apply for Multigrid {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        let mut bindings = self.bindings(&self.hierarchy.levels[0].rhs);
        bindings.push(("input", input.into()));
        let mut program = self.take_residual.bind(&bindings)?;
        program.extend_from_slice(&self.middle);
        program.push(self.exit.storing_in(&output.store.buffers)?);
        Ok(program)
    }
}

/// One device gains nothing from subdomains on a level that fits a buffer.
fn most_gathered(grid: &Grid) -> f64 {
    // Up to four planes, and as many layers again for the high sides of thin axes.
    let fitting = grid.gpus().binding_bytes() as f64 / 64.0;
    if grid.gpus().sites().len() == 1 { fitting } else { fitting.min(MOST_REPEATED_CELLS) }
}
