//! The buffers of levels that are grids, and their exchanges.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::levels::Smoother;
use super::patches::{Distribution, Geometry, Patch, PatchRecord};
use crate::Result;
use crate::exchange::{Exchange, ExchangePlan};
use crate::gpu::{Buffer, Gpu, Kernel, Number, Program, Shader, Shared, mirrors};
use crate::grid::Grid;
use crate::solve::system::System;
use crate::solve::{Diffusion, Operator};

/// Mirrors `Scales` in shaders/solve/multigrid/patch.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Scales {
    pub weight: Number,
    pub output: Number,
    pub shift: f32,
    pub robin_sides: u32,
    pub unused: [u32; 2],
}
mirrors!(Scales, "Scales" in "solve/multigrid/patch": weight, output, shift, robin_sides);

/// One level's buffers: in each list, one for each of this process's patches.
#[derive(Debug, Clone)]
pub(super) struct LevelBuffers {
    pub distribution: Distribution,
    pub first_local: usize,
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
    /// The patch's index among all of the level's, and among this process's.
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

    /// Roughly what a pass over the level costs the busiest device. The figure is the same on every rank.
    pub fn cost(&self) -> u64 {
        let sites = self.distribution.patches.chunk_by(|a, b| a.site == b.site);
        sites.map(|own| own.iter().map(Patch::len).sum::<usize>()).max().unwrap_or_default() as u64
    }
}

/// What the kernels on structured levels share.
#[derive(Debug)]
pub(super) struct Structured {
    pub grid: Grid,
    periodic: [bool; 3],
    has_shift_field: bool,
    pub is_symmetric: bool,
    /// [`Settings`](super::Settings) explains these two.
    pub most_tiled: u64,
    pub least_overlapped: u64,
    pub control: Shared,
    pub scales: Shared,
    /// Bound to outputs that a variant declares and never writes.
    pub unwritten: Shared,
}

impl Structured {
    pub fn new(
        system: &System,
        operator: &Operator,
        most_tiled: u64,
        least_overlapped: u64,
    ) -> Result<Self> {
        let grid = system.grid();
        Ok(Self {
            grid: grid.clone(),
            periodic: operator.periodic,
            has_shift_field: operator.uniform_shift().is_none(),
            is_symmetric: operator.is_symmetric(),
            most_tiled,
            least_overlapped,
            control: system.control.clone(),
            scales: grid.gpus().shared(size_of::<Scales>() as u64)?,
            unwritten: system.unwritten.clone(),
        })
    }

    pub fn allocate(&self, distribution: Distribution, x_buffers: usize) -> Result<LevelBuffers> {
        let (gpus, local) = (self.grid.gpus(), distribution.local(&self.grid));
        let bytes = |patch: &Patch, planes: usize| patch.len() as u128 * 4 * planes as u128;
        for patch in &distribution.patches {
            let adapter = &gpus.sites()[patch.site].adapter;
            let name = "its largest buffer; use more subdomains";
            let what = || format!("a multigrid level on {}", self.grid);
            adapter.check_limit(bytes(patch, self.planes()), adapter.binding_bytes, name, what)?;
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

    /// The axes that the kernels see: a grid of one dimension is a single row of a grid of two.
    pub fn axes(&self) -> usize {
        Diffusion::planes_on(&self.grid)
    }

    fn planes(&self) -> usize {
        self.axes() * if self.is_symmetric { 1 } else { 2 } + usize::from(self.has_shift_field)
    }

    /// Chebyshev's smoother from `lower_bound` on, if that suits the matrix.
    pub fn smoother(&self, lower_bound: f64) -> Smoother {
        if self.is_symmetric { Smoother::Chebyshev(lower_bound) } else { Smoother::Damped }
    }

    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    pub fn shader(&self, kernel: Kernel) -> Shader {
        self.specialised(kernel.shader(self.grid.number_type()))
    }

    pub fn specialised(&self, shader: Shader) -> Shader {
        let [x, y, z] = self.periodic;
        shader
            .constant("AXES", self.axes())
            .constant("PERIODIC", format!("vec3({x}, {y}, {z})"))
            .constant("SHIFT_FIELD", self.has_shift_field)
            .constant("SYMMETRIC", self.is_symmetric)
    }

    pub fn weight_exchange(&self, level: &LevelBuffers) -> Result<Program> {
        Ok(self.exchange(level, &level.weights, 4, self.planes())?.whole())
    }

    /// Completes each patch of `buffers`, which hold planes of elements in the layout of `level`.
    pub fn exchange(
        &self,
        level: &LevelBuffers,
        buffers: &[Buffer],
        element_bytes: usize,
        planes: usize,
    ) -> Result<Exchange> {
        let geometry = Geometry { grid: &self.grid, periodic: self.periodic };
        let plan = ExchangePlan::of_box_transfers(
            &self.grid,
            element_bytes,
            level.distribution.box_transfers(geometry, planes),
        )?;
        plan.bind_buffers(&[buffers])
    }
}
