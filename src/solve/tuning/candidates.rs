//! The variants that are worth timing, the likeliest first.

use super::Family;
use crate::gpu::{Adapter, AdapterKind};
use crate::grid::Tiling;
use crate::solve::Preconditioner;
use crate::solve::system::System;
use crate::solve::variant::{Blocking, Variant, marchings};
use crate::tune::{Workgroup, distance, fitting};

/// The variants within the devices' limits, the default first.
pub(in crate::solve) fn usable(system: &System, family: Family) -> Vec<Variant> {
    fitting(system.gpus(), candidates(system, family, system.gpus().lead()))
}

pub(super) fn candidates(
    system: &System,
    family: Family,
    adapter: &Adapter,
) -> Vec<(Variant, Workgroup)> {
    ranked(system, family, adapter)
        .into_iter()
        .map(|variant| (variant, variant.needs(system)))
        .collect()
}

/// The likeliest variant for this kind of adapter and this size is first. The rest follow by their distance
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
    let (width, depth, groups) = match (adapter.kind, partition.most_cells_per_site()) {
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
