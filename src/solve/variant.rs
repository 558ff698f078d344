//! The shapes that a solver's main kernel can take.

use super::multigrid::Marching;
use super::system::System;
use crate::gpu::{Adapter, AdapterKind};
use crate::grid::{Grid, TileGrid, Tiling};
use crate::tune::{Workgroup, distance};

/// The sums that a tuned tiling has workgroup memory for. A sweep with more must check that it fits.
pub(super) const MOST_SUMS: u32 = 3;

/// The shape of the kernel that is blocked in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Blocking {
    /// The threads in a workgroup's line.
    pub width: u32,
    /// The steps in one pass.
    pub depth: u32,
    /// The workgroups to aim for, which sets the height of their tiles.
    pub groups: u32,
}

impl Blocking {
    /// Old Mesa silently ends a thread's loops after 65,535 trips in all.
    const MOST_ROWS: u32 = 16_384;

    pub fn workgroup_values(self) -> u32 {
        2 * self.depth * self.width
    }

    /// For subdomains that have grown by `reach`. Those of one device share its workgroups.
    pub fn tile_grid(self, grid: &Grid, reach: usize) -> TileGrid {
        let (partition, columns) = (grid.partition(), self.width - 2 * self.depth);
        let [nx, ny] =
            [0, 1].map(|axis| partition.largest()[axis] + reach * (grid.split()[axis] - 1).min(2));
        let groups = self.groups / partition.most_parts_per_site() as u32;
        let down = (groups / (nx as u32).div_ceil(columns)).max(1);
        let rows = (ny as u32).div_ceil(down).clamp(2, Self::MOST_ROWS);
        TileGrid { columns, rows, walk: rows, work: self.depth }
    }
}

/// The shape of a solver's main kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    Tiled(Tiling),
    Blocked(Blocking),
    Marching(Marching),
}

impl Variant {
    pub fn tiling(self, system: &System) -> Tiling {
        if let Self::Tiled(tiling) = self { tiling } else { system.default_tiling() }
    }

    pub fn marching(self, system: &System) -> Marching {
        let fits = |&shape: &Marching| Self::Marching(shape).needs(system).fits(system.gpus());
        let default = || {
            let all = marchings(system, system.gpus().lead());
            all.iter().copied().find(fits).unwrap_or(all[0])
        };
        if let Self::Marching(shape) = self { shape } else { default() }
    }

    pub fn needs(self, system: &System) -> Workgroup {
        let value_bytes = system.precision().bytes() as u32;
        match self {
            Self::Tiled(t) => Workgroup::new(t.threads(), t.threads() * MOST_SUMS * value_bytes),
            Self::Blocked(b) => Workgroup::new(b.width, b.workgroup_values() * value_bytes),
            Self::Marching(m) => Workgroup::new(m.width * m.height, m.workgroup_bytes()),
        }
    }

    /// The steps in one pass. All devices must agree on them, since they decide what is exchanged and when.
    pub fn steps(self) -> u32 {
        if let Self::Marching(marching) = self { marching.stages } else { self.depth() }
    }

    pub fn depth(self) -> u32 {
        match self {
            Self::Tiled(_) | Self::Marching(_) => 1,
            Self::Blocked(blocking) => blocking.depth,
        }
    }
}

// `halocline bench` reads `depth N` from this text.
impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tiled(tiling) => tiling.fmt(f),
            Self::Blocked(Blocking { width, depth, groups }) => {
                write!(f, "{width} threads, depth {depth}, {groups} groups")
            }
            Self::Marching(Marching { width, height, stages, groups }) => {
                write!(f, "{width}x{height} threads, {stages} stages, {groups} groups")
            }
        }
    }
}

/// The shapes of multigrid's smoother, the likeliest first.
pub(super) fn marchings(system: &System, adapter: &Adapter) -> Vec<Marching> {
    let (gpus, is_flat) = (system.gpus(), system.grid().axes() < 3);
    let (width, height, stages, groups) = match (adapter.kind, is_flat) {
        (AdapterKind::Software, true) => (64, 1, 4, 16),
        (AdapterKind::Software, false) => (16, 16, 2, 16),
        (AdapterKind::Discrete, true) => (64, 1, 4, 4096),
        (AdapterKind::Discrete, false) => (16, 16, 2, 1024),
        (_, true) => (128, 1, 4, 512),
        (_, false) => (16, 16, 2, 256),
    };
    let default = Marching { width, height, stages, groups };
    let shapes: &[_] = match is_flat {
        true => &[[64, 1, 4], [128, 1, 4], [256, 1, 4], [64, 1, 2], [128, 1, 2]],
        false => &[[16, 16, 2], [32, 8, 2], [32, 16, 2], [32, 32, 2], [32, 32, 4]],
    };
    let groups: &[u32] =
        if adapter.is_software() { &[16] } else { &[256, 512, 1024, 2048, 4096, 8192] };
    let mut marchings = Vec::new();
    for &[width, height, stages] in shapes {
        marchings.extend(groups.iter().map(|&groups| Marching { width, height, stages, groups }));
    }
    // SwiftShader takes minutes to compile four stages.
    let has_swiftshader =
        gpus.adapters().iter().any(|adapter| adapter.name.contains("SwiftShader"));
    marchings.retain(|m| m.stages == 2 || !has_swiftshader);
    let sizes = |m: &Marching| [m.width, m.height, m.stages];
    marchings.sort_by_key(|m| {
        2 * distance(sizes(m), sizes(&default)) + distance([m.groups], [default.groups])
    });
    marchings
}
