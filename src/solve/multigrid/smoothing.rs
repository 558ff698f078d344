//! The passes over the levels that are too large for one workgroup.

use bytemuck::{Pod, Zeroable};
use glam::IVec3;

use super::patches::{PatchRecord, corners};
use super::structured::{LevelBuffers, LocalPatch, Structured};
use crate::Result;
use crate::gpu::Kernel;
use crate::gpu::{Buffer, Command, Gpu, Pipeline, Shader, Shared, mirrors};

pub(in crate::solve) const SMOOTH: Kernel = Kernel("solve/multigrid/smooth");

/// A tile has this many layers, at least and at most. Old Mesa silently ends long loops.
const LAYERS: (u32, u32) = (2, 8192);

/// The shape of the smoothing kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) struct Marching {
    /// The workgroup's threads. In two dimensions it is one line.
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

/// Mirrors `Pass` in shaders/solve/multigrid/smooth.wgsl, which explains the fields.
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
    gains: [f32; 4],
    opening_gain: f32,
    fold: u32,
    unused: [u32; 2],
}
mirrors!(PassRecord, "Pass" in "solve/multigrid/smooth": level, coarse, first,
    across, end, down, children_first, count, children_end, layers, strides, origin, gains, opening_gain, fold);

/// One pass over one level, with everything but the buffers that it stores x in.
#[derive(Debug)]
pub(super) struct Pass {
    launches: Vec<Launch>,
    cost: u64,
}

#[derive(Debug)]
struct Launch {
    gpu: std::sync::Arc<Gpu>,
    pipeline: std::sync::Arc<Pipeline>,
    buffers: Vec<(&'static str, Buffer)>,
    groups: [u32; 2],
}

impl Pass {
    pub fn storing_in(&self, outputs: &[Buffer]) -> Result<Command> {
        let dispatches = self.launches.iter().zip(outputs).map(|(launch, output)| {
            let buffers = launch.buffers.iter().map(|(name, buffer)| (*name, buffer));
            let buffers: Vec<_> = buffers.chain([("x_out", output)]).collect();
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
    pub shape: Marching,
    pub is_finest: bool,
    /// Whether the way up starts by adding the correction of `coarse`.
    pub prolongs: bool,
    pub fine: &'a LevelBuffers,
    pub coarse: &'a LevelBuffers,
    /// The table that joins the two, for uneven cells.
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

    /// Whether the pass of this index is the cycle's last, and whether it restricts.
    fn role(self, index: usize) -> (bool, bool) {
        (self.is_finest && index + 1 == 2 * self.each_way(), index + 1 == self.each_way())
    }

    pub fn shader(self, index: usize) -> Shader {
        let (Self { structured, shape, .. }, (is_exit, restricts)) = (self, self.role(index));
        with_grading(structured.shader(SMOOTH), self.grading)
            .import(match is_exit {
                true => "solve/multigrid/store_field",
                false => "solve/multigrid/store_level",
            })
            .constant("WIDTH", shape.width)
            .constant("HEIGHT", shape.height)
            .constant("STAGES", shape.stages)
            .constant("FROM_ZERO", index == 0)
            .constant("RESTRICTS", restricts)
            .constant("PROLONGS", self.prolongs && index == self.each_way())
    }

    /// The finest level's last pass stores the subdomains' own cells, in the layout of their fields.
    pub fn pass(self, index: usize) -> Result<Pass> {
        let Self { structured, fine, coarse, .. } = self;
        let (is_exit, restricts) = self.role(index);
        let shader = self.shader(index);
        let launches = fine.own(&structured.grid).map(|own| {
            let under = coarse.under(&structured.grid, own);
            let (record, groups) = self.record([own, under], index, is_exit);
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
                gpu: own.gpu.clone(),
                pipeline: own.gpu.pipeline(&shader)?,
                buffers,
                groups,
            })
        });
        Ok(Pass { launches: launches.collect::<Result<_>>()?, cost: fine.cost() })
    }

    fn record(
        self,
        [own, under]: [LocalPatch<'_>; 2],
        index: usize,
        is_exit: bool,
    ) -> (PassRecord, [u32; 2]) {
        let (grid, level) = (&self.structured.grid, &self.fine.distribution.level);
        let ([first, end], origin, strides) = if is_exit {
            let part = &grid.partition().parts[own.index];
            let (first, layout) = (part.offset.as_ivec3(), part.layout);
            let strides = [1, layout.pitch as usize, layout.slice as usize];
            ([first, first + layout.extent.as_ivec3()], layout.origin as usize, strides)
        } else {
            let ([first, end], wraps) = (corners(&own.patch.held), self.structured.periodic());
            let end = IVec3::select(wraps.into(), end, end.min(level.cells));
            ([first, end], own.patch.index_of(first.into()), own.patch.strides())
        };

        let ([columns, rows], extent) = (self.shape.kept(), (end - first).as_uvec3());
        let (down, length) = match self.structured.axes() {
            3 => (extent.y.div_ceil(rows), extent.z),
            _ => (1, extent.y),
        };
        let across = extent.x.div_ceil(columns);
        let marches = (self.shape.groups / (across * down)).max(1);
        let layers =
            length.div_ceil(marches).clamp(LAYERS.0, LAYERS.1).next_multiple_of(self.shape.stages);
        let count = across * down * length.div_ceil(layers);
        let groups = own.gpu.folded(count);

        // On the way down, the first step needs no stage and the residual takes the last.
        let all = level.gains();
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
            gains: std::array::from_fn(|stage| {
                all.get(taken + stage).map_or(0.0, |&gain| gain as f32)
            }),
            opening_gain: all[0] as f32,
            fold: groups[0],
            unused: [0; 2],
        };
        (record, groups)
    }
}
