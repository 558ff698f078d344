//! The levels' buffers, and the commands that form their weights.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::patches::{Distribution, Geometry, Patch, PatchRecord, corners};
use crate::Result;
use crate::exchange::Plan;
use crate::gpu::{Buffer, Command, Gpu, Kernel, Program, Shader, Shared, mirrors};
use crate::grid::Grid;
use crate::solve::Diffusion;
use crate::solve::system::System;

const COARSEN: Kernel = Kernel("solve/multigrid/geometric/coarsen");
const COARSENING_THREADS: u32 = 128;

/// Mirrors `Coarsening` in shaders/solve/multigrid/geometric/coarsen.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Coarsening {
    fine: PatchRecord,
    coarse: PatchRecord,
    first: [i32; 4],
    extent: [i32; 4],
}
mirrors!(Coarsening, "Coarsening" in "solve/multigrid/geometric/coarsen": fine, coarse, first,
    extent);

/// One level's buffers: in each list, one for each of this process's patches.
#[derive(Debug)]
pub(super) struct LevelBuffers {
    pub distribution: Distribution,
    first_local: usize,
    pub weights: Vec<Buffer>,
    pub rhs: Vec<Buffer>,
    /// Passes write these in turn, so the correction ends in the last.
    pub x: Vec<Vec<Buffer>>,
}

/// One of this process's patches.
#[derive(Clone, Copy)]
pub(super) struct LocalPatch<'a> {
    pub level: &'a LevelBuffers,
    pub patch: &'a Patch,
    /// Among all of the level's patches, and among this process's.
    pub index: usize,
    pub local: usize,
    pub device: usize,
    pub gpu: &'a Arc<Gpu>,
}

impl LocalPatch<'_> {
    pub fn record(self) -> PatchRecord {
        self.patch.record(&self.level.distribution.level)
    }
}

impl LevelBuffers {
    pub fn own<'a>(&'a self, grid: &'a Grid) -> impl Iterator<Item = LocalPatch<'a>> {
        self.distribution.local(grid).map(|index| self.at(grid, index))
    }

    /// This level's patch under one of the level above.
    pub fn under<'a>(&'a self, grid: &'a Grid, finer: LocalPatch<'_>) -> LocalPatch<'a> {
        self.at(grid, self.distribution.patch_for(finer.index, finer.patch.site))
    }

    fn at<'a>(&'a self, grid: &'a Grid, index: usize) -> LocalPatch<'a> {
        let (patch, local) = (&self.distribution.patches[index], index - self.first_local);
        let device = patch.site - grid.gpus().local_sites().start;
        LocalPatch { level: self, patch, index, local, device, gpu: &grid.gpus().local()[device] }
    }

    pub fn correction(&self) -> &[Buffer] {
        &self.x[self.x.len() - 1]
    }

    /// Roughly what a pass over it costs the busiest device. It is the same on every rank.
    pub fn cost(&self) -> u64 {
        let sites = self.distribution.patches.chunk_by(|a, b| a.site == b.site);
        sites.map(|own| own.iter().map(Patch::len).sum::<usize>()).max().unwrap_or_default() as u64
    }
}

/// What all of a cycle's kernels share.
#[derive(Debug)]
pub(super) struct Hierarchy {
    pub grid: Grid,
    periodic: [bool; 3],
    has_shift_field: bool,
    pub control: Shared,
    pub scales: Shared,
    /// Bound to outputs that a variant declares and never writes.
    pub unwritten: Shared,
    pub levels: Vec<LevelBuffers>,
}

impl Hierarchy {
    /// A pass has this many `stages`.
    pub fn new(system: &System, distributions: Vec<Distribution>, stages: usize) -> Result<Self> {
        let grid = system.grid();
        let mut hierarchy = Self {
            grid: grid.clone(),
            periodic: system.operator.periodic,
            has_shift_field: system.operator.uniform_shift().is_none(),
            control: system.control.clone(),
            scales: grid.gpus().shared(size_of::<super::Scales>() as u64)?,
            unwritten: system.unwritten.clone(),
            levels: Vec::new(),
        };
        let bottom = distributions.len() - 1;
        for (index, distribution) in distributions.into_iter().enumerate() {
            // The finest level's last pass writes to a field.
            let has_one_x = index == bottom || index == 0 && distribution.level.steps == stages;
            hierarchy.levels.push(hierarchy.allocate(distribution, 2 - usize::from(has_one_x))?);
        }
        Ok(hierarchy)
    }

    fn allocate(&self, distribution: Distribution, x_buffers: usize) -> Result<LevelBuffers> {
        let (gpus, local) = (self.grid.gpus(), distribution.local(&self.grid));
        let bytes = |patch: &Patch, planes: usize| patch.len() as u128 * 4 * planes as u128;
        for patch in &distribution.patches {
            let adapter = &gpus.sites()[patch.site].adapter;
            let limit = (adapter.binding_bytes, "its largest buffer; use more subdomains");
            let what = || format!("a multigrid level on {}", self.grid);
            adapter.check_limit(bytes(patch, self.planes()), limit, what)?;
        }
        let buffers = |planes: usize| -> Result<Vec<_>> {
            let gpu = |patch: &Patch| &gpus.local()[patch.site - gpus.local_sites().start];
            let own = distribution.patches[local.clone()].iter();
            own.map(|patch| gpu(patch).buffer(bytes(patch, planes) as u64)).collect()
        };
        let (weights, rhs) = (buffers(self.planes())?, buffers(1)?);
        let x = (0..x_buffers).map(|_| buffers(1)).collect::<Result<_>>()?;
        Ok(LevelBuffers { distribution, first_local: local.start, weights, rhs, x })
    }

    /// One dimension is a single row of two.
    pub fn axes(&self) -> usize {
        Diffusion::planes_on(&self.grid)
    }

    fn planes(&self) -> usize {
        self.axes() + usize::from(self.has_shift_field)
    }

    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    pub fn shader(&self, kernel: Kernel) -> Shader {
        let [x, y, z] = self.periodic;
        kernel
            .shader(self.grid.number_type())
            .constant("AXES", self.axes())
            .constant("PERIODIC", format!("vec3({x}, {y}, {z})"))
            .constant("SHIFT_FIELD", self.has_shift_field)
    }

    /// Completes each patch of `level`'s right-hand side.
    pub fn rhs_exchange(&self, level: &LevelBuffers) -> Result<Program> {
        self.exchange(level, &level.rhs, 1)
    }

    fn exchange(&self, level: &LevelBuffers, buffers: &[Buffer], planes: usize) -> Result<Program> {
        let geometry = Geometry { grid: &self.grid, periodic: self.periodic };
        let plan = Plan::carrying(&self.grid, 4, level.distribution.carries(geometry, planes))?;
        Ok(plan.bind_buffers(&[buffers])?.whole())
    }

    /// Forms all the weights from the subdomains' own on the finest level.
    pub fn coarsening(&self) -> Result<Program> {
        let mut program = Program::new();
        for (index, level) in self.levels.iter().enumerate() {
            program.extend(self.exchange(level, &level.weights, self.planes())?);
            let coarser = self.levels.get(index + 1);
            program.extend(coarser.map(|coarse| self.coarsen(level, coarse)).transpose()?);
        }
        Ok(program)
    }

    fn coarsen(&self, fine: &LevelBuffers, coarse: &LevelBuffers) -> Result<Command> {
        let shader = self.shader(COARSEN).constant("THREADS", COARSENING_THREADS);
        let forms_any = |own: &LocalPatch<'_>| own.patch.forms.iter().all(|span| !span.is_empty());
        let dispatches = fine.own(&self.grid).filter(forms_any).map(|own| {
            let (under, [first, end]) = (coarse.under(&self.grid, own), corners(&own.patch.forms));
            let job = own.gpu.buffer_of(&Coarsening {
                fine: own.record(),
                coarse: under.record(),
                first: first.extend(0).into(),
                extent: (end - first).extend(0).into(),
            })?;
            let buffers = [
                ("job", &job),
                ("fine_weights", &fine.weights[own.local]),
                ("coarse_weights", &coarse.weights[under.local]),
            ];
            let groups = ((end - first).element_product() as u32).div_ceil(COARSENING_THREADS);
            own.gpu.dispatch(&*own.gpu.pipeline(&shader)?, &buffers, own.gpu.folded(groups))
        });
        Ok(Command::new(dispatches.collect::<Result<_>>()?, fine.cost()))
    }
}
