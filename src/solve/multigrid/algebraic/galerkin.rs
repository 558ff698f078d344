//! The next level's weights, from the Galerkin product R·A·P.
//!
//! A sample of the rows tells how much room they need. No row is ever written past that: if the room proves
//! too small, the kernel has counted what is needed, and runs again.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::blocks::{Blocks, THREADS};
use super::kernels::{galerkin, places_a_thread};
use super::level::{Level, Matrix};
use super::prolongation::Prolongation;
use super::task::Worker;
use crate::gpu::{Buffer, Command, mirrors};
use crate::{Error, Result};

/// As in shaders/solve/multigrid/algebraic/galerkin.wgsl: the share of a table that may be used, and the
/// smallest team.
const MOST_LOAD: f64 = 0.75;
const LEAST_TEAM: u32 = 8;
/// A GPU is busy from about this many threads on.
const BUSY_THREADS: u32 = 1 << 17;
/// A row in this many parts has over a million entries.
const MOST_PARTS: u32 = 4096;
/// What the product costs, in passes over the fine matrix.
const PASSES: u64 = 32;

/// Mirrors `Product` in shaders/solve/multigrid/algebraic/galerkin.wgsl, which explains the fields.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Product {
    first_row: u32,
    slots_start: u32,
    first_task: u32,
    end_task: u32,
    stride: u32,
    is_retry: u32,
    list: u32,
    team: u32,
    threads_a_row: u32,
    parts: u32,
    capacity: u32,
    received: u32,
}
mirrors!(Product, "Product" in "solve/multigrid/algebraic/galerkin": first_row, slots_start, first_task,
    end_task, stride, is_retry, list, team, threads_a_row, parts, capacity, received);

/// A row on the host: its columns, each with the bits of its weight.
pub(super) type HostRow = Vec<[u32; 2]>;

/// The coarse matrix of each block's own points, with columns by their numbers, and without row sums.
pub(super) async fn coarse_weights(
    worker: &mut Worker,
    fine: &Level,
    prolongation: &Prolongation,
) -> Result<Matrix> {
    let (ghosts, coarse) = (&prolongation.ghosts, &prolongation.ghosts.blocks);
    let (triple, mut received) =
        (TripleProduct { fine, prolongation }, coarse.map(|_| BTreeMap::new()));
    if coarse.is_split {
        // A block forms what its fine points add to other blocks' rows, and sends that to them.
        let rows = coarse.map(|b| coarse.own(b).count..ghosts.length(b));
        let shares = triple.product(worker, rows, &received).await?;
        let shares = download(worker, coarse, &shares).await?;
        let (mut messages, rank_of) = coarse.empty_messages();
        for (&number, row) in ghosts.numbers.iter().flatten().zip(shares.iter().flatten()) {
            let entries = row.iter().flat_map(|&[column, weight]| [number, column, weight]);
            messages[rank_of(coarse.owner_of(number))].extend(entries);
        }
        for &[number, column, weight] in coarse.gpus().all_to_all(messages)?.concat().as_chunks().0
        {
            let b = coarse.owner_of(number) - coarse.local.start;
            let row: &mut HostRow = received[b].entry(number - coarse.own(b).first).or_default();
            row.push([column, weight]);
        }
    }
    triple.product(worker, coarse.map(|b| 0..coarse.own(b).count), &received).await
}

/// The rows of each block's `matrix`.
pub(super) async fn download(
    worker: &mut Worker,
    blocks: &Blocks,
    matrix: &Matrix,
) -> Result<Vec<Vec<HostRow>>> {
    let rows = worker.download(blocks, &matrix.rows).await?;
    let columns = worker.download(blocks, &matrix.columns).await?;
    let weights = worker.download(blocks, &matrix.weights).await?;
    Ok(blocks.map(|b| {
        let entry = |k: u32| [columns[b][k as usize], weights[b][k as usize]];
        // The counters come last.
        let records = rows[b][..rows[b].len() - 4].chunks(4);
        records.map(|record| (record[0]..record[1]).map(entry).collect()).collect()
    }))
}

/// A matrix with all of `rows` on each of `blocks`.
pub(super) fn upload(blocks: &Blocks, rows: &[HostRow]) -> Result<Matrix> {
    let mut end = 0;
    let records = rows.iter().map(|row| row.len() as u32).chain([0]).flat_map(|length| {
        end += length;
        [end - length, end, 0, 0]
    });
    let records: Vec<_> = records.collect();
    let (columns, weights): (Vec<_>, Vec<_>) =
        rows.iter().flatten().map(|&[column, weight]| (column, weight)).unzip();
    Ok(Matrix {
        rows: blocks.repeat(&records)?,
        columns: blocks.repeat(&columns)?,
        weights: blocks.repeat(&weights)?,
        entries: blocks.map(|_| 0..end),
    })
}

/// What the output's columns and weights open with, so that the kernel finds the rows that were `received`.
fn received_header(received: &BTreeMap<u32, HostRow>) -> [Vec<u32>; 2] {
    let mut columns: Vec<u32> = received.keys().copied().collect();
    let mut start = 2 * received.len() as u32 + 1;
    columns.push(start);
    for row in received.values() {
        start += row.len() as u32;
        columns.push(start);
    }
    let mut weights = vec![0; columns.len()];
    for &[column, weight] in received.values().flatten() {
        columns.push(column);
        weights.push(weight);
    }
    [columns, weights]
}

#[derive(Clone, Copy)]
struct TripleProduct<'a> {
    fine: &'a Level,
    prolongation: &'a Prolongation,
}

impl TripleProduct<'_> {
    /// The product of these `rows` of R, plus what was `received`.
    async fn product(
        self,
        worker: &mut Worker,
        rows: Vec<Range<u32>>,
        received: &[BTreeMap<u32, HostRow>],
    ) -> Result<Matrix> {
        let (blocks, headers) =
            (&self.fine.blocks, received.iter().map(received_header).collect::<Vec<_>>());
        let mut jobs = self.sample(worker, &rows).await?;
        for (b, job) in jobs.iter_mut().enumerate() {
            let most = blocks.gpu(b).adapter.binding_bytes / 4;
            let wanted = u64::from(job.capacity) + 2 * headers[b][0].len() as u64;
            job.capacity = wanted.min(most).max(headers[b][0].len() as u64) as u32;
            job.received = received[b].len() as u32;
        }
        loop {
            let entries = || blocks.allocate(|b| jobs[b].capacity.into());
            let mut matrix = Matrix {
                rows: blocks.allocate(|b| 4 * (rows[b].len() as u64 + 1))?,
                columns: entries()?,
                weights: entries()?,
                entries: blocks.map(|b| headers[b][0].len() as u32..headers[b][0].len() as u32),
            };
            for (b, [columns, weights]) in headers.iter().enumerate() {
                blocks.gpu(b).write(&matrix.columns[b], 0, bytemuck::cast_slice(columns))?;
                blocks.gpu(b).write(&matrix.weights[b], 0, bytemuck::cast_slice(weights))?;
            }
            self.fill(worker, jobs.clone(), &mut matrix).await?;
            let fits = jobs.iter().zip(&matrix.entries).all(|(job, used)| used.end <= job.capacity);
            if !blocks.gpus().all_gather(fits)?.contains(&false) {
                return Ok(matrix);
            }
            jobs.iter_mut().zip(&matrix.entries).for_each(|(job, used)| job.capacity = used.end);
        }
    }

    /// Jobs for all of `rows`, with the teams and the capacity that a sample of them suggests.
    async fn sample(self, worker: &mut Worker, rows: &[Range<u32>]) -> Result<Vec<Product>> {
        let blocks = &self.fine.blocks;
        let threads_a_row =
            1 << ((self.fine.entries_a_row + 1.0) / 3.0).max(1.0).log2().min(5.0) as u32;
        let samples = blocks.map(|b| {
            let count = rows[b].len() as u32;
            let tasks = (count / 128).clamp(32, 2048).min(count);
            Product {
                first_row: rows[b].start,
                slots_start: self.prolongation.slots_start(b),
                end_task: tasks,
                stride: count / tasks.max(1),
                team: THREADS,
                threads_a_row,
                parts: 1,
                ..Product::zeroed()
            }
        });
        let word = || blocks.scratch(|_| 4);
        let output =
            Matrix { rows: word()?, columns: word()?, weights: word()?, entries: Vec::new() };
        worker.run(&[self.command(&samples, &output, 0)?]).await?;
        let counters = worker.download(blocks, &output.rows).await?;
        Ok(blocks.map(|b| {
            let (count, tasks) = (rows[b].len() as u32, f64::from(samples[b].end_task.max(1)));
            let (mean, longest) = (f64::from(counters[b][0]) / tasks, f64::from(counters[b][2]));
            // Smaller teams are faster, even if a few rows must then be tried again.
            let columns_a_thread = MOST_LOAD * f64::from(places_a_thread(self.fine.is_finest()));
            let needed = ((1.2 * longest).min(1.6 * mean) / columns_a_thread).ceil() as u32;
            let busy =
                if blocks.gpu(b).adapter.is_software() { 0 } else { BUSY_THREADS / count.max(1) };
            let team = needed.max(busy).clamp(LEAST_TEAM, THREADS).next_power_of_two();
            let capacity = (mean * f64::from(count) * (1.01 + 1.5 / tasks.sqrt())) as u32;
            let threads_a_row = threads_a_row.min(team);
            Product {
                end_task: count,
                stride: 1,
                list: 2,
                team,
                threads_a_row,
                capacity,
                ..samples[b]
            }
        }))
    }

    /// Forms every row, with ever larger tables for those that are left. It counts what does not fit.
    async fn fill(
        self,
        worker: &mut Worker,
        mut jobs: Vec<Product>,
        matrix: &mut Matrix,
    ) -> Result<()> {
        let blocks = &self.fine.blocks;
        let mut cost = PASSES * self.fine.cost();
        loop {
            for (b, rows) in matrix.rows.iter().enumerate() {
                let counters = [matrix.entries[b].end, 0, 0, 0];
                blocks.gpu(b).write(rows, rows.bytes() - 16, bytemuck::bytes_of(&counters))?;
            }
            let pieces = cost.div_ceil(worker.budget()).clamp(1, 4096);
            for piece in 0..pieces {
                let cut = |job: &Product, at: u64| (u64::from(job.end_task) * at / pieces) as u32;
                let share = |job| Product {
                    first_task: cut(job, piece),
                    end_task: cut(job, piece + 1),
                    ..*job
                };
                let shares: Vec<_> = jobs.iter().map(share).collect();
                worker.run(&[self.command(&shares, matrix, cost / pieces)?]).await?;
            }
            let last = |rows: &Buffer| rows.window(rows.bytes() - 16..rows.bytes());
            let counters: Vec<_> = matrix.rows.iter().map(last).collect();
            for (b, counters) in worker.download(blocks, &counters).await?.into_iter().enumerate() {
                let job = &mut jobs[b];
                (matrix.entries[b].end, job.end_task) = (counters[0], counters[1]);
                (job.is_retry, job.list) = (1, job.list ^ 1);
                job.parts *= if job.team == THREADS { 4 } else { 1 };
                job.team = (4 * job.team).min(THREADS);
            }
            let left = jobs.iter().filter(|job| job.end_task > 0).map(|job| job.parts).max();
            match blocks.gpus().all_gather(left)?.into_iter().flatten().max() {
                None => return Ok(()),
                Some(..=MOST_PARTS) => cost /= 8,
                Some(_) => return Err(too_long(blocks)),
            }
        }
    }

    fn command(self, jobs: &[Product], output: &Matrix, cost: u64) -> Result<Command> {
        let (Self { fine, prolongation }, job) = (self, self.fine.blocks.uniforms(|b| jobs[b])?);
        let bindings = fine.bindings(&[
            ("job", &job),
            ("parents", &prolongation.parents),
            ("restriction", &prolongation.restriction),
            ("new_rows", &output.rows),
            ("new_columns", &output.columns),
            ("new_weights", &output.weights),
        ]);
        let threads =
            |b: usize| u64::from(jobs[b].end_task - jobs[b].first_task) * u64::from(jobs[b].team);
        fine.blocks.command(&fine.with_matrix(galerkin(fine.is_finest())), cost, threads, &bindings)
    }
}

fn too_long(blocks: &Blocks) -> Error {
    let limit = 8 * u64::from(THREADS * MOST_PARTS);
    Error::TooLarge {
        what: format!("a row of an algebraic level on {}", blocks.grid),
        needed: u128::from(limit) + 8,
        limit,
        limit_name: "the longest row".to_owned(),
    }
}
