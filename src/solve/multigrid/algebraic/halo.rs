//! The points of a coarse level that a block refers to and does not own, and their exchange.
//!
//! The device finds the ghosts. The host sorts them and plans the messages, which is work on the blocks'
//! surfaces alone.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::blocks::{Blocks, Numbering};
use super::kernels::{ADD_RECEIVED, FIND_GHOSTS, PACK_SHARED, RENUMBER};
use super::task::Worker;
use crate::Result;
use crate::exchange::{BoxTransfer, BufferId, ExchangePlan, Place};
use crate::gpu::{Buffer, Command, Program, Shader};

/// What an array holds for each point: `width` words in each of its planes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct PointLayout {
    pub width: u32,
    pub planes: u32,
}

impl PointLayout {
    pub const WORD: Self = Self { width: 1, planes: 1 };
    /// See shaders/solve/multigrid/algebraic/parents.wgsl.
    pub const PARENTS: Self = Self { width: 2, planes: 3 };
}

/// Words that hold points' numbers, each raised by `bias`.
pub(super) struct Numbers<'a> {
    pub buffers: &'a [Buffer],
    pub words: Vec<Range<u32>>,
    pub bias: u32,
}

/// The ghosts of each of this process's blocks. They follow the block's own points, in the order of their numbers.
#[derive(Debug)]
pub(super) struct Ghosts {
    pub blocks: Blocks,
    pub numbers: Vec<Vec<u32>>,
    uniforms: Vec<Buffer>,
    lists: Vec<Buffer>,
}

impl Ghosts {
    pub fn none(blocks: &Blocks) -> Result<Self> {
        Self::new(blocks, blocks.map(|_| Vec::new()))
    }

    fn new(blocks: &Blocks, numbers: Vec<Vec<u32>>) -> Result<Self> {
        let uniforms = blocks.uniforms(|b| {
            let (block, ghosts) = (blocks.own(b), numbers[b].len() as u32);
            Numbering { first: block.first, own: block.count, ghosts, unused: 0 }
        })?;
        Ok(Self { blocks: blocks.clone(), lists: blocks.lists(&numbers)?, numbers, uniforms })
    }

    /// The ghosts that `numbers` refer to.
    pub async fn among(
        worker: &mut Worker,
        blocks: &Blocks,
        numbers: &Numbers<'_>,
    ) -> Result<Self> {
        let none = Self::none(blocks)?;
        if !blocks.is_split {
            return Ok(none);
        }
        // Once to count them, and once to list them.
        let mut lists = blocks.map(|_| vec![0]);
        for _ in 0..2 {
            let found = blocks.scratch(|b| 1 + u64::from(lists[b][0]))?;
            worker.run(&[none.command(&FIND_GHOSTS.shader(), numbers, &found)?]).await?;
            lists = worker.download(blocks, &found).await?;
        }
        for list in &mut lists {
            list.swap_remove(0);
            list.sort_unstable();
            list.dedup();
        }
        Self::new(blocks, lists)
    }

    /// Turns `numbers` into each block's own indices.
    pub fn renumbering(&self, numbers: &Numbers<'_>) -> Result<Command> {
        self.command(&RENUMBER.shader(), numbers, &self.lists)
    }

    fn command(&self, shader: &Shader, numbers: &Numbers<'_>, found: &[Buffer]) -> Result<Command> {
        let Numbers { buffers, words, bias } = numbers;
        let job = self.blocks.uniforms(|b| [words[b].start, words[b].end, *bias, 0])?;
        let bindings =
            [&self.bindings()[..], &[("job", &job), ("words", buffers), ("found", found)]];
        let cost = self.blocks.most_points_per_site();
        self.blocks.command(shader, cost, |b| words[b].len() as u64, &bindings.concat())
    }

    /// The bindings of shaders/solve/multigrid/algebraic/numbering.wgsl.
    pub fn bindings(&self) -> [(&'static str, &[Buffer]); 2] {
        [("numbering", &self.uniforms), ("ghost_numbers", &self.lists)]
    }

    /// A block's own points and its ghosts.
    pub fn length(&self, b: usize) -> u32 {
        self.blocks.own(b).count + self.numbers[b].len() as u32
    }
}

/// The ghosts that one block has of another.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Border {
    reader: u32,
    owner: u32,
    /// The first ghost's index in the reader's vectors, and its place in the owner's messages.
    index: u32,
    place: u32,
    count: u32,
}

#[derive(Debug)]
pub(super) struct Halo {
    blocks: Blocks,
    /// Every rank's borders, in the order of their readers.
    borders: Vec<Border>,
    /// Each block's list of the points that others read, with their places in its messages.
    shared_points: Vec<Buffer>,
    shared_counts: Vec<u32>,
}

impl Halo {
    pub fn new(Ghosts { blocks, numbers, .. }: &Ghosts) -> Result<Self> {
        let ((mut requests, rank_of), mut borders) = (blocks.empty_messages(), Vec::new());
        for (b, numbers) in numbers.iter().enumerate() {
            let (reader, mut index) = ((blocks.local.start + b) as u32, blocks.own(b).count);
            for run in numbers.chunk_by(|&a, &b| blocks.owner_of(a) == blocks.owner_of(b)) {
                let (owner, count) = (blocks.owner_of(run[0]), run.len() as u32);
                borders.push(Border { reader, owner: owner as u32, index, place: 0, count });
                requests[rank_of(owner)].extend(run);
                index += count;
            }
        }
        let mut borders = blocks.gpus().all_gather_concat(borders)?;
        let mut sizes = vec![0; blocks.all.len()];
        for border in &mut borders {
            border.place = sizes[border.owner as usize];
            sizes[border.owner as usize] += border.count;
        }
        // The requests arrive in the order of their readers, which is that of the messages.
        let mut shared = blocks.map(|_| Vec::new());
        for number in blocks.gpus().all_to_all(requests)?.concat() {
            let b = blocks.owner_of(number) - blocks.local.start;
            let place = shared[b].len() as u32;
            shared[b].push([number - blocks.own(b).first, place]);
        }
        shared.iter_mut().for_each(|points| points.sort_unstable());
        let (shared_points, shared_counts) =
            (blocks.lists(&shared)?, sizes[blocks.local.clone()].to_vec());
        Ok(Self { blocks: blocks.clone(), borders, shared_points, shared_counts })
    }

    /// Sets the ghosts of an array to their owners' values.
    pub fn fill(&self, values: &[Buffer], layout: PointLayout) -> Result<Program> {
        self.program(values, layout, false)
    }

    /// Adds a vector's ghosts to their owners' values.
    pub fn add_to_owners(&self, values: &[Buffer]) -> Result<Program> {
        self.program(values, PointLayout::WORD, true)
    }

    fn program(&self, values: &[Buffer], layout: PointLayout, adds: bool) -> Result<Program> {
        if self.borders.is_empty() {
            return Ok(Program::new());
        }
        let (blocks, PointLayout { width, planes }) = (&self.blocks, layout);
        let messages =
            blocks.allocate(|b| u64::from(self.shared_counts[b]) * u64::from(width * planes))?;
        let arrays = [&messages[..], values];
        let plane = |array: usize, b: usize| {
            // Another rank's place is never used.
            arrays[array].get(b).map_or(0, |buffer| buffer.bytes() as usize / 4 / planes as usize)
        };
        let end = |array, block: u32, index: u32| {
            let part = (block as usize).wrapping_sub(blocks.local.start);
            let (buffer_id, origin) = (BufferId::Array { array, part }, (index * width) as usize);
            (
                blocks.all[block as usize].site,
                Place::new(buffer_id, origin, [plane(array, part), 0]),
            )
        };
        let box_transfers = self.borders.iter().map(|border| {
            let ends = [end(0, border.owner, border.place), end(1, border.reader, border.index)];
            let extent = [(border.count * width) as usize, planes as usize, 1];
            BoxTransfer::copy(extent, ends[usize::from(adds)], ends[usize::from(!adds)])
        });
        let moves = ExchangePlan::of_box_transfers(&blocks.grid, 4, box_transfers)?
            .bind_buffers(&arrays)?
            .whole();

        let job = blocks
            .uniforms(|b| [self.shared_counts[b], width, planes, plane(1, b) as u32 / width])?;
        let bindings = [
            ("job", &job[..]),
            ("shared_points", &self.shared_points),
            ("values", values),
            ("messages", &messages),
        ];
        let shader = if adds { ADD_RECEIVED } else { PACK_SHARED }.shader();
        let own = vec![blocks.command(&shader, 0, |b| self.shared_counts[b].into(), &bindings)?];
        Ok(if adds { [moves, own] } else { [own, moves] }.concat())
    }
}
