//! From one level to the next, and the transfers between the two.

use super::blocks::Blocks;
use super::galerkin::coarse_weights;
use super::halo::{Ghosts, Halo, Numbers, PointLayout};
use super::level::{Level, Matrix, Vectors};
use super::limits::Limits;
use super::prolongation::Prolongation;
use super::task::Worker;
use crate::Result;
use crate::exchange::{BoxTransfer, BufferId, ExchangePlan, Place};
use crate::gpu::{Buffer, Program};

/// What the cycle needs to go from a level to the next and back.
#[derive(Debug)]
pub(super) struct Transfer {
    /// P now indexes `correction`.
    pub prolongation: Prolongation,
    /// What each fine block restricts into.
    pub restricted: Vectors,
    /// Makes the next level's right-hand side from `restricted`.
    pub assembly: Program,
    /// The next level's x, as each fine block reads it, and the commands that fill its ghosts.
    pub correction: Vec<Buffer>,
    pub correction_exchange: Program,
}

/// Forms the next level, which still lacks its row sums and diagonals.
pub(super) async fn coarsen(
    worker: &mut Worker,
    fine: &Level,
    limits: Limits,
) -> Result<(Transfer, Level)> {
    let prolongation = Prolongation::new(worker, fine, limits).await?;
    let matrix = coarse_weights(worker, fine, &prolongation).await?;
    let (blocks, borders) = (prolongation.ghosts.blocks.clone(), Halo::new(&prolongation.ghosts)?);
    if blocks.is_split && blocks.points() <= limits.most_gathered {
        return gather(worker, prolongation, &matrix, &borders).await;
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
        correction_exchange: borders.fill(&vectors.x[1], PointLayout::WORD)?,
        restricted: vectors.clone(),
    };
    Ok((transfer, Level::sparse(blocks, matrix, Halo::new(&ghosts)?, vectors)?))
}

/// Puts the whole next level on every device. Its points' numbers are then their indices.
async fn gather(
    worker: &mut Worker,
    prolongation: Prolongation,
    shares: &Matrix,
    borders: &Halo,
) -> Result<(Transfer, Level)> {
    let split = prolongation.ghosts.blocks.clone();
    let whole = split.gathered();
    let matrix = gather_matrix(worker, &split, &whole, shares).await?;
    let restricted = Vectors::new(&split, &split.map(|b| prolongation.ghosts.length(b)))?;
    let vectors = Vectors::new(&whole, &whole.map(|b| whole.own(b).count))?;

    let end = |blocks: &Blocks, array, index: usize, origin: u32| {
        let buffer_id = BufferId::Array { array, part: index.wrapping_sub(blocks.local.start) };
        (blocks.all[index].site, Place::new(buffer_id, origin as usize, [0; 2]))
    };
    let senders = split.all.iter().enumerate().filter(|(_, block)| block.count > 0);
    let pairs = senders.flat_map(|sender| (0..whole.all.len()).map(move |to| (sender, to)));
    let box_transfers = pairs.map(|((from, block), to)| {
        BoxTransfer::copy(
            [block.count as usize, 1, 1],
            end(&split, 0, from, 0),
            end(&whole, 1, to, block.first),
        )
    });
    let all_gather = ExchangePlan::of_box_transfers(&split.grid, 4, box_transfers)?;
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

/// The rows of all of the `split` blocks, one after the other, on each of the `whole` ones.
async fn gather_matrix(
    worker: &mut Worker,
    split: &Blocks,
    whole: &Blocks,
    shares: &Matrix,
) -> Result<Matrix> {
    let gpus = split.gpus();
    let counts = gpus.all_gather_concat(split.map(|b| shares.entries[b].len() as u32))?;
    let rows = split.map(|b| shares.rows[b].window(0..16 * u64::from(split.own(b).count)));
    let mut records = worker.download_joined(split, &rows).await?;
    let mut own = records.as_chunks_mut().0.iter_mut();
    for (b, entries) in shares.entries.iter().enumerate() {
        let before: u32 = counts[..split.local.start + b].iter().sum();
        for record in own.by_ref().take(split.own(b).count as usize) {
            let moved = |entry: u32| before + entry.saturating_sub(entries.start);
            *record = [moved(record[0]), moved(record[1]), 0, 0];
        }
    }
    let mut records = gpus.all_gather_concat(records)?;
    // A matrix's counters follow its rows.
    records.extend([0; 4]);

    let mut gathered = async |buffers: &[Buffer]| {
        let used = split.map(|b| {
            let entries = &shares.entries[b];
            buffers[b].window(4 * u64::from(entries.start)..4 * u64::from(entries.end))
        });
        whole.repeat(&gpus.all_gather_concat(worker.download_joined(split, &used).await?)?)
    };
    Ok(Matrix {
        rows: whole.repeat(&records)?,
        columns: gathered(&shares.columns).await?,
        weights: gathered(&shares.weights).await?,
        entries: whole.map(|_| 0..counts.iter().sum()),
    })
}
