//! The kernels that move boxes.

use std::fmt;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::boxes::BoxMove;
use crate::Result;
use crate::gpu::{Buffer, Dispatch, Gpu, Kernel, PerKind, Pipeline, Precision, Shader, mirrors};

pub(super) const TILED: Kernel = Kernel("exchange/box_tiled");
const STRAIGHT: Kernel = Kernel("exchange/box_straight");

const STRAIGHT_THREADS: usize = 256;
/// With less than this in flight for each thread, a copy falls short of the memory's speed.
const STRAIGHT_THREAD_BYTES: usize = 16;

/// Mirrors `Box` in shaders/exchange/box.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BoxUniforms {
    extent: [u32; 3],
    fold: u32,
    source_strides: [u32; 3],
    source_start: u32,
    destination_strides: [u32; 3],
    destination_start: u32,
}

mirrors!(BoxUniforms, "Box" in "exchange/box":
    extent, fold, source_strides, source_start, destination_strides, destination_start);

/// The elements that a workgroup transposes. Its sides and threads are powers of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Tile {
    /// The elements along the axis that is read, and along the one that is written.
    pub sides: [usize; 2],
    pub threads: usize,
}

impl Tile {
    pub fn len(self) -> usize {
        self.sides[0] * self.sides[1]
    }

    /// How many tiles cover a simplified move.
    pub fn count(self, [read, written, layers]: [usize; 3]) -> usize {
        read.div_ceil(self.sides[0]) * written.div_ceil(self.sides[1]) * layers
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}, {} threads", self.sides[0], self.sides[1], self.threads)
    }
}

/// One box's kernel, ready to be bound to any two buffers.
#[derive(Debug)]
pub(super) struct BoxKernel {
    pipeline: Arc<Pipeline>,
    uniforms: Buffer,
    groups: [u32; 2],
}

impl BoxKernel {
    /// The box lies within both buffers: the kernels do not check.
    pub fn bind(&self, gpu: &Gpu, [source, destination]: [&Buffer; 2]) -> Result<Dispatch> {
        let buffers = [("moved", &self.uniforms), ("source", source), ("destination", destination)];
        gpu.dispatch(&self.pipeline, &buffers, self.groups)
    }
}

/// Moves boxes of one size of element.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mover {
    /// The size of the destination's elements.
    pub element_bytes: usize,
    /// Whether the source has f32 where the destination has f64, or the reverse.
    pub converts: bool,
    /// The tile of the moves that transpose.
    pub tile: PerKind<Tile>,
}

impl Mover {
    pub fn dispatch(self, gpu: &Gpu, moved: &BoxMove, buffers: [&Buffer; 2]) -> Result<Dispatch> {
        self.kernel(gpu, moved)?.bind(gpu, buffers)
    }

    /// The kernel for `moved`, which must not be empty.
    pub fn kernel(self, gpu: &Gpu, moved: &BoxMove) -> Result<BoxKernel> {
        let moved = moved.simplified();
        let lanes = if self.converts { [1; 2] } else { moved.lanes(self.element_bytes) };
        let (shader, count) = if moved.transposes() {
            (self.tiled(self.tile.on(gpu), lanes), self.tile.on(gpu).count(moved.extent))
        } else {
            let group_bytes = STRAIGHT_THREADS * STRAIGHT_THREAD_BYTES;
            (self.straight(lanes), moved.len().div_ceil(group_bytes / self.element_bytes))
        };
        let (groups, narrow) = (gpu.folded(count as u32), |elements: usize| elements as u32);
        let uniforms = gpu.buffer_of(&BoxUniforms {
            extent: moved.extent.map(narrow),
            fold: groups[0],
            source_strides: moved.source.strides.map(narrow),
            source_start: narrow(moved.source.start),
            destination_strides: moved.destination.strides.map(narrow),
            destination_start: narrow(moved.destination.start),
        })?;
        Ok(BoxKernel { pipeline: gpu.pipeline(&shader)?, uniforms, groups })
    }

    /// The cost of a move in a command's units. The heaviest update of a cell reads and writes 200 bytes.
    pub fn cost(self, elements: usize) -> u64 {
        elements as u64 * self.element_bytes as u64 / 100
    }

    fn straight(self, lanes: [usize; 2]) -> Shader {
        self.shader(STRAIGHT, lanes)
            .constant("THREADS", STRAIGHT_THREADS)
            .constant("ITEMS", STRAIGHT_THREAD_BYTES / self.element_bytes / lanes[0])
    }

    fn tiled(self, tile: Tile, lanes: [usize; 2]) -> Shader {
        let Tile { sides, threads } = tile;
        self.shader(TILED, lanes)
            .include(&self.lane_functions(lanes))
            .constant("THREADS", threads)
            .constant("TILE_READ", sides[0])
            .constant("TILE_WRITTEN", sides[1])
            .constant("READS", tile.len() / threads / lanes[0])
            .constant("WRITES", tile.len() / threads / lanes[1])
    }

    fn shader(self, kernel: Kernel, [read, written]: [usize; 2]) -> Shader {
        let alias = |(name, lanes): (&str, usize)| match lanes * self.element_bytes / 4 {
            1 => format!("alias {name} = u32;\n"),
            words => format!("alias {name} = vec{words}<u32>;\n"),
        };
        let fetching = match (self.converts, self.element_bytes) {
            (false, _) => "exchange/as_stored",
            (true, 4) => "exchange/to_single",
            (true, _) => "exchange/to_double",
        };
        kernel
            .shader(Precision::Single)
            .import(fetching)
            .include(&[("Element", 1), ("Read", read), ("Written", written)].map(alias).concat())
            .constant("READ_LANES", read)
            .constant("WRITE_LANES", written)
    }

    /// `keep` puts a vector's elements in the tile, and `gathered` takes another's out. WGSL has no
    /// generics to write them with.
    fn lane_functions(self, [read, written]: [usize; 2]) -> String {
        let words = self.element_bytes / 4;
        let keep = |lane: usize| {
            let swizzle = &"xyzw"[lane * words..][..words];
            let element = if read == 1 { "value".to_owned() } else { format!("value.{swizzle}") };
            format!("tile[slot(place + vec2({lane}u, 0u))] = {element}; ")
        };
        let take = |lane: usize| format!("tile[slot(place + vec2(0u, {lane}u))], ");
        let (kept, taken): (String, String) =
            ((0..read).map(keep).collect(), (0..written).map(take).collect());
        format!(
            "fn keep(place: vec2<u32>, value: Read) {{ {kept}}}\n\
             fn gathered(place: vec2<u32>) -> Written {{ return Written({taken}); }}\n"
        )
    }
}
