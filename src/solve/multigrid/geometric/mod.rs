//! The geometric cycle, whose cells merge in pairs.
//!
//! ```text
//! x = smooth(0, b);  b′ = Σ (b − A·x)      on the way down, in one pass
//! x = smooth(x + x′, b)                    on the way up, in one more
//! ```
//!
//! Transfers are piecewise constant, and the smoother is a Chebyshev polynomial of Jacobi steps. Trottenberg,
//! Oosterlee and Schüller, *Multigrid*, describe cell-centred coarsening. In two dimensions a cycle moves 8
//! words of f64 a cell.

mod coarsen;
pub(super) mod twin;

use super::bottom::{self, Bottom};
use super::cycle::VCycle;
use super::finest::Finest;
use super::grading;
use super::patches::Distribution;
use super::smoothing::{Marching, Output, Passes};
use super::structured::{LevelBuffers, Structured};
use crate::Result;
use crate::gpu::{PerKind, Program, Shared};

#[derive(Debug)]
pub(super) struct Geometric {
    /// Forms all the weights from the finest level's.
    pub coarsening: Program,
    pub cycle: VCycle,
}

impl Geometric {
    pub fn new(
        finest: &Finest,
        coarse: &[Distribution],
        shape: PerKind<Marching>,
        output: Output,
    ) -> Result<Self> {
        let (structured, mut levels) = (&finest.structured, vec![finest.buffers.clone()]);
        let (mut coarsening, mut gradings) = (Program::new(), Vec::new());
        for (finer, distribution) in coarse.iter().enumerate() {
            let x_buffers = if finer + 1 == coarse.len() { 1 } else { 2 };
            let level = structured.allocate(distribution.clone(), x_buffers)?;
            gradings.push(upload_grading(structured, &levels[finer], &level)?);
            coarsening.push(coarsen::command(
                structured,
                &levels[finer],
                &level,
                gradings[finer].as_ref(),
            )?);
            coarsening.extend(structured.weight_exchange(&level)?);
            levels.push(level);
        }
        let passes = |level: usize| {
            let (fine, coarse) = (&levels[level], &levels[level + 1]);
            let grading = gradings[level].as_ref();
            Passes {
                structured,
                shape,
                fine,
                coarse,
                grading,
                output: (level == 0).then_some(output),
                prolongs: true,
            }
        };
        let mut body = Program::new();
        for (level, buffers) in levels.iter().enumerate() {
            let exchange = structured.exchange(buffers, &buffers.rhs, 4, 1)?;
            if level == coarse.len() {
                body.extend(exchange.whole());
                break;
            }
            body.extend(passes(level).first_after(exchange)?);
            for index in 1..passes(level).each_way() {
                body.push(passes(level).command(index)?);
            }
        }
        let Bottom { factor, solve } = bottom(structured, &levels[coarse.len()])?;
        coarsening.push(factor);
        body.push(solve);
        for level in (0..coarse.len()).rev() {
            let each_way = passes(level).each_way();
            for index in each_way..2 * each_way - usize::from(level == 0) {
                body.push(passes(level).command(index)?);
            }
        }
        let fills_halo = output == Output::InF32 { fills_halo: true };
        let last_pass = passes(0).pass(2 * passes(0).each_way() - 1)?;
        Ok(Self { coarsening, cycle: VCycle { body, last_pass, fills_halo } })
    }
}

fn upload_grading(
    structured: &Structured,
    fine: &LevelBuffers,
    coarse: &LevelBuffers,
) -> Result<Option<Shared>> {
    let words =
        grading::table(&fine.distribution.level, &coarse.distribution.level, structured.periodic());
    let upload = |words: Vec<i32>| {
        structured.grid.table_of_bytes("the widths", bytemuck::cast_slice(&words))
    };
    words.map(upload).transpose()
}

fn bottom(structured: &Structured, level: &LevelBuffers) -> Result<Bottom> {
    let copies = level.own(&structured.grid).map(|own| {
        let buffers = [
            ("level", &own.gpu.buffer_of(&own.record())?),
            ("scales", structured.scales.on(own.device)),
            ("control", structured.control.on(own.device)),
            ("weights", &level.weights[own.local]),
            ("rhs", &level.rhs[own.local]),
            ("x_out", &level.correction()[own.local]),
        ];
        Ok((&**own.gpu, buffers.map(|(name, buffer)| (name, buffer.clone())).into()))
    });
    let shader = |kernel| structured.shader(kernel).import("solve/multigrid/geometric/coarsest");
    Bottom::new(copies.collect::<Result<_>>()?, bottom::kernels(true).map(shader))
}
