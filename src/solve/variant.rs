//! The shapes that a solver's main kernel can take, and those worth timing.

use serde::{Deserialize, Serialize};

use super::Preconditioner;
use super::jacobi::Jacobi;
use super::system::System;
use super::tuning::Family;
use crate::gpu::AdapterKind;
use crate::grid::{Grid, TileGrid, Tiling};
use crate::tune::distance;

/// The shape of the kernel that is blocked in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
        let groups = self.groups / partition.most_parts_a_site() as u32;
        let down = (groups / (nx as u32).div_ceil(columns)).max(1);
        let rows = (ny as u32).div_ceil(down).clamp(2, Self::MOST_ROWS);
        TileGrid { columns, rows, walk: rows, work: self.depth }
    }
}

/// The shape of a solver's main kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Variant {
    Tiled(Tiling),
    Blocked(Blocking),
}

impl Variant {
    pub fn tiling(self) -> Option<Tiling> {
        match self {
            Self::Tiled(tiling) => Some(tiling),
            Self::Blocked(_) => None,
        }
    }

    pub fn depth(self) -> u32 {
        match self {
            Self::Tiled(_) => 1,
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
        }
    }
}

/// The variants within the device's limits. The default is first, and the rest follow by how far they
/// are from it, so that a search that is cut short has seen the likeliest.
pub(super) fn candidates(system: &System, family: Family) -> Vec<Variant> {
    let tiled = tilings(system).into_iter().map(Variant::Tiled);
    if family != Family::Chebyshev || system.preconditioner == Preconditioner::Block {
        return tiled.collect();
    }
    let blocked = blockings(system).into_iter().map(Variant::Blocked);
    let grid = system.grid();
    // A CPU gains less from blocking than its barriers cost, and a line needs a grid to lie across.
    if grid.gpus().lead().is_software() || grid.partition().largest()[0] < 16 {
        tiled.take(6).chain(blocked).collect()
    } else {
        blocked.chain(tiled.take(1)).collect()
    }
}

fn tilings(system: &System) -> Vec<Tiling> {
    let default = system.default_tiling();
    let (gpus, run) = (system.gpus(), system.preconditioner.run());
    let widest = system.grid().partition().largest()[0].next_power_of_two();
    let mut tilings = Vec::new();
    for threads in [32, 64, 128, 256, 512] {
        let bytes = threads * Jacobi::SUMS * system.precision().bytes() as u32;
        let widths = [default.width, 32, 64, 128, 256].into_iter();
        for width in widths.filter(|&width| width <= threads && width as usize <= widest) {
            for rows in [1, 2, 4, 8, 16, 32, 64].into_iter().filter(|rows| rows % run == 0) {
                let tiling = Tiling { width, height: threads / width, rows };
                if gpus.fits_workgroup(threads, bytes) && !tilings.contains(&tiling) {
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

fn blockings(system: &System) -> Vec<Blocking> {
    let (gpus, partition) = (system.gpus(), system.grid().partition());
    let (width, depth, groups) = match (gpus.lead().kind, partition.most_cells_a_site()) {
        (AdapterKind::Software, _) => (64, 4, 32),
        (_, ..250_000) => (64, 8, 256),
        // Depth 12 takes over 200 registers a thread in f64.
        (AdapterKind::Discrete, ..4_000_000) => (128, 12, 256),
        (AdapterKind::Discrete, _) => (128, 12, 512),
        _ => (128, 6, 256),
    };
    let default = Blocking { width, depth, groups };
    let groups: &[u32] =
        if gpus.lead().is_software() { &[32] } else { &[64, 128, 256, 384, 512, 768, 1024, 2048] };
    let mut blockings = Vec::new();
    for width in [64, 128, 192, 256] {
        for depth in [2, 4, 6, 8, 12, 16] {
            blockings.extend(groups.iter().map(|&groups| Blocking { width, depth, groups }));
        }
    }
    let value_bytes = system.precision().bytes() as u32;
    blockings.retain(|b| gpus.fits_workgroup(b.width, b.workgroup_values() * value_bytes));
    blockings.retain(|b| partition.cut_halo().is_none_or(|halo| b.depth as usize <= halo));
    blockings.sort_by_key(|b| {
        2 * distance([b.width, b.depth], [default.width, default.depth])
            + distance([b.groups], [default.groups])
    });
    blockings
}
