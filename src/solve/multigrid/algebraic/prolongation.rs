//! Chooses a level's coarse points, and forms the prolongation P from them and its transpose R.

use bytemuck::{Pod, Zeroable};

use super::blocks::Blocks;
use super::halo::{Ghosts, Numbers, PointLayout};
use super::kernels::{self, COUNT, DECIDE, FILL, FLAG, MEASURE, NUMBER, SORT, THRESHOLDS};
use super::level::Level;
use super::limits::{Limits, MatrixKind};
use super::scan::scan;
use super::task::Worker;
use crate::Result;
use crate::gpu::{Buffer, mirrors};

/// The rounds of PMIS. The few points that they leave open become coarse.
pub(super) const ROUNDS: usize = 8;
/// A weight is strong from this share of its row's largest.
pub(super) const STRONG: f32 = 0.25;
/// A lower share coarsens a costly level faster.
const STRONG_IF_COSTLY: f32 = 0.17;

/// Mirrors `Strength` in shaders/solve/multigrid/algebraic/strength.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strength {
    share: f32,
    row_sum_factor: f32,
    is_symmetric: u32,
    unused: u32,
}
mirrors!(Strength, "Strength" in "solve/multigrid/algebraic/strength": share, row_sum_factor, is_symmetric);

#[derive(Debug)]
pub(super) struct Prolongation {
    /// P, with the coarse points' numbers. See shaders/solve/multigrid/algebraic/parents.wgsl.
    pub parents: Vec<Buffer>,
    /// The next level's blocks, and the points of other blocks that P refers to.
    pub ghosts: Ghosts,
    /// R, with a row for each coarse point and ghost. See shaders/solve/multigrid/algebraic/transpose.wgsl.
    pub restriction: Vec<Buffer>,
    /// The entries of P.
    pub entries: Vec<u32>,
}

impl Prolongation {
    pub async fn new(worker: &mut Worker, fine: &Level, limits: Limits) -> Result<Self> {
        let (coarse, parents) = interpolate(worker, fine, limits).await?;
        let ghosts = Ghosts::among(worker, &coarse, &Self::numbers(fine, &parents)).await?;
        worker.run(&fine.exchange(&parents, PointLayout::PARENTS)?).await?;
        let mut prolongation =
            Self { parents, ghosts, restriction: Vec::new(), entries: Vec::new() };
        prolongation.transpose(worker, fine).await?;
        Ok(prolongation)
    }

    /// The coarse points in `parents`.
    pub fn numbers<'a>(fine: &Level, parents: &'a [Buffer]) -> Numbers<'a> {
        Numbers {
            buffers: parents,
            words: fine.blocks.map(|b| 0..4 * fine.points[b].plane),
            bias: 1,
        }
    }

    /// Where R's slots start, after the rows' starts.
    pub fn slots_start(&self, b: usize) -> u32 {
        (self.ghosts.length(b) + 1).next_multiple_of(4)
    }

    async fn transpose(&mut self, worker: &mut Worker, fine: &Level) -> Result<()> {
        let (blocks, starts) = (&fine.blocks, fine.blocks.map(|b| self.slots_start(b)));
        let (counts, job) =
            (blocks.scratch(|b| starts[b].into())?, blocks.uniforms(|b| [starts[b]; 4])?);
        let mut bindings = vec![("parents", &self.parents[..]), ("counts", &counts), ("job", &job)];
        bindings.extend(self.ghosts.bindings());
        worker.run(&[fine.command(&COUNT.shader(), &bindings)?]).await?;
        let entries = scan(worker, blocks, &counts, &starts).await?;

        let restriction = blocks.allocate(|b| u64::from(starts[b]) + u64::from(entries[b]))?;
        let unsorted = blocks.scratch(|b| entries[b].into())?;
        bindings.extend([("unsorted", &unsorted[..]), ("restriction", &restriction)]);
        let head = |b: usize| restriction[b].window(0..counts[b].bytes());
        let copies = blocks.try_map(|b| blocks.gpu(b).copy(&counts[b], &head(b)))?;
        let program = [
            crate::gpu::Command::new(copies, 0),
            fine.command(&FILL.shader(), &bindings)?,
            fine.command(&SORT.shader(), &bindings)?,
        ];
        worker.run(&program).await?;
        (self.restriction, self.entries) = (restriction, entries);
        Ok(())
    }
}

/// The next level's blocks, and P's own rows.
async fn interpolate(
    worker: &mut Worker,
    fine: &Level,
    Limits { most_parents, matrix, .. }: Limits,
) -> Result<(Blocks, Vec<Buffer>)> {
    let blocks = &fine.blocks;
    let thresholds = blocks.scratch(fine.words(PointLayout::WORD))?;
    let strength = blocks.uniforms(|_| Strength {
        share: if fine.is_costly() { STRONG_IF_COSTLY } else { STRONG },
        row_sum_factor: (matrix != MatrixKind::ConvergingFlow).into(),
        is_symmetric: (matrix == MatrixKind::Symmetric).into(),
        unused: 0,
    })?;
    let (coarse, numbers) = split(worker, fine, &thresholds, &strength).await?;

    let parents = blocks.allocate(fine.words(PointLayout::PARENTS))?;
    let direct = blocks.scratch(fine.words(PointLayout::PARENTS))?;
    let pass = |extends, source: &[Buffer], target: &[Buffer]| {
        let bindings = [
            ("thresholds", &thresholds[..]),
            ("job", &strength),
            ("numbers", &numbers),
            ("parents", source),
            ("new_parents", target),
        ];
        fine.command(&fine.with_matrix(kernels::interpolation(extends, most_parents)), &bindings)
    };
    let mut program = vec![pass(false, &parents, &direct)?];
    program.extend(fine.exchange(&direct, PointLayout::PARENTS)?);
    program.push(pass(true, &direct, &parents)?);
    worker.run(&program).await?;
    Ok((coarse, parents))
}

/// Fills `thresholds`. Returns the next level's blocks, and each point's number there.
async fn split(
    worker: &mut Worker,
    fine: &Level,
    thresholds: &[Buffer],
    strength: &[Buffer],
) -> Result<(Blocks, Vec<Buffer>)> {
    let blocks = &fine.blocks;
    let vector = || blocks.scratch(fine.words(PointLayout::WORD));
    let (numbers, spare) = (vector()?, vector()?);
    // A command, and the exchange of what it writes.
    let pass = |kernel: kernels::EntryPoint, states: &[Buffer], written: &[Buffer]| {
        let bindings = [
            ("thresholds", thresholds),
            ("job", strength),
            ("states", states),
            ("next_states", written),
        ];
        let command = fine.command(&fine.with_matrix(kernel.shader()), &bindings)?;
        Ok::<_, crate::Error>([vec![command], fine.exchange(written, PointLayout::WORD)?].concat())
    };
    let rounds = [pass(DECIDE, &numbers, &spare)?, pass(DECIDE, &spare, &numbers)?].concat();
    let mut program = pass(THRESHOLDS, &spare, thresholds)?;
    program.extend(pass(MEASURE, &spare, &numbers)?);
    program.extend(vec![rounds; ROUNDS / 2].concat());
    let mut bindings = vec![("numbers", &numbers[..]), ("counts", &spare)];
    program.push(fine.command(&FLAG.shader(), &bindings)?);
    worker.run(&program).await?;

    let counts = scan(worker, blocks, &spare, &blocks.map(|b| blocks.own(b).count)).await?;
    let coarse = blocks.coarser(counts)?;
    let job = blocks.uniforms(|b| [coarse.own(b).first; 4])?;
    bindings.push(("job", &job));
    let number = fine.command(&NUMBER.shader(), &bindings)?;
    worker.run(&[vec![number], fine.exchange(&numbers, PointLayout::WORD)?].concat()).await?;
    Ok((coarse, numbers))
}
