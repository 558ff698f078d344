//! The cells that a sweep covers, and how they are cut into workgroups' tiles.

use bytemuck::{Pod, Zeroable};
use glam::IVec3;

use super::{Grid, Part, Partition};
use crate::gpu::{Gpu, mirrors};

/// A workgroup of `width` x `height` threads, each of which walks up `rows` cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tiling {
    pub width: u32,
    pub height: u32,
    pub rows: u32,
}

impl Tiling {
    /// The untimed choice. It fits WebGPU's default limits, whatever is reduced.
    pub fn default_for(grid: &Grid) -> Self {
        Self::default_over(grid, grid.partition().largest())
    }

    /// The default with longer walks, as far as there are threads enough.
    pub fn for_many_sums(grid: &Grid) -> Self {
        let (usual, [nx, ny, nz]) = (Self::default_for(grid), grid.partition().largest());
        let rows = (nx.saturating_mul(ny).saturating_mul(nz) >> 17).clamp(1, 16).min(ny);
        Self { rows: usual.rows.max(rows.next_power_of_two() as u32), ..usual }
    }

    /// The untimed choice for a box of this extent.
    pub fn default_over(grid: &Grid, [nx, ny, nz]: [usize; 3]) -> Self {
        let software = grid.gpus().lead().is_software();
        // A CPU pays for every barrier of every thread; a GPU needs many threads to hide its memory.
        let (threads, busy_threads, most_rows) = match (software, grid.is_emulated()) {
            (true, _) => (32, 1 << 9, 64),
            (false, false) => (256, 1 << 18, 2),
            // Arithmetic is the bound, and a long walk shares out that of its start and its sums.
            (false, true) => (256, 1 << 18, 16),
        };
        let cells = nx.saturating_mul(ny).saturating_mul(nz);
        let width = nx.min(threads).min(128).next_power_of_two();
        let rows = (cells / busy_threads).clamp(1, most_rows).min(ny).next_power_of_two();
        Self { width: width as u32, height: (threads / width) as u32, rows: rows as u32 }
    }

    /// Makes every walk a whole number of runs.
    pub fn in_runs_of(self, run: u32) -> Self {
        Self { rows: self.rows.next_multiple_of(run), ..self }
    }

    pub fn threads(self) -> u32 {
        self.width * self.height
    }

    /// The workgroup's width and threads, and its tiles.
    pub fn shape(self) -> ([u32; 2], TileGrid) {
        let tiles = TileGrid {
            columns: self.width,
            rows: self.height * self.rows,
            walk: self.rows,
            work: 1,
        };
        ([self.width, self.threads()], tiles)
    }
}

impl std::fmt::Display for Tiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{} threads, {} rows", self.width, self.height, self.rows)
    }
}

/// How a grid is cut into workgroups' tiles.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TileGrid {
    pub columns: u32,
    pub rows: u32,
    /// The rows that one thread walks.
    pub walk: u32,
    /// The cost of a cell, against an ordinary sweep's.
    pub work: u32,
}

/// The cells of each subdomain that a sweep covers.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Window {
    /// The subdomain's own cells, and this many layers of its neighbours'.
    Grown(usize),
    /// The subdomain's own cells in two stages: first those that are this far from every side, and then the rest.
    InteriorThenRim([usize; 3]),
    /// The first layer along this axis. From each of its cells a thread follows a column.
    FirstLayer(usize),
}

/// A box's first cell and the one past its last, counted from a subdomain's first.
pub(crate) type Corners = [IVec3; 2];

impl Window {
    pub const WHOLE: Self = Self::Grown(0);

    pub(super) fn stages(self) -> usize {
        if matches!(self, Self::InteriorThenRim(_)) { 2 } else { 1 }
    }

    pub(super) fn boxes(self, partition: &Partition, part: &Part, stage: usize) -> Vec<Corners> {
        let extent = part.layout.extent.as_ivec3();
        let depth = match self {
            Self::Grown(reach) => return vec![grown(partition, part, IVec3::splat(reach as i32))],
            Self::FirstLayer(axis) => {
                let mut layer = extent;
                layer[axis] = 1;
                return vec![[IVec3::ZERO, layer]];
            }
            Self::InteriorThenRim(depth) => IVec3::from(depth.map(|depth| depth as i32)),
        };
        let low = depth.min(extent);
        let high = (extent - depth).max(low);
        let mut boxes = if stage == 0 {
            vec![[low, high]]
        } else {
            Self::rim([IVec3::ZERO, extent], [low, high])
        };
        boxes.retain(|[low, high]| low.cmplt(*high).all());
        boxes
    }

    /// Six boxes, some of which may be empty, that make up `whole` with its `interior`.
    pub fn rim(whole: Corners, [low, high]: Corners) -> Vec<Corners> {
        let (mut rim, mut rest) = (Vec::new(), whole);
        // The slowest axis first, so that most of the rim is whole rows.
        for axis in [2, 1, 0] {
            let (mut below, mut above) = (rest, rest);
            (below[1][axis], above[0][axis]) = (low[axis], high[axis]);
            (rest[0][axis], rest[1][axis]) = (low[axis], high[axis]);
            rim.extend([below, above]);
        }
        rim
    }
}

/// A subdomain with `reach` layers more on each side where it has a neighbour.
fn grown(partition: &Partition, part: &Part, reach: IVec3) -> Corners {
    let [below, above] = [0, 1].map(|side| {
        IVec3::from([0, 1, 2].map(|axis| i32::from(partition.has_neighbours(part, axis)[side])))
    });
    [-reach * below, part.layout.extent.as_ivec3() + reach * above]
}

/// Mirrors `Tiles` in shaders/common/sweep.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tiles {
    extent: [u32; 2],
    origin: u32,
    pitch: u32,
    slice: u32,
    plane: u32,
    rows: u32,
    across: u32,
    down: u32,
    pub count: u32,
    fold: u32,
    first_partial: u32,
    offset: [i32; 3],
    slices: u32,
    live: [i32; 4],
    readable: [i32; 4],
}
mirrors!(Tiles, "Tiles" in "common/sweep": extent, origin, pitch, slice, plane, rows, across, down, count,
    fold, first_partial, offset, slices, live, readable);

impl Tiles {
    pub fn of(
        partition: &Partition,
        part: &Part,
        gpu: &Gpu,
        [low, high]: Corners,
        tile: TileGrid,
        first_partial: u32,
    ) -> Self {
        let layout = &part.layout;
        let [nx, ny, nz] = (high - low).as_uvec3().to_array();
        let (across, down) = (nx.div_ceil(tile.columns), ny.div_ceil(tile.rows));
        let count = across * down * nz;
        let halo = partition.halo.as_ivec3();
        let [first, end] = grown(partition, part, halo);
        let readable = [(first - 1).max(-halo), end.min(layout.extent.as_ivec3() + halo - 1)];
        let flat = |[first, end]: Corners| {
            let (first, end) = (first - low, end - low);
            [first.x, first.y, end.x, end.y]
        };
        let offset = part.offset.as_ivec3().wrapping_add(low);
        Self {
            extent: [nx, ny],
            origin: layout.index(low.to_array().map(|at| at as isize)) as u32,
            pitch: layout.pitch as u32,
            slice: layout.slice as u32,
            plane: layout.len as u32,
            rows: tile.walk,
            across,
            down,
            count,
            fold: gpu.folded(count)[0],
            first_partial,
            offset: offset.into(),
            slices: nz,
            live: flat([first, end]),
            readable: flat(readable),
        }
    }
}
