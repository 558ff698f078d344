//! Prefix sums, by which points and entries are given their places.

use super::blocks::{Blocks, THREADS};
use super::kernels::{SCAN_ACROSS, SCAN_TILES};
use super::task::Worker;
use crate::Result;
use crate::gpu::Buffer;

/// The numbers that a thread takes.
const ITEMS: u32 = 4;

/// Replaces each of a block's first `counts` words by the sum of those before it. Returns the totals.
pub(super) async fn scan(
    worker: &mut Worker,
    blocks: &Blocks,
    values: &[Buffer],
    counts: &[u32],
) -> Result<Vec<u32>> {
    let tiles = blocks.map(|b| counts[b].div_ceil(THREADS * ITEMS));
    let (totals, total) = (blocks.scratch(|b| tiles[b].into())?, blocks.scratch(|_| 1)?);
    let job = blocks.uniforms(|b| [counts[b], ITEMS, 0, 0])?;
    let totals_job = blocks.uniforms(|b| [tiles[b], tiles[b].div_ceil(THREADS), 0, 0])?;
    let (within, cost) = (SCAN_TILES.shader(), blocks.most_points_per_site() / 4);
    let bindings = [("job", &job[..]), ("values", values), ("totals", &totals)];
    let of_totals = [("job", &totals_job[..]), ("values", &totals), ("totals", &total)];
    let program = [
        blocks.command(&within, cost, |b| (tiles[b] * THREADS).into(), &bindings)?,
        blocks.command(&within, 0, |_| 1, &of_totals)?,
        blocks.command(&SCAN_ACROSS.shader(), cost, |b| counts[b].into(), &bindings)?,
    ];
    worker.run(&program).await?;
    Ok(worker.download(blocks, &total).await?.concat())
}
