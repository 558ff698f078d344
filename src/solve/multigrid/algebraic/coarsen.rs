//! From one level to the next, and the transfers between the two.

use super::blocks::Blocks;
use super::galerkin::{HostRow, coarse_weights, download};
use super::halo::{Ghosts, Halo, Numbers, Record};
use super::level::{Level, Matrix, Vectors};
use super::prolongation::Prolongation;
use super::task::Worker;
use crate::Result;
use crate::exchange::{Carry, Holder, Place, Plan};
use crate::gpu::{Buffer, Program};

/// What the cycle needs to go from a level to the next and back.
#[derive(Debug)]
pub(super) struct Transfer {
    /// P now indexes `correction`.
    pub prolongation: Prolongation,
    /// What each fine block restricts into.
    pub restricted: Vectors,
    /// Makes the next level's right-hand side of those.
    pub assembly: Program,
    /// The next level's, as each fine block reads it, and the commands that fill its ghosts.
    pub correction: Vec<Buffer>,
    pub correction_exchange: Program,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum MatrixKind {
    Symmetric,
    Flow,
    /// Its row sums have both signs, and say nothing of how an error varies.
    ConvergingFlow,
}

/// How a level is coarsened.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Limits {
    /// The entries in a row of P.
    pub most_parents: u32,
    /// Every device holds all of a level that has up to this many points.
    pub most_gathered: u32,
    /// If there are this many coarse levels, the last is only smoothed.
    pub most_levels: Option<usize>,
    pub matrix: MatrixKind,
}

/// The next level still lacks its row sums and diagonals.
pub(super) async fn coarsen(
    worker: &mut Worker,
    fine: &Level,
    limits: Limits,
) -> Result<(Transfer, Level)> {
    let prolongation = Prolongation::new(worker, fine, limits).await?;
    let matrix = coarse_weights(worker, fine, &prolongation).await?;
    let (blocks, borders) = (prolongation.ghosts.blocks.clone(), Halo::new(&prolongation.ghosts)?);
    if blocks.is_split && blocks.points() <= limits.most_gathered {
        return gather(worker, prolongation, (&matrix, &borders)).await;
    }

    let columns = Numbers { buffers: &matrix.columns, words: matrix.entries.clone(), bias: 0 };
    let ghosts = Ghosts::among(worker, &blocks, &columns).await?;
    if blocks.is_split {
        let parents = Prolongation::numbers(fine, &prolongation.parents);
        worker
            .run(&[ghosts.renumbering(&columns)?, prolongation.ghosts.renumbering(&parents)?])
            .await?;
    }
    // The matrix's ghosts and those of P take the same places in turn.
    let lengths = blocks.map(|b| ghosts.length(b).max(prolongation.ghosts.length(b)));
    let vectors = Vectors::new(&blocks, &lengths)?;
    let transfer = Transfer {
        prolongation,
        assembly: borders.add_to_owners(&vectors.rhs)?,
        correction: vectors.x[1].clone(),
        correction_exchange: borders.fill(&vectors.x[1], Record::WORD)?,
        restricted: vectors.clone(),
    };
    Ok((transfer, Level::sparse(blocks, matrix, Halo::new(&ghosts)?, vectors)?))
}

/// Puts the whole next level on every device. Its points' numbers are then their indices.
async fn gather(
    worker: &mut Worker,
    prolongation: Prolongation,
    (shares, borders): (&Matrix, &Halo),
) -> Result<(Transfer, Level)> {
    let split = prolongation.ghosts.blocks.clone();
    let (whole, rows) = (split.gathered(), download(worker, &split, shares).await?.concat());
    let matrix = upload(&whole, &rows)?;
    let restricted = Vectors::new(&split, &split.map(|b| prolongation.ghosts.length(b)))?;
    let vectors = Vectors::new(&whole, &whole.map(|b| whole.own(b).count))?;

    let end = |blocks: &Blocks, array, index: usize, origin: u32| {
        let holder = Holder::Array { array, part: index.wrapping_sub(blocks.local.start) };
        (blocks.all[index].site, Place::new(holder, origin as usize, [0; 2]))
    };
    let senders = split.all.iter().enumerate().filter(|(_, block)| block.count > 0);
    let pairs = senders.flat_map(|sender| (0..whole.all.len()).map(move |to| (sender, to)));
    let carries = pairs.map(|((from, block), to)| {
        Carry::copy(
            [block.count as usize, 1, 1],
            end(&split, 0, from, 0),
            end(&whole, 1, to, block.first),
        )
    });
    let all_gather = Plan::carrying(&split.grid, 4, carries)?;
    let all_gather = all_gather.bind_buffers(&[&restricted.rhs, &vectors.rhs])?.whole();
    let transfer = Transfer {
        prolongation,
        assembly: [borders.add_to_owners(&restricted.rhs)?, all_gather].concat(),
        correction: split.map(|b| vectors.x[1][split.device(b)].clone()),
        correction_exchange: Program::new(),
        restricted,
    };
    let halo = Halo::new(&Ghosts::none(&whole)?)?;
    Ok((transfer, Level::sparse(whole, matrix, halo, vectors)?))
}

/// Every rank's `own` rows, one after the other, on each of `blocks`.
pub(super) fn upload(blocks: &Blocks, own: &[HostRow]) -> Result<Matrix> {
    let lengths =
        blocks.gpus().all_gather_concat(own.iter().map(|row| row.len() as u32).collect())?;
    let entries = blocks.gpus().all_gather_concat(own.concat())?;
    let mut end = 0;
    let records = lengths.into_iter().chain([0]).flat_map(|length| {
        end += length;
        [end - length, end, 0, 0]
    });
    let copies = |words: Vec<u32>| {
        let buffers = blocks.allocate(|_| words.len() as u64)?;
        blocks.try_map(|b| blocks.gpu(b).write(&buffers[b], 0, bytemuck::cast_slice(&words)))?;
        Ok::<_, crate::Error>(buffers)
    };
    Ok(Matrix {
        rows: copies(records.collect())?,
        columns: copies(entries.iter().map(|[column, _]| *column).collect())?,
        weights: copies(entries.iter().map(|[_, weight]| *weight).collect())?,
        entries: blocks.map(|_| 0..entries.len() as u32),
    })
}
