//! How a level's points are dealt into blocks, and the commands that run a kernel on each block.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::gpu::{Buffer, Command, Gpu, Gpus, Piece, Shader, Shared, TRANSFER_BYTES, mirrors};
use crate::grid::Grid;
use crate::{Error, Result};

/// As in shaders/solve/multigrid/algebraic/points.wgsl.
pub(super) const THREADS: u32 = 256;

/// A kernel's names for buffers, each with a buffer for each of this process's blocks.
pub(super) type Bindings<'a> = Vec<(&'static str, &'a [Buffer])>;

/// Mirrors `Points` in shaders/solve/multigrid/algebraic/points.wgsl, which explains the fields.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Points {
    pub origin: u32,
    pub width: u32,
    pub height: u32,
    pub pitch: u32,
    pub slice: u32,
    pub count: u32,
    pub plane: u32,
    pub first: u32,
}
mirrors!(Points, "Points" in "solve/multigrid/algebraic/points": origin, width, height, pitch, slice, count,
    plane, first);

/// Mirrors `Numbering` in shaders/solve/multigrid/algebraic/numbering.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Numbering {
    pub first: u32,
    pub own: u32,
    pub ghosts: u32,
    pub unused: u32,
}
mirrors!(Numbering, "Numbering" in "solve/multigrid/algebraic/numbering": first, own, ghosts);

#[derive(Debug, Clone, Copy)]
pub(super) struct Block {
    pub site: usize,
    /// The number of its first point.
    pub first: u32,
    pub count: u32,
}

/// A level has a block for each subdomain or, once it is gathered, all of itself on each device.
/// Every rank knows all the blocks.
#[derive(Debug, Clone)]
pub(super) struct Blocks {
    pub grid: Grid,
    pub all: Vec<Block>,
    /// The blocks on this process's devices.
    pub local: Range<usize>,
    /// Whether the blocks share the level, or else each has all of it.
    pub is_split: bool,
}

impl Blocks {
    pub fn new(grid: &Grid, all: Vec<Block>, is_split: bool) -> Self {
        let sites = grid.gpus().local_sites();
        let first_of = |site| all.partition_point(|block| block.site < site);
        let local = first_of(sites.start)..first_of(sites.end);
        Self { grid: grid.clone(), is_split: is_split && all.len() > 1, local, all }
    }

    /// The next level's blocks, given the coarse points in each of this process's.
    pub fn coarser(&self, counts: Vec<u32>) -> Result<Self> {
        let (mut all, mut total) = (self.all.clone(), 0_u64);
        for (block, count) in all.iter_mut().zip(self.gpus().all_gather_concat(counts)?) {
            (block.first, block.count) = (if self.is_split { total as u32 } else { 0 }, count);
            total += u64::from(count);
        }
        if total >= u32::MAX.into() {
            return Err(Error::TooLarge {
                what: format!("a vector of an algebraic level on {}", self.grid),
                needed: 4 * u128::from(total),
                limit: 4 * u64::from(u32::MAX),
                limit_name: "32-bit indices".to_owned(),
            });
        }
        Ok(Self { all, ..self.clone() })
    }

    /// The same level, whole on each device that has a block.
    pub fn gathered(&self) -> Self {
        let count = self.points();
        let sites = self.all.chunk_by(|a, b| a.site == b.site);
        let whole = sites.map(|blocks| Block { site: blocks[0].site, first: 0, count });
        Self::new(&self.grid, whole.collect(), false)
    }

    /// The level's points.
    pub fn points(&self) -> u32 {
        let counts = self.all.iter().map(|block| block.count);
        if self.is_split { counts.fold(0, u32::saturating_add) } else { counts.max().unwrap_or(0) }
    }

    /// The points on the busiest device.
    pub fn most_points_per_site(&self) -> u64 {
        let sites = self.all.chunk_by(|a, b| a.site == b.site);
        sites.map(|own| own.iter().map(|block| u64::from(block.count)).sum()).max().unwrap_or(0)
    }

    /// The index of the block that has the point of this number.
    pub fn owner_of(&self, number: u32) -> usize {
        self.all.partition_point(|block| block.first + block.count <= number)
    }

    pub fn gpus(&self) -> &Gpus {
        self.grid.gpus()
    }

    /// An empty message for each rank, and the rank of each block.
    pub fn empty_messages(&self) -> (Vec<Vec<u32>>, impl Fn(usize) -> usize) {
        let sites = self.gpus().sites();
        let ranks = sites[sites.len() - 1].rank + 1;
        (vec![Vec::new(); ranks], |block: usize| sites[self.all[block].site].rank)
    }

    /// This process's block `b`. Throughout the algebraic cycle, `b` counts only this process's blocks.
    pub fn own(&self, b: usize) -> Block {
        self.all[self.local.start + b]
    }

    pub fn device(&self, b: usize) -> usize {
        self.own(b).site - self.gpus().local_sites().start
    }

    pub fn gpu(&self, b: usize) -> &Arc<Gpu> {
        &self.gpus().local()[self.device(b)]
    }

    pub fn map<T>(&self, make: impl FnMut(usize) -> T) -> Vec<T> {
        (0..self.local.len()).map(make).collect()
    }

    pub fn try_map<T>(&self, make: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
        (0..self.local.len()).map(make).collect()
    }

    /// For each block, its device's copy of `shared`.
    pub fn copies(&self, shared: &Shared) -> Vec<Buffer> {
        self.map(|b| shared.on(self.device(b)).clone())
    }

    pub fn uniforms<T: Pod>(&self, value: impl Fn(usize) -> T) -> Result<Vec<Buffer>> {
        self.try_map(|b| self.gpu(b).buffer_of(&value(b)))
    }

    /// A buffer that holds each block's list, which may be empty.
    pub fn lists<T: Pod>(&self, lists: &[Vec<T>]) -> Result<Vec<Buffer>> {
        self.try_map(|b| match &lists[b][..] {
            [] => self.gpu(b).buffer(16),
            list => self.gpu(b).buffer_with(list),
        })
    }

    /// A copy of `words` for each block, which lasts as long as the level.
    pub fn repeat(&self, words: &[u32]) -> Result<Vec<Buffer>> {
        let buffers = self.allocate(|_| words.len() as u64)?;
        let pieces = buffers.iter().enumerate().flat_map(|(b, buffer)| {
            Piece::covering(self.device(b), buffer, words.chunks(TRANSFER_BYTES / 4))
        });
        self.gpus().upload(pieces.collect(), |words, mut bytes| {
            bytes.copy_from_slice(bytemuck::cast_slice(words));
        })?;
        Ok(buffers)
    }

    /// Zeros that last as long as the level. Every rank gets the same refusal.
    pub fn allocate(&self, words: impl Fn(usize) -> u64) -> Result<Vec<Buffer>> {
        // The levels of a slightly different operator have slightly different sizes.
        self.buffers(words, |bytes| bytes + bytes / 8)
    }

    /// As [`Blocks::allocate`], for buffers that are soon dropped, and so may reuse much larger ones.
    pub fn scratch(&self, words: impl Fn(usize) -> u64) -> Result<Vec<Buffer>> {
        self.buffers(words, |bytes| 8 * bytes)
    }

    fn buffers(&self, words: impl Fn(usize) -> u64, most: fn(u64) -> u64) -> Result<Vec<Buffer>> {
        let bytes = self.map(|b| 4 * words(b).max(1));
        let mut held: Vec<_> = self.gpus().local().iter().map(|gpu| gpu.usage().bytes).collect();
        let needs = self.map(|b| {
            held[self.device(b)] += bytes[b];
            [bytes[b], held[self.device(b)]]
        });
        for (block, [buffer, all]) in self.all.iter().zip(self.gpus().all_gather_concat(needs)?) {
            let adapter = &self.gpus().sites()[block.site].adapter;
            let what = |what| move || format!("{what} on {}", self.grid);
            let name = "its largest buffer; use more subdomains";
            adapter.check_limit(
                buffer.into(),
                adapter.binding_bytes,
                name,
                what("an algebraic level"),
            )?;
            adapter.check_memory(all.into(), what("a solve with the algebraic cycle"))?;
        }
        self.try_map(|b| self.gpu(b).buffer_within(bytes[b], most(bytes[b])))
    }

    /// Runs at least so many `threads` on each block.
    pub fn command(
        &self,
        shader: &Shader,
        cost: u64,
        threads: impl Fn(usize) -> u64,
        bindings: &[(&'static str, &[Buffer])],
    ) -> Result<Command> {
        let dispatches = (0..self.local.len()).filter(|&b| threads(b) > 0).map(|b| {
            let buffers: Vec<_> = bindings.iter().map(|&(name, all)| (name, &all[b])).collect();
            let (gpu, groups) = (self.gpu(b), threads(b).div_ceil(THREADS.into()));
            gpu.dispatch(&gpu.pipeline(shader)?, &buffers, gpu.folded(groups as u32))
        });
        Ok(Command::new(dispatches.collect::<Result<_>>()?, cost))
    }
}
