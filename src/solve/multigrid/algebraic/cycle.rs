//! The commands of the V-cycle on the sparse levels.

use bytemuck::{Pod, Zeroable};

use super::coarsen::Transfer;
use super::halo::PointLayout;
use super::kernels::{FROM_ZERO, PROLONG, RELAX, RESTRICT};
use super::level::Level;
use crate::Result;
use crate::gpu::{Buffer, Command, PerKind, Program, Shared, mirrors};
use crate::solve::multigrid::levels::Smoother;

/// The Jacobi steps damp the eigenvalues of D⁻¹A from this on.
pub(super) const LOWER_BOUND: f64 = 0.4;
/// A GPU is busy from about this many threads on. Below that, larger teams shorten the wait for memory.
const BUSY_THREADS: f64 = 100_000.0;

/// Mirrors `RowJob` in shaders/solve/multigrid/algebraic/teams.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RowJob {
    rows: u32,
    team_bits: u32,
    omega: f32,
    slots_start: u32,
}
mirrors!(RowJob, "RowJob" in "solve/multigrid/algebraic/teams": rows, team_bits, omega, slots_start);

/// The variant of the sparse kernels: how many threads share a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) struct Teams {
    /// The most entries of a mean row that one thread takes.
    pub entries_a_thread: u32,
}

impl std::fmt::Display for Teams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} entries a thread", self.entries_a_thread)
    }
}

impl Teams {
    /// One thread for each row, however few the rows.
    pub const NONE: Self = Self { entries_a_thread: 1024 };

    fn job(self, rows: u32, entries_a_row: f64, omega: f64) -> RowJob {
        let busy = if self == Self::NONE { 0.0 } else { BUSY_THREADS / f64::from(rows) };
        let team =
            (entries_a_row / f64::from(self.entries_a_thread)).max(busy.min(entries_a_row / 4.0));
        RowJob {
            rows,
            team_bits: team.log2().ceil().clamp(0.0, 5.0) as u32,
            omega: omega as f32,
            slots_start: 0,
        }
    }
}

/// A level's own commands, and where they leave x and the residual on the way down.
pub(super) struct Smoothing {
    pub down: Program,
    pub x: Vec<Buffer>,
    pub residual: Vec<Buffer>,
    pub up: Program,
}

/// Makes the cycle's commands, which do nothing once `control` has stopped.
#[derive(Clone, Copy)]
pub(super) struct Commands<'a> {
    pub teams: PerKind<Teams>,
    pub smoother: Smoother,
    pub control: &'a Shared,
}

impl Commands<'_> {
    /// The relaxation factors of a coarse level's Jacobi steps, each way.
    fn omegas(self, level: &Level) -> Vec<f64> {
        self.smoother.omegas(if level.is_costly() { 1 } else { 2 })
    }

    /// A Jacobi step from one of the level's x to the other, or with no `omega` its residual.
    pub fn relax(self, level: &Level, from: usize, omega: f64) -> Result<Command> {
        let (blocks, vectors) = (&level.blocks, level.vectors());
        let jobs = blocks.map(|b| {
            self.teams.on(blocks.gpu(b)).job(blocks.own(b).count, level.entries_a_row, omega)
        });
        let (job, control) = (blocks.uniforms(|b| jobs[b])?, blocks.copies(self.control));
        let bindings = level.bindings(&[
            ("job", &job),
            ("control", &control),
            ("rhs", &vectors.rhs),
            ("reciprocals", &vectors.reciprocals),
            ("x_in", &vectors.x[from]),
            ("x_out", &vectors.x[1 - from]),
        ]);
        let threads = |b: usize| u64::from(jobs[b].rows) << jobs[b].team_bits;
        blocks.command(&RELAX.shader(), level.cost(), threads, &bindings)
    }

    /// The steps after the first, which the restriction makes.
    pub fn smoothing(self, level: &Level) -> Result<Smoothing> {
        let vectors = level.vectors();
        let exchanges = [
            level.exchange(&vectors.x[0], PointLayout::WORD)?,
            level.exchange(&vectors.x[1], PointLayout::WORD)?,
        ];
        let omegas = self.omegas(level);
        // Each step reads what the last has written, but for the first on the way up.
        let steps = |first: usize, omegas: &[f64]| -> Result<Program> {
            let step = |(index, &omega): (usize, &f64)| {
                Ok([exchanges[index % 2].clone(), vec![self.relax(level, index % 2, omega)?]]
                    .concat())
            };
            Ok((first..).zip(omegas).map(step).collect::<Result<Vec<_>>>()?.concat())
        };
        let last = omegas.len() - 1;
        Ok(Smoothing {
            down: steps(0, &[&omegas[1..], &[0.0]].concat())?,
            x: vectors.x[last % 2].clone(),
            residual: vectors.x[1 - last % 2].clone(),
            up: steps(last, &omegas)?,
        })
    }

    /// Sets the next level's right-hand side, and its first step if the fine level is in one block.
    pub fn restriction(
        self,
        fine: &Level,
        coarse: &Level,
        transfer: &Transfer,
        residual: &[Buffer],
    ) -> Result<Program> {
        let (blocks, Transfer { prolongation, restricted, .. }) = (&fine.blocks, transfer);
        let jobs = blocks.map(|b| {
            let rows = prolongation.ghosts.length(b);
            let entries_a_row = f64::from(prolongation.entries[b]) / f64::from(rows.max(1));
            let job = self.teams.on(blocks.gpu(b)).job(rows, entries_a_row, self.omegas(coarse)[0]);
            RowJob { slots_start: prolongation.slots_start(b), ..job }
        });
        let (job, control) = (blocks.uniforms(|b| jobs[b])?, blocks.copies(self.control));
        let bindings = fine.bindings(&[
            ("job", &job),
            ("control", &control),
            ("parents", &prolongation.parents),
            ("restriction", &prolongation.restriction),
            ("residual", residual),
            ("reciprocals", &restricted.reciprocals),
            ("rhs", &restricted.rhs),
            ("x_out", &restricted.x[0]),
        ]);
        let threads = |b: usize| u64::from(jobs[b].rows) << jobs[b].team_bits;
        let cost = blocks.most_points_per_site() / 2;
        let restrict = blocks.command(&RESTRICT.shader(), cost, threads, &bindings)?;
        Ok([vec![restrict], transfer.assembly.clone()].concat())
    }

    /// The first step, where the restriction could not make it.
    pub fn first_step(self, level: &Level) -> Result<Command> {
        let (blocks, vectors, omega) = (&level.blocks, level.vectors(), self.omegas(level)[0]);
        let job = blocks.uniforms(|b| Teams::NONE.job(blocks.own(b).count, 1.0, omega))?;
        let bindings = [
            ("job", &job[..]),
            ("control", &blocks.copies(self.control)),
            ("rhs", &vectors.rhs),
            ("reciprocals", &vectors.reciprocals),
            ("x_out", &vectors.x[0]),
        ];
        level.command(&FROM_ZERO.shader(), &bindings)
    }

    /// Adds the next level's correction to `x`.
    pub fn prolongation(self, fine: &Level, transfer: &Transfer, x: &[Buffer]) -> Result<Program> {
        let (blocks, control) = (&fine.blocks, fine.blocks.copies(self.control));
        let bindings = fine.bindings(&[
            ("control", &control),
            ("parents", &transfer.prolongation.parents),
            ("coarse_x", &transfer.correction),
            ("x_out", x),
        ]);
        let (shader, cost) = (PROLONG.shader(), blocks.most_points_per_site() / 2);
        let prolong = blocks.command(&shader, cost, |b| blocks.own(b).count.into(), &bindings)?;
        Ok([transfer.correction_exchange.clone(), vec![prolong]].concat())
    }
}
