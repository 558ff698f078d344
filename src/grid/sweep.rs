//! Kernels that pass once over a grid, in tiles, and the reductions that they start.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Field, Grid, Part};
use crate::Result;
use crate::gpu::{Buffer, Command, Pipeline, Program, Shader, wgsl};

/// A workgroup of `width` x `height` threads, each of which walks up `rows` cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tiling {
    pub width: u32,
    pub height: u32,
    pub rows: u32,
}

impl Tiling {
    /// The untimed choice. It fits WebGPU's default limits, whatever is reduced.
    pub fn default_for(grid: &Grid) -> Self {
        let software = grid.gpu().adapter.is_software();
        // A CPU pays for every barrier of every thread; a GPU needs many threads to hide its memory.
        let (threads, busy_threads, most_rows) =
            if software { (32, 1 << 9, 64) } else { (256, 1 << 18, 2) };
        let [nx, ny, _] = grid.extent();
        let width = nx.min(threads).min(128).next_power_of_two();
        let rows = (grid.cells() / busy_threads).clamp(1, most_rows).min(ny).next_power_of_two();
        Self { width: width as u32, height: (threads / width) as u32, rows: rows as u32 }
    }

    /// Makes every walk a whole number of runs.
    pub fn in_runs_of(self, run: u32) -> Self {
        Self { rows: self.rows.next_multiple_of(run), ..self }
    }

    pub fn threads(self) -> u32 {
        self.width * self.height
    }

    fn tile_grid(self) -> TileGrid {
        TileGrid { columns: self.width, rows: self.height * self.rows, walk: self.rows, work: 1 }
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

/// Mirrors `Tiles` in shaders/common/sweep.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    extent: [u32; 2],
    origin: u32,
    pitch: u32,
    slice: u32,
    plane: u32,
    rows: u32,
    across: u32,
    down: u32,
    count: u32,
    fold: u32,
    first_partial: u32,
}

impl Tiles {
    fn of(part: &Part, tile: TileGrid, first_partial: u32) -> Self {
        let layout = &part.layout;
        let [nx, ny, nz] = layout.extent.to_array().map(|cells| cells as u32);
        let (across, down) = (nx.div_ceil(tile.columns), ny.div_ceil(tile.rows));
        let count = across * down * nz;
        Self {
            extent: [nx, ny],
            origin: layout.origin as u32,
            pitch: layout.pitch as u32,
            slice: layout.slice as u32,
            plane: layout.len as u32,
            rows: tile.walk,
            across,
            down,
            count,
            fold: part.gpu.folded(count)[0],
            first_partial,
        }
    }
}

/// What a kernel reduces over the grid, and how many of them.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Reduction {
    Sums(u32),
    /// Of numbers that are not negative.
    Maxima(u32),
}

impl Reduction {
    pub fn count(self) -> u32 {
        let (Self::Sums(count) | Self::Maxima(count)) = self;
        count
    }

    fn added_to(self, shader: Shader) -> Shader {
        shader
            .include(wgsl!("common/reduce"))
            .constant("SUMS", self.count())
            .constant("MAXIMA", matches!(self, Self::Maxima(_)))
    }
}

/// What a kernel's name for a buffer stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Bind<'a> {
    /// Each subdomain sees its own part.
    Field(&'a Field),
    Shared(&'a Buffer),
}

impl<'a> From<&'a Field> for Bind<'a> {
    fn from(field: &'a Field) -> Self {
        Self::Field(field)
    }
}

impl<'a> From<&'a Buffer> for Bind<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Shared(buffer)
    }
}

/// A compiled kernel with its tiling. Binding it to fields allocates no device memory.
#[derive(Debug)]
pub(crate) struct Sweep {
    grid: Grid,
    pipeline: Arc<Pipeline>,
    launches: Vec<Launch>,
    partials: Option<(Buffer, Reduction)>,
}

/// One subdomain's dispatch.
#[derive(Debug)]
struct Launch {
    tiles: Buffer,
    groups: [u32; 2],
    cost: u64,
}

impl Sweep {
    pub fn new(grid: &Grid, shader: Shader, tiling: Tiling) -> Result<Self> {
        Self::build(grid, shader, [tiling.width, tiling.threads()], tiling.tile_grid(), None)
    }

    /// A sweep whose kernel calls `publish`.
    pub fn reducing(grid: &Grid, shader: Shader, tiling: Tiling, what: Reduction) -> Result<Self> {
        let shader = what.added_to(shader).include(wgsl!("common/publish"));
        Self::build(grid, shader, [tiling.width, tiling.threads()], tiling.tile_grid(), Some(what))
    }

    /// A sweep whose kernel lays a line of `threads` over its tile in a way of its own.
    pub fn in_lines(grid: &Grid, shader: Shader, threads: u32, tile: TileGrid) -> Result<Self> {
        Self::build(grid, shader, [threads; 2], tile, None)
    }

    fn build(
        grid: &Grid,
        shader: Shader,
        [width, threads]: [u32; 2],
        tile: TileGrid,
        reduction: Option<Reduction>,
    ) -> Result<Self> {
        let gpu = grid.gpu();
        let shader = shader
            .include(wgsl!("common/sweep"))
            .constant("WIDTH", width)
            .constant("THREADS", threads);
        let mut tile_count = 0;
        let launch = |part: &Part| {
            let tiles = Tiles::of(part, tile, tile_count);
            tile_count += tiles.count;
            Ok(Launch {
                tiles: part.gpu.buffer_of(&tiles)?,
                groups: part.gpu.folded(tiles.count),
                cost: part.layout.extent.element_product() * u64::from(tile.work),
            })
        };
        let launches = grid.parts.iter().map(launch).collect::<Result<_>>()?;
        let partials = reduction.map(|what| {
            let values = u64::from(tile_count) * u64::from(what.count());
            Ok((gpu.buffer(values * grid.precision.bytes() as u64)?, what))
        });
        let partials = partials.transpose()?;
        Ok(Self { grid: grid.clone(), pipeline: gpu.pipeline(&shader)?, launches, partials })
    }

    /// The commands that run the kernel on these buffers, named as in its WGSL.
    pub fn bind(&self, bindings: &[(&str, Bind<'_>)]) -> Result<Program> {
        let dispatch = |(index, (part, launch)): (usize, (&Part, &Launch))| {
            let mut buffers = vec![("tiles", &launch.tiles)];
            buffers.extend(self.partials.iter().map(|(partials, _)| ("partials", partials)));
            buffers.extend(bindings.iter().map(|&(name, bind)| match bind {
                Bind::Field(field) => (name, &field.buffers[index]),
                Bind::Shared(buffer) => (name, buffer),
            }));
            part.gpu.dispatch(&self.pipeline, &buffers, launch.groups, launch.cost)
        };
        self.grid.parts.iter().zip(&self.launches).enumerate().map(dispatch).collect()
    }

    /// The one-workgroup dispatch that finishes this sweep's reduction. Its kernel calls `gather`.
    pub fn finish(&self, shader: Shader, buffers: &[(&str, &Buffer)]) -> Result<Command> {
        let (partials, what) = self.partials.as_ref().expect("only reducing sweeps are finished");
        let gpu = self.grid.gpu();
        let bytes_a_thread = what.count() * self.grid.precision.bytes() as u32;
        let tiles = partials.bytes() / u64::from(bytes_a_thread);
        let threads = match tiles {
            _ if gpu.adapter.is_software() => 32,
            2048.. if gpu.fits_workgroup(1024, 1024 * bytes_a_thread) => 1024,
            _ => 256,
        };
        let shader =
            what.added_to(shader).include(wgsl!("common/gather")).constant("THREADS", threads);
        let buffers = [buffers, &[("partials", partials)]].concat();
        gpu.dispatch(&*gpu.pipeline(&shader)?, &buffers, [1, 1], tiles)
    }
}
