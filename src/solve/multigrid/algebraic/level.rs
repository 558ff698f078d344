//! A level of the algebraic cycle, as the kernels that coarsen it see it.

use std::sync::Arc;

use super::blocks::{Bindings, Block, Blocks, Points};
use super::halo::{Halo, PointLayout};
use crate::Result;
use crate::gpu::{Buffer, Command, Program, Shader};
use crate::solve::multigrid::finest::Finest;

pub(super) const SPARSE: &str = "solve/multigrid/algebraic/sparse";
const STRUCTURED: &str = "solve/multigrid/algebraic/structured";
/// Only three dimensions give rows so long on a level with so many entries.
const LONG_ROW: f64 = 24.0;
const MANY_ENTRIES: f64 = 2e7;

/// In each list, a buffer for each of this process's blocks. See shaders/solve/multigrid/algebraic/sparse.wgsl.
#[derive(Debug)]
pub(super) struct Matrix {
    pub rows: Vec<Buffer>,
    pub columns: Vec<Buffer>,
    pub weights: Vec<Buffer>,
    /// The entries that the rows use.
    pub entries: Vec<std::ops::Range<u32>>,
}

/// A coarse level's vectors. Each has room for the block's ghosts.
#[derive(Debug, Clone)]
pub(super) struct Vectors {
    pub rhs: Vec<Buffer>,
    pub reciprocals: Vec<Buffer>,
    /// The first Jacobi step writes `x[0]`, and the correction ends in `x[1]`.
    pub x: [Vec<Buffer>; 2],
}

impl Vectors {
    pub fn new(blocks: &Blocks, lengths: &[u32]) -> Result<Self> {
        let vector = || blocks.allocate(|b| lengths[b].into());
        Ok(Self { rhs: vector()?, reciprocals: vector()?, x: [vector()?, vector()?] })
    }
}

#[derive(Debug)]
pub(super) enum Storage {
    Structured { finest: Arc<Finest>, scales: Vec<Buffer> },
    Sparse { matrix: Matrix, halo: Box<Halo>, vectors: Box<Vectors> },
}

#[derive(Debug)]
pub(super) struct Level {
    pub blocks: Blocks,
    pub points: Vec<Points>,
    uniforms: Vec<Buffer>,
    pub storage: Storage,
    /// The mean over all ranks.
    pub entries_a_row: f64,
}

impl Level {
    pub fn finest(finest: &Arc<Finest>) -> Result<Self> {
        let (grid, patches) = (&finest.structured.grid, &finest.buffers.distribution.patches);
        let parts = &grid.partition().parts;
        let all = parts.iter().map(|part| Block {
            site: part.site,
            // It only seeds hashes, so it may wrap round.
            first: grid.index_of(part.offset.into()) as u32,
            count: part.layout.extent.element_product() as u32,
        });
        let blocks = Blocks::new(grid, all.collect(), true);
        let points = blocks.map(|b| {
            let (part, patch) = (&parts[blocks.local.start + b], &patches[blocks.local.start + b]);
            let [_, pitch, slice] = patch.strides().map(|stride| stride as u32);
            Points {
                origin: patch.index_of(part.offset.as_ivec3().into()) as u32,
                width: part.layout.extent.x as u32,
                height: part.layout.extent.y as u32,
                pitch,
                slice,
                count: blocks.own(b).count,
                plane: patch.len() as u32,
                first: blocks.own(b).first,
            }
        });
        let scales = blocks.copies(&finest.structured.scales);
        let storage = Storage::Structured { finest: finest.clone(), scales };
        Self::new(blocks, points, storage, 2.0 * finest.structured.axes() as f64)
    }

    pub fn sparse(blocks: Blocks, matrix: Matrix, halo: Halo, vectors: Vectors) -> Result<Self> {
        let points = blocks.map(|b| Points {
            origin: 0,
            width: u32::MAX,
            height: 1,
            pitch: 0,
            slice: 0,
            count: blocks.own(b).count,
            plane: (vectors.rhs[b].bytes() / 4) as u32,
            first: blocks.own(b).first,
        });
        let entries =
            blocks.gpus().all_gather_concat(blocks.map(|b| matrix.entries[b].len() as f64))?;
        let rows: f64 = blocks.all.iter().map(|block| f64::from(block.count)).sum();
        let entries_a_row = entries.iter().sum::<f64>() / rows.max(1.0);
        Self::new(
            blocks,
            points,
            Storage::Sparse { matrix, halo: halo.into(), vectors: vectors.into() },
            entries_a_row,
        )
    }

    fn new(
        blocks: Blocks,
        points: Vec<Points>,
        storage: Storage,
        entries_a_row: f64,
    ) -> Result<Self> {
        Ok(Self {
            uniforms: blocks.uniforms(|b| points[b])?,
            blocks,
            points,
            storage,
            entries_a_row,
        })
    }

    /// `shader`, with the finest level's matrix or else with a sparse one.
    pub fn with_matrix_of(finest: Option<&Finest>, shader: Shader) -> Shader {
        match finest {
            Some(finest) => finest.structured.specialised(shader.import(STRUCTURED)),
            None => shader.import(SPARSE),
        }
    }

    pub fn is_finest(&self) -> bool {
        matches!(self.storage, Storage::Structured { .. })
    }

    /// A coarse level's vectors. The finest level's are in [`Finest`].
    pub fn vectors(&self) -> &Vectors {
        match &self.storage {
            Storage::Sparse { vectors, .. } => vectors,
            Storage::Structured { .. } => unreachable!("only coarse levels are asked"),
        }
    }

    pub fn with_matrix(&self, shader: Shader) -> Shader {
        match &self.storage {
            Storage::Structured { finest, .. } => Self::with_matrix_of(Some(finest), shader),
            Storage::Sparse { .. } => Self::with_matrix_of(None, shader),
        }
    }

    /// `more`, followed by the points and the matrix.
    pub fn bindings<'a>(&'a self, more: &[(&'static str, &'a [Buffer])]) -> Bindings<'a> {
        let matrix = match &self.storage {
            Storage::Structured { finest, scales } => [
                ("finest", &finest.records),
                ("scales", scales),
                ("weights", &finest.buffers.weights),
            ],
            Storage::Sparse { matrix: Matrix { rows, columns, weights, .. }, .. } => {
                [("matrix_rows", rows), ("matrix_columns", columns), ("matrix_weights", weights)]
            }
        };
        let own = matrix.into_iter().chain([("points", &self.uniforms)]);
        more.iter().copied().chain(own.map(|(name, buffers)| (name, &buffers[..]))).collect()
    }

    /// Whether less smoothing and faster coarsening here save more than the iterations that they cost. The answer
    /// does not depend on the split.
    pub fn is_costly(&self) -> bool {
        self.entries_a_row > LONG_ROW
            && f64::from(self.blocks.points()) * self.entries_a_row > MANY_ENTRIES
    }

    /// Roughly what a pass over the matrix costs the busiest device.
    pub fn cost(&self) -> u64 {
        (self.blocks.most_points_per_site() as f64 * (0.25 + self.entries_a_row / 8.0)) as u64
    }

    /// Runs a thread for each own point.
    pub fn command(&self, shader: &Shader, more: &[(&'static str, &[Buffer])]) -> Result<Command> {
        let threads = |b: usize| self.points[b].count.into();
        self.blocks.command(shader, self.cost(), threads, &self.bindings(more))
    }

    /// The words of an array with this `layout`.
    pub fn words(&self, layout: PointLayout) -> impl Fn(usize) -> u64 {
        move |b| u64::from(self.points[b].plane) * u64::from(layout.width * layout.planes)
    }

    /// Fills the ghosts of an array with this `layout`.
    pub fn exchange(&self, buffers: &[Buffer], layout: PointLayout) -> Result<Program> {
        match &self.storage {
            Storage::Structured { finest, .. } => {
                let (bytes, planes) = (4 * layout.width as usize, layout.planes as usize);
                Ok(finest.structured.exchange(&finest.buffers, buffers, bytes, planes)?.whole())
            }
            Storage::Sparse { halo, .. } => halo.fill(buffers, layout),
        }
    }
}
