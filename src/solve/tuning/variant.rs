//! The shapes that a solver's main kernel can take, and those worth timing.

use crate::gpu::{Adapter, AdapterKind};
use crate::grid::{Grid, TileGrid, Tiling};
use crate::solve::Preconditioner;
use crate::solve::method::jacobi::Jacobi;
use crate::solve::multigrid::Marching;
use crate::solve::system::System;
use crate::solve::tuning::Family;
use crate::tune::{Workgroup, distance, fitting};

/// The shape of the kernel that is blocked in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) struct Blocking {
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
        let groups = self.groups / partition.most_parts_a_site() as u32;
        let down = (groups / (nx as u32).div_ceil(columns)).max(1);
        let rows = (ny as u32).div_ceil(down).clamp(2, Self::MOST_ROWS);
        TileGrid { columns, rows, walk: rows, work: self.depth }
    }
}

/// The shape of a solver's main kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum Variant {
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

    fn needs(self, system: &System) -> Workgroup {
        let value_bytes = system.precision().bytes() as u32;
        match self {
            Self::Tiled(t) => Workgroup::new(t.threads(), t.threads() * Jacobi::SUMS * value_bytes),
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

/// The variants within the devices' limits, the default first.
pub(in crate::solve) fn usable(system: &System, family: Family) -> Vec<Variant> {
    fitting(system.gpus(), candidates(system, family, system.gpus().lead()))
}

pub(in crate::solve) fn candidates(
    system: &System,
    family: Family,
    adapter: &Adapter,
) -> Vec<(Variant, Workgroup)> {
    ranked(system, family, adapter)
        .into_iter()
        .map(|variant| (variant, variant.needs(system)))
        .collect()
}

/// The likeliest for this kind of adapter and this size is first, and the rest follow by how far they are
/// from it.
fn ranked(system: &System, family: Family, adapter: &Adapter) -> Vec<Variant> {
    if family == Family::Multigrid {
        return marchings(system, adapter).into_iter().map(Variant::Marching).collect();
    }
    let (grid, tiled) = (system.grid(), tilings(system).into_iter().map(Variant::Tiled));
    let can_block = system.operator.has_deep_halo()
        && grid.axes() < 3
        && !grid.is_emulated()
        && system.preconditioner != Preconditioner::Block;
    if family != Family::Chebyshev || !can_block {
        return tiled.collect();
    }
    let blocked = blockings(system, adapter).into_iter().map(Variant::Blocked);
    // A CPU gains less from blocking than its barriers cost, and a line needs a grid to lie across.
    if adapter.is_software() || grid.partition().largest()[0] < 16 {
        tiled.take(6).chain(blocked).collect()
    } else {
        blocked.chain(tiled.take(1)).collect()
    }
}

fn tilings(system: &System) -> Vec<Tiling> {
    let default = system.default_tiling();
    let run = system.preconditioner.run();
    let widest = system.grid().partition().largest()[0].next_power_of_two();
    let mut tilings = Vec::new();
    for threads in [32, 64, 128, 256, 512] {
        let widths = [default.width, 32, 64, 128, 256].into_iter();
        for width in widths.filter(|&width| width <= threads && width as usize <= widest) {
            for rows in [1, 2, 4, 8, 16, 32, 64].into_iter().filter(|rows| rows % run == 0) {
                let tiling = Tiling { width, height: threads / width, rows };
                if !tilings.contains(&tiling) {
                    tilings.push(tiling);
                }
            }
        }
    }
    // A change of rows needs no compiling, so it counts half.
    tilings.sort_by_key(|tiling| {
        2 * distance([tiling.width, tiling.threads()], [default.width, default.threads()])
            + distance([tiling.rows], [default.rows])
    });
    tilings
}

fn blockings(system: &System, adapter: &Adapter) -> Vec<Blocking> {
    let partition = system.grid().partition();
    let (width, depth, groups) = match (adapter.kind, partition.most_cells_a_site()) {
        (AdapterKind::Software, _) => (64, 4, 32),
        (_, ..250_000) => (64, 8, 256),
        // Depth 12 takes over 200 registers a thread in f64. f32 leaves room for more steps.
        (AdapterKind::Discrete, ..4_000_000) => (128, 12, 256),
        (AdapterKind::Discrete, _) if system.precision().bytes() == 4 => (128, 16, 384),
        (AdapterKind::Discrete, _) => (128, 12, 512),
        _ => (128, 6, 256),
    };
    let default = Blocking { width, depth, groups };
    let groups: &[u32] =
        if adapter.is_software() { &[32] } else { &[64, 128, 256, 384, 512, 768, 1024, 2048] };
    let mut blockings = Vec::new();
    for width in [64, 128, 192, 256] {
        for depth in [2, 4, 6, 8, 12, 16] {
            blockings.extend(groups.iter().map(|&groups| Blocking { width, depth, groups }));
        }
    }
    blockings.retain(|b| partition.cut_halo().is_none_or(|halo| b.depth as usize <= halo));
    // It is the threads of all workgroups together that must fill the device.
    let sizes = |b: &Blocking| [b.width, b.width * b.groups];
    blockings.sort_by_key(|b| {
        3 * distance([b.depth], [default.depth]) + distance(sizes(b), sizes(&default))
    });
    blockings
}

fn marchings(system: &System, adapter: &Adapter) -> Vec<Marching> {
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
    // It takes minutes to compile four stages.
    let has_swiftshader =
        gpus.adapters().iter().any(|adapter| adapter.name.contains("SwiftShader"));
    marchings.retain(|m| m.stages == 2 || !has_swiftshader);
    let sizes = |m: &Marching| [m.width, m.height, m.stages];
    marchings.sort_by_key(|m| {
        2 * distance(sizes(m), sizes(&default)) + distance([m.groups], [default.groups])
    });
    marchings
}
