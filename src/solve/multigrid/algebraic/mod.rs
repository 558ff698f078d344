//! The algebraic cycle, whose levels come from the operator. All of it is formed on the devices.
//!
//! ```text
//! split the points into coarse and fine ones      PMIS
//! P = extended interpolation;  R = Pᵀ             four entries a row
//! A′ = R·A·P                                      stored as weights and row sums
//! ```
//!
//! The finest level stays structured, and is smoothed by the geometric cycle's kernel.

mod blocks;
mod coarsen;
mod cycle;
mod galerkin;
mod halo;
mod kernels;
mod level;
mod limits;
mod prolongation;
mod scan;
mod task;
#[cfg(test)]
mod tests;
mod tuning;
#[cfg(test)]
mod twin;

use std::sync::Arc;

pub(in crate::solve) use cycle::Teams;
pub(in crate::solve) use limits::{Limits, MatrixKind};
pub(in crate::solve) use task::Task;
pub(super) use tuning::choose_teams;

use super::bottom::{self, Bottom};
use super::cycle::VCycle;
use super::finest::Finest;
use super::smoothing::{Marching, Output, Passes};
use super::structured::LevelBuffers;
use crate::gpu::{Buffer, PerKind, Precision, Program, Shader, Shared};
use crate::solve::control::Control;
use crate::{Error, Result};
use coarsen::{Transfer, coarsen};
use cycle::{Commands, LOWER_BOUND};
use halo::PointLayout;
use kernels::{DEFECT, DIAGONALS};
use level::Level;
use task::Worker;

/// A level of up to this many points is solved exactly.
const MOST_COARSEST: u32 = bottom::MOST_UNKNOWNS as u32;
/// Each level has at most about two thirds of the points of the last, so only a stall gets here.
const MOST_LEVELS: usize = 60;

/// Starts to form the levels from the weights that `finest` has taken. `extra_shaders` are compiled too.
pub(in crate::solve) fn form(
    finest: &Arc<Finest>,
    shape: PerKind<Marching>,
    teams: PerKind<Teams>,
    mut limits: Limits,
    extra_shaders: Vec<Shader>,
) -> Task<VCycle> {
    let setup = Setup::new(finest, shape, teams);
    Task::new(finest.structured.grid.gpus(), async move |mut worker| {
        worker.compile(extra_shaders).await?;
        loop {
            worker.compile(setup.shaders(limits)).await?;
            match setup.cycle(&mut worker, limits).await {
                // Fewer entries in P give shorter rows, at the cost of a few iterations.
                Err(Error::TooLarge { .. }) if limits.most_parents > 3 => limits.most_parents -= 1,
                outcome => return outcome,
            }
        }
    })
}

/// Every kernel that `form` can ask for.
#[cfg(test)]
pub(super) fn shaders(finest: &Arc<Finest>, shape: PerKind<Marching>) -> Vec<Shader> {
    let setup = Setup::new(finest, shape, Teams::NONE.into());
    let each = [3, 4].map(|most_parents| setup.shaders(Limits { most_parents, ..Limits::DEFAULT }));
    each.concat().into_iter().chain(kernels::others(true)).collect()
}

struct Setup {
    finest: Arc<Finest>,
    shape: PerKind<Marching>,
    teams: PerKind<Teams>,
}

impl Setup {
    fn new(finest: &Arc<Finest>, shape: PerKind<Marching>, teams: PerKind<Teams>) -> Self {
        Self {
            finest: finest.clone(),
            shape: shape.map(|shape| Marching { stages: 2, ..shape }),
            teams,
        }
    }

    fn shaders(&self, limits: Limits) -> Vec<Shader> {
        let structured = &self.finest.structured;
        let matrices = [Some(&*self.finest), None].into_iter().flat_map(|finest| {
            kernels::reading_the_matrix(finest.is_some(), limits.most_parents)
                .map(move |shader| Level::with_matrix_of(finest, shader))
        });
        let is_split = structured.grid.partition().parts.len() > 1;
        let views = self.finest.uncoarsened(&self.finest.buffers.rhs, LOWER_BOUND);
        let passes =
            [0, 1].map(|index| self.passes(&views).shader(index, structured.grid.gpus().first()));
        matrices
            .chain(kernels::others(is_split))
            .chain(passes)
            .chain(self.bottom_shaders())
            .collect()
    }

    fn bottom_shaders(&self) -> [Shader; 2] {
        let kernels = bottom::kernels(self.finest.structured.is_symmetric);
        kernels.map(|it| it.shader(Precision::Single).import("solve/multigrid/algebraic/coarsest"))
    }

    fn passes<'a>(&'a self, [fine, residual]: &'a [LevelBuffers; 2]) -> Passes<'a> {
        let (structured, shape) = (&self.finest.structured, self.shape);
        Passes {
            structured,
            shape,
            fine,
            coarse: residual,
            grading: None,
            output: Some(Output::InPrecision),
            prolongs: false,
        }
    }

    fn with_last_pass(&self, body: Program, views: &[LevelBuffers; 2]) -> Result<VCycle> {
        Ok(VCycle { body, last_pass: self.passes(views).pass(1)?, fills_halo: false })
    }

    async fn cycle(&self, worker: &mut Worker, limits: Limits) -> Result<VCycle> {
        let (Finest { structured, buffers, .. }, mut fine) =
            (&*self.finest, Level::finest(&self.finest)?);
        let smoother = structured.smoother(LOWER_BOUND);
        let commands = Commands { teams: self.teams, smoother, control: &structured.control };
        let running = structured.grid.gpus().shared_of(&Control::default())?;

        let mut residual = match buffers.x.get(1) {
            Some(spare) => spare.clone(),
            None => fine.blocks.allocate(fine.words(PointLayout::WORD))?,
        };
        let (views, mut x) =
            (self.finest.uncoarsened(&residual, LOWER_BOUND), buffers.x[0].clone());
        let mut down = fine.exchange(&buffers.rhs, PointLayout::WORD)?;
        down.push(self.passes(&views).command(0)?);
        let mut up = fine.exchange(&x, PointLayout::WORD)?;
        for depth in 1..MOST_LEVELS {
            let (transfer, coarse) =
                next_level(worker, &fine, limits, Commands { control: &running, ..commands })
                    .await?;
            down.extend(commands.restriction(&fine, &coarse, &transfer, &residual)?);
            up = [commands.prolongation(&fine, &transfer, &x)?, up].concat();
            if !coarse.blocks.is_split && coarse.blocks.points() <= MOST_COARSEST {
                let Bottom { factor, solve } =
                    bottom(&coarse, &structured.control, self.bottom_shaders())?;
                worker.run(&[factor]).await?;
                return self.with_last_pass([down, vec![solve], up].concat(), &views);
            }
            if fine.blocks.is_split {
                down.push(commands.first_step(&coarse)?);
            }
            let smoothing = commands.smoothing(&coarse)?;
            down.extend(smoothing.down);
            (up, residual, x) = ([smoothing.up, up].concat(), smoothing.residual, smoothing.x);
            if limits.most_levels == Some(depth) {
                return self.with_last_pass([down, up].concat(), &views);
            }
            fine = coarse;
        }
        Err(Error::TooLarge {
            what: format!(
                "the coarsest algebraic level on {}, whose coarsening stalls,",
                structured.grid
            ),
            needed: 4 * u128::from(fine.blocks.points()).pow(2),
            limit: 4 * u64::from(MOST_COARSEST).pow(2),
            limit_name: "the matrix that is factored".to_owned(),
        })
    }
}

/// Coarsens `fine`, and completes the new level's rows. The control of `commands` must never stop.
async fn next_level(
    worker: &mut Worker,
    fine: &Level,
    limits: Limits,
    commands: Commands<'_>,
) -> Result<(Transfer, Level)> {
    let (transfer, coarse) = coarsen(worker, fine, limits).await?;
    let vectors = coarse.vectors();
    let defect = fine.blocks.scratch(fine.words(PointLayout::WORD))?;
    let bindings = [("parents", &transfer.prolongation.parents[..]), ("defect", &defect)];
    let mut program: Program = vec![fine.command(&fine.with_matrix(DEFECT.shader()), &bindings)?];
    program.extend(commands.restriction(fine, &coarse, &transfer, &defect)?);
    let bindings = [("rhs", &vectors.rhs[..]), ("reciprocals", &vectors.reciprocals)];
    program.push(coarse.command(&DIAGONALS.shader(), &bindings)?);
    worker.run(&program).await?;
    log::debug!(
        "an algebraic level has {} points and {:.1} entries a row",
        coarse.blocks.points(),
        coarse.entries_a_row
    );
    Ok((transfer, coarse))
}

fn bottom(level: &Level, control: &Shared, shaders: [Shader; 2]) -> Result<Bottom> {
    let (vectors, control) = (level.vectors(), level.blocks.copies(control));
    let bindings =
        level.bindings(&[("control", &control), ("rhs", &vectors.rhs), ("x_out", &vectors.x[1])]);
    let own = |b: usize| -> Vec<(&str, Buffer)> {
        bindings.iter().map(|&(name, all)| (name, all[b].clone())).collect()
    };
    let copies = level.blocks.map(|b| (&**level.blocks.gpu(b), own(b)));
    Bottom::new(copies, shaders)
}
