//! The passes over the levels that are too large for one workgroup.

use bytemuck::{Pod, Zeroable};
use glam::{BVec3, IVec3};

use super::patches::{PatchRecord, corners};
use super::structured::{LevelBuffers, LocalPatch, Structured};
use crate::Result;
use crate::exchange::Exchange;
use crate::gpu::{
    Buffer, Command, Gpu, Kernel, PerKind, Pipeline, Program, Shader, Shared, mirrors,
};
use crate::grid::{Corners, Part, Window};

pub(in crate::solve) const SMOOTH: Kernel = Kernel("solve/multigrid/smooth");
const SMOOTH_TILE: Kernel = Kernel("solve/multigrid/smooth_tile");

/// The threads of [`SMOOTH_TILE`] along x and y, and the rows that each has. They fit WebGPU's default limits.
const TILE: [u32; 3] = [32, 8, 4];

/// Bounds on the layers that a workgroup marches through. Old Mesa silently ends long loops.
const LEAST_LAYERS: u32 = 2;
const MOST_LAYERS: u32 = 8192;

/// The shape of the smoothing kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) struct Marching {
    /// The workgroup's threads, which in two dimensions are one line.
    pub width: u32,
    pub height: u32,
    /// The Jacobi steps in one pass: 2 or 4.
    pub stages: u32,
    /// The workgroups to aim for, which sets the length of their march.
    pub groups: u32,
}

impl Marching {
    pub fn workgroup_bytes(self) -> u32 {
        2 * (self.stages + 1) * self.width * self.height * 4
    }

    /// The cells of a layer that a workgroup stores.
    pub fn kept(self) -> [u32; 2] {
        [self.width, self.height].map(|threads| threads.saturating_sub(2 * self.stages).max(1))
    }
}

/// Mirrors `Pass` in shaders/solve/multigrid/pass.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PassRecord {
    level: PatchRecord,
    coarse: PatchRecord,
    first: [i32; 3],
    across: u32,
    end: [i32; 3],
    down: u32,
    children_first: [i32; 3],
    count: u32,
    children_end: [i32; 3],
    layers: u32,
    strides: [u32; 3],
    origin: u32,
    omegas: [f32; 4],
    first_omega: f32,
    fold: u32,
    unused: [u32; 2],
}
mirrors!(PassRecord, "Pass" in "solve/multigrid/pass": level, coarse, first,
    across, end, down, children_first, count, children_end, layers, strides, origin, omegas, first_omega, fold);

/// How the cycle's last pass writes to a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    InPrecision,
    /// If the pass fills a layer of the halo too, the patches must be a layer deeper.
    InF32 {
        fills_halo: bool,
    },
}

/// One pass over one level, with everything but the buffers that it stores x in.
#[derive(Debug)]
pub(super) struct Pass {
    launches: Vec<Launch>,
    cost: u64,
}

#[derive(Debug)]
struct Launch {
    /// The index among this process's patches.
    patch: usize,
    gpu: std::sync::Arc<Gpu>,
    pipeline: std::sync::Arc<Pipeline>,
    buffers: Vec<(&'static str, Buffer)>,
    groups: [u32; 2],
}

impl Pass {
    pub fn storing_in(&self, outputs: &[Buffer]) -> Result<Command> {
        let dispatches = self.launches.iter().map(|launch| {
            let buffers = launch.buffers.iter().map(|(name, buffer)| (*name, buffer));
            let buffers: Vec<_> = buffers.chain([("x_out", &outputs[launch.patch])]).collect();
            launch.gpu.dispatch(&launch.pipeline, &buffers, launch.groups)
        });
        Ok(Command::new(dispatches.collect::<Result<_>>()?, self.cost))
    }
}

pub(super) fn with_grading(shader: Shader, grading: Option<&Shared>) -> Shader {
    shader.import(if grading.is_some() {
        "solve/multigrid/graded"
    } else {
        "solve/multigrid/pairs"
    })
}

/// The passes over one level: the first half on the way down, and the rest on the way up.
#[derive(Clone, Copy)]
pub(super) struct Passes<'a> {
    pub structured: &'a Structured,
    pub shape: PerKind<Marching>,
    /// `None` on all levels but the finest.
    pub output: Option<Output>,
    /// Whether the way up starts by adding the correction of `coarse`.
    pub prolongs: bool,
    pub fine: &'a LevelBuffers,
    pub coarse: &'a LevelBuffers,
    /// The table that joins `fine` to `coarse`, for uneven cells.
    pub grading: Option<&'a Shared>,
}

impl Passes<'_> {
    pub fn each_way(self) -> usize {
        self.fine.distribution.level.steps / self.shape.stages as usize
    }

    /// The pass of this index, storing x on its level.
    pub fn command(self, index: usize) -> Result<Command> {
        self.pass(index)?.storing_in(&self.fine.x[index % 2])
    }

    /// Whether the pass of this index is the last of the whole cycle.
    fn is_last(self, index: usize) -> bool {
        self.output.is_some() && index + 1 == 2 * self.each_way()
    }

    fn restricts(self, index: usize) -> bool {
        index + 1 == self.each_way()
    }

    fn is_tiled(self) -> bool {
        self.structured.axes() == 2 && self.fine.cost() <= self.structured.most_tiled
    }

    pub fn shader(self, index: usize, gpu: &Gpu) -> Shader {
        let (structured, shape) = (self.structured, self.shape.on(gpu));
        let ([width, height, rows], kernel) = match self.is_tiled() {
            true => (TILE, SMOOTH_TILE),
            false => ([shape.width, shape.height, 1], SMOOTH),
        };
        with_grading(structured.shader(kernel), self.grading)
            .constant("ROWS", rows)
            .import(match self.is_last(index) && self.output == Some(Output::InPrecision) {
                true => "solve/multigrid/store_field",
                false => "solve/multigrid/store_level",
            })
            .constant("WIDTH", width)
            .constant("HEIGHT", height)
            .constant("STAGES", shape.stages)
            .constant("FROM_ZERO", index == 0)
            .constant("RESTRICTS", self.restricts(index))
            .constant("PROLONGS", self.prolongs && index == self.each_way())
    }

    /// The first pass, after the `exchange` of its right-hand side. A large level's interior goes while the messages travel.
    pub fn first_after(self, exchange: Exchange) -> Result<Program> {
        if exchange.finish.is_empty()
            || self.fine.distribution.is_gathered
            || self.fine.cost() < self.structured.least_overlapped
        {
            return Ok([exchange.whole(), vec![self.command(0)?]].concat());
        }
        let interior = self.pass_over(0, |own, whole| vec![self.interior(own, whole)])?;
        let rim = self.pass_over(0, |own, whole| Window::rim(whole, self.interior(own, whole)))?;
        let [interior, rim] =
            [interior, Pass { cost: 0, ..rim }].map(|pass| pass.storing_in(&self.fine.x[0]));
        Ok([exchange.around(vec![interior?]), vec![rim?]].concat())
    }

    /// The cells of `whole` for which a pass needs no neighbour's. Pairs are not parted.
    fn interior(self, own: LocalPatch<'_>, [first, end]: Corners) -> Corners {
        let Structured { grid, .. } = self.structured;
        let [from, to] =
            corners(&self.fine.distribution.share_of(&grid.partition().parts[own.index]));
        let (reach, is_cut) =
            (self.shape.stages as i32, BVec3::from(grid.split().map(|parts| parts > 1)));
        let wraps = BVec3::from(self.structured.periodic());
        let low =
            IVec3::select(is_cut & (wraps | from.cmpgt(first)), (from + reach + 1) & !1, first)
                .min(end);
        [
            low,
            IVec3::select(is_cut & (wraps | to.cmplt(end)), (to - reach) & !1, end).clamp(low, end),
        ]
    }

    pub fn pass(self, index: usize) -> Result<Pass> {
        self.pass_over(index, |_, whole| vec![whole])
    }

    /// A pass that stores only the `boxes` that are picked out of each patch's cells.
    fn pass_over(
        self,
        index: usize,
        boxes: impl Fn(LocalPatch<'_>, Corners) -> Vec<Corners>,
    ) -> Result<Pass> {
        let Self { structured, fine, coarse, .. } = self;
        let (is_last, restricts) = (self.is_last(index), self.restricts(index));
        let boxes = fine.own(&structured.grid).flat_map(|own| {
            boxes(own, self.stored(own, is_last)).into_iter().map(move |corners| (own, corners))
        });
        let launches =
            boxes.filter(|(_, [first, end])| first.cmplt(*end).all()).map(|(own, corners)| {
                let under = coarse.under(&structured.grid, own);
                let (record, groups) = self.record(own, under, index, corners);
                let rhs = &fine.rhs[own.local];
                let unwritten = structured.unwritten.on(own.device);
                let buffers = [
                    ("job", &own.gpu.buffer_of(&record)?),
                    ("scales", structured.scales.on(own.device)),
                    ("control", structured.control.on(own.device)),
                    ("grading", self.grading.map_or(rhs, |table| table.on(own.device))),
                    ("weights", &fine.weights[own.local]),
                    ("rhs", rhs),
                    ("x_in", index.checked_sub(1).map_or(rhs, |last| &fine.x[last % 2][own.local])),
                    ("coarse_x", &coarse.correction()[under.local]),
                    ("coarse_rhs", if restricts { &coarse.rhs[under.local] } else { unwritten }),
                ];
                let buffers = buffers.map(|(name, buffer)| (name, buffer.clone())).into();
                Ok(Launch {
                    patch: own.local,
                    gpu: own.gpu.clone(),
                    pipeline: own.gpu.pipeline(&self.shader(index, own.gpu))?,
                    buffers,
                    groups,
                })
            });
        Ok(Pass { launches: launches.collect::<Result<_>>()?, cost: fine.cost() })
    }

    /// The finest level's last pass stores a subdomain's own cells, and the others all of a patch.
    fn stored(self, own: LocalPatch<'_>, is_last: bool) -> Corners {
        let (grid, cells) = (&self.structured.grid, self.fine.distribution.level.cells);
        let wraps = BVec3::from(self.structured.periodic());
        let [first, end] = if is_last {
            let (part, ghosts) = (
                &grid.partition().parts[own.index],
                self.output == Some(Output::InF32 { fills_halo: true }),
            );
            let ghosts = IVec3::from([0, 1, 2].map(|axis| i32::from(ghosts && axis < grid.axes())));
            [
                part.offset.as_ivec3() - ghosts,
                (part.offset + part.layout.extent).as_ivec3() + ghosts,
            ]
        } else {
            corners(&own.patch.held)
        };
        [
            IVec3::select(wraps, first, first.max(IVec3::ZERO)),
            IVec3::select(wraps, end, end.min(cells)),
        ]
    }

    fn record(
        self,
        own: LocalPatch<'_>,
        under: LocalPatch<'_>,
        index: usize,
        [first, end]: Corners,
    ) -> (PassRecord, [u32; 2]) {
        let (grid, level) = (&self.structured.grid, &self.fine.distribution.level);
        let (origin, strides) = if self.is_last(index) {
            // The last pass writes to a field.
            let Part { offset, layout, .. } = &grid.partition().parts[own.index];
            let origin = layout.index((first - offset.as_ivec3()).to_array().map(|at| at as isize));
            (origin, [1, layout.pitch as usize, layout.slice as usize])
        } else {
            (own.patch.index_of(first.into()), own.patch.strides())
        };

        let shape = self.shape.on(own.gpu);
        let ([columns, rows], extent) = (shape.kept(), (end - first).as_uvec3());
        let (down, length) = match self.structured.axes() {
            3 => (extent.y.div_ceil(rows), extent.z),
            _ => (1, extent.y),
        };
        let (across, layers) = if self.is_tiled() {
            let ([width, height, rows], margins) = (TILE, 2 * self.shape.stages);
            (extent.x.div_ceil(width - margins), height * rows - margins)
        } else {
            let across = extent.x.div_ceil(columns);
            let marches = (shape.groups / (across * down)).max(1);
            let layers = length.div_ceil(marches).clamp(LEAST_LAYERS, MOST_LAYERS);
            (across, layers.next_multiple_of(self.shape.stages))
        };
        let count = across * down * length.div_ceil(layers);
        let groups = own.gpu.folded(count);

        // On the way down, the first step needs no stage and the residual takes the last.
        let all = level.omegas();
        let taken = index % self.each_way() * self.shape.stages as usize
            + usize::from(index < self.each_way());
        let [children_first, children_end] = corners(&own.patch.forms)
            .map(|corner| [0, 1, 2].map(|axis| level.first_child(axis, corner[axis])));
        let record = PassRecord {
            level: own.record(),
            coarse: under.record(),
            first: first.into(),
            across,
            end: end.into(),
            down,
            children_first,
            count,
            children_end,
            layers,
            strides: strides.map(|stride| stride as u32),
            origin: origin as u32,
            omegas: std::array::from_fn(|stage| {
                all.get(taken + stage).map_or(0.0, |&omega| omega as f32)
            }),
            first_omega: all[0] as f32,
            fold: groups[0],
            unused: [0; 2],
        };
        (record, groups)
    }
}
