//! Which cells of each level each device holds, and where it gets those that it does not form itself.
//!
//! A patch holds so deep a halo that it needs its neighbours at most once on each level, for the residual on the way
//! down. Everything else it repeats. With a deeper one it forms the next level's halo too, and so spares that
//! exchange. Once a level is small, every device holds all of it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use glam::IVec3;

use super::levels::Level;
use crate::exchange::{BoxTransfer, BufferId, Place};
use crate::gpu::mirrors;
use crate::grid::{Grid, Part};

/// The zeros before a plane's first cell, as in shaders/solve/multigrid/patch.wgsl.
const LEAD: usize = 8;

/// A range of cells along one axis. On a periodic axis it may pass either end.
type Span = Range<i32>;
/// For each axis, a span for each place that a subdomain can have along it.
pub(super) type Spans = [Vec<Span>; 3];

/// The cells of one level that one buffer holds.
#[derive(Debug, Clone)]
pub(super) struct Patch {
    pub site: usize,
    pub held: [Span; 3],
    /// The next level's cells that the patch forms.
    pub forms: [Span; 3],
}

/// Mirrors `Patch` in shaders/solve/multigrid/patch.wgsl.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PatchRecord {
    first: [i32; 3],
    plane: i32,
    held: [i32; 4],
    strides: [i32; 4],
    cells: [i32; 4],
    merged: [i32; 4],
    width: [f32; 4],
    last_width: [f32; 4],
}
mirrors!(PatchRecord, "Patch" in "solve/multigrid/patch": first, plane, held, strides, cells, merged, width,
    last_width);

/// A box's first cell, and the one past its last.
pub(super) fn corners(spans: &[Span; 3]) -> [IVec3; 2] {
    [spans.clone().map(|span| span.start).into(), spans.clone().map(|span| span.end).into()]
}

impl Patch {
    pub fn strides(&self) -> [usize; 3] {
        let [nx, ny, _] = self.held.clone().map(|span| span.len());
        let pitch = if nx >= 128 { nx.next_multiple_of(LEAD) } else { nx };
        [1, pitch, pitch * ny]
    }

    /// The elements of one plane.
    pub fn len(&self) -> usize {
        (LEAD + self.strides()[2].saturating_mul(self.held[2].len())).next_multiple_of(LEAD)
    }

    pub fn index_of(&self, cell: [i32; 3]) -> usize {
        let offset = |a: usize| (cell[a] - self.held[a].start) as usize * self.strides()[a];
        LEAD + offset(0) + offset(1) + offset(2)
    }

    pub fn record(&self, level: &Level) -> PatchRecord {
        let ([first, end], [x, y, z]) = (corners(&self.held), self.strides().map(|n| n as i32));
        PatchRecord {
            first: first.into(),
            plane: self.len() as i32,
            held: (end - first).extend(0).into(),
            strides: [x, y, z, 0],
            cells: level.cells.extend(0).into(),
            merged: level.merged.extend(0).into(),
            width: level.width.as_vec3().extend(0.0).into(),
            last_width: level.last_width.as_vec3().extend(0.0).into(),
        }
    }
}

/// One level over all devices. Every rank knows all of it.
#[derive(Debug, Clone)]
pub(super) struct Distribution {
    pub level: Level,
    /// One for each subdomain or, once the level is gathered, for each device that has any.
    pub patches: Vec<Patch>,
    pub is_gathered: bool,
    /// The cells that each subdomain provides, unless each patch forms all of its own.
    provided: Option<Spans>,
}

/// Which levels are exchanged, and which are gathered.
#[derive(Debug, Clone)]
pub(super) struct Schedule {
    /// The first level that every device holds whole.
    pub gathered: usize,
    /// The levels before that one which are exchanged, besides the finest.
    pub between: Range<usize>,
    /// Whether the correction is also right in the first layer of ghosts.
    pub fills_halo: bool,
}

impl Schedule {
    pub fn exchanges(&self, level: usize) -> bool {
        level == 0 || level == self.gathered || self.between.contains(&level)
    }
}

/// What the levels of one grid share.
#[derive(Clone, Copy)]
pub(super) struct Geometry<'a> {
    pub grid: &'a Grid,
    pub periodic: [bool; 3],
}

impl Geometry<'_> {
    /// The layers along `axis`, with the one for the high side's faces.
    fn layers(self, level: &Level, axis: usize) -> i32 {
        level.cells[axis] + i32::from(!self.periodic[axis] && axis < self.grid.axes().max(2))
    }

    fn whole(self, level: &Level) -> [Span; 3] {
        [0, 1, 2].map(|axis| 0..self.layers(level, axis))
    }

    /// `span` with `depth` more on each side. It starts on an even index, as the pairs do.
    fn grown(self, level: &Level, axis: usize, span: &Span, depth: usize) -> Span {
        let (start, end) = ((span.start - depth as i32) & !1, span.end + depth as i32);
        match self.layers(level, axis) {
            layers if !self.periodic[axis] => start.max(0)..end.min(layers),
            layers if end - start >= layers => 0..layers,
            _ => start..end,
        }
    }

    /// The next level's cells over `span`.
    fn parents(self, fine: &Level, coarse: &Level, axis: usize, span: &Span) -> Span {
        let cells = fine.cells[axis];
        let parent = |cell: i32| {
            cell.div_euclid(cells) * coarse.cells[axis] + fine.parent(axis, cell.rem_euclid(cells))
        };
        parent(span.start)..parent(span.end - 1) + 1
    }

    /// Each subdomain's share of a level: the cells that begin in it.
    pub fn shares(self, level: &Level) -> Spans {
        [0, 1, 2].map(|axis| {
            let cuts = &self.grid.partition().cuts[axis];
            let cut = |place: usize| match place + 1 == cuts.len() {
                true => self.layers(level, axis),
                false => level.first_from(axis, cuts[place]),
            };
            (1..cuts.len()).map(|place| cut(place - 1)..cut(place)).collect()
        })
    }

    /// The cells of `fine` that the next level's `span` is formed from, with all that their residuals need.
    fn children(self, fine: &Level, axis: usize, span: &Span) -> Span {
        let children = fine.first_child(axis, span.start)..fine.first_child(axis, span.end);
        // One more, for the high face of the last.
        self.grown(fine, axis, &children, fine.steps + 1)
    }

    /// Whether a patch can form the next level's halo. Across a periodic side the pairs need not line up.
    pub fn can_deepen(self) -> bool {
        (0..3).all(|axis| !self.periodic[axis] || self.grid.split()[axis] == 1)
    }

    /// What the subdomains hold of each level that is not gathered.
    pub fn held(self, levels: &[Level], schedule: &Schedule) -> Vec<Spans> {
        // The cells whose correction will be read.
        let mut wanted = each(&self.shares(&levels[0]), |axis, span| match schedule.fills_halo {
            true => self.grown(&levels[0], axis, span, 1),
            false => span.clone(),
        });
        let mut held = Vec::new();
        for (level, coarse) in levels.iter().zip(&levels[1..=schedule.gathered]) {
            held.push(each(&wanted, |axis, span| self.grown(level, axis, span, 2 * level.steps)));
            wanted = each(&wanted, |axis, span| {
                self.parents(level, coarse, axis, &self.grown(level, axis, span, level.steps))
            });
        }
        for coarse in (1..held.len()).rev().filter(|&coarse| !schedule.exchanges(coarse)) {
            let needed =
                each(&held[coarse], |axis, span| self.children(&levels[coarse - 1], axis, span));
            for (own, needed) in
                held[coarse - 1].iter_mut().flatten().zip(needed.into_iter().flatten())
            {
                *own = own.start.min(needed.start)..own.end.max(needed.end);
            }
        }
        held
    }

    pub fn distribute(self, levels: &[Level], schedule: &Schedule) -> Vec<Distribution> {
        let (partition, held) = (self.grid.partition(), self.held(levels, schedule));
        let distribution = |(index, level): (usize, &Level)| {
            let (coarse, is_gathered) =
                (levels.get(index + 1).unwrap_or(level), index >= held.len());
            let patches = if is_gathered {
                let (held, forms) = (self.whole(level), self.whole(coarse));
                let whole = |site| Patch { site, held: held.clone(), forms: forms.clone() };
                partition.by_site().map(|parts| whole(parts[0].site)).collect()
            } else {
                let forms = if schedule.exchanges(index + 1) {
                    &self.shares(coarse)
                } else {
                    &held[index + 1]
                };
                let patch = |part: &Part| Patch {
                    site: part.site,
                    held: at(&held[index], part),
                    forms: at(forms, part),
                };
                partition.parts.iter().map(patch).collect()
            };
            let provided = schedule.exchanges(index).then(|| self.shares(level));
            Distribution { level: level.clone(), patches, is_gathered, provided }
        };
        levels.iter().enumerate().map(distribution).collect()
    }
}

fn each(spans: &Spans, change: impl Fn(usize, &Span) -> Span) -> Spans {
    [0, 1, 2].map(|axis| spans[axis].iter().map(|span| change(axis, span)).collect())
}

fn at(spans: &Spans, part: &Part) -> [Span; 3] {
    [0, 1, 2].map(|axis| spans[axis][part.place[axis]].clone())
}

/// Along one axis, cells that a subdomain provides and a patch holds.
struct Overlap {
    place: usize,
    /// The first cell's index in the provider, and in the patch.
    source: i32,
    destination: i32,
    cells: usize,
}

impl Distribution {
    /// The patches on this process's devices.
    pub fn local(&self, grid: &Grid) -> Range<usize> {
        let sites = grid.gpus().local_sites();
        let first_of = |site| self.patches.partition_point(|patch| patch.site < site);
        first_of(sites.start)..first_of(sites.end)
    }

    /// The cells that a subdomain provides, of a level that is exchanged.
    pub fn share_of(&self, part: &Part) -> [Span; 3] {
        at(self.provided.as_ref().expect("it is exchanged"), part)
    }

    /// The patch that serves the subdomain or finer patch of this index and site.
    pub fn patch_for(&self, index: usize, site: usize) -> usize {
        if self.is_gathered { site } else { index }
    }

    /// The copies that fill every patch's first `planes` planes, once each subdomain has provided its share.
    pub fn box_transfers(
        &self,
        Geometry { grid, periodic }: Geometry<'_>,
        planes: usize,
    ) -> Vec<BoxTransfer> {
        let Some(provided) = &self.provided else { return Vec::new() };
        let (partition, first_local) = (grid.partition(), self.local(grid).start);
        let place = |patch: usize, plane: usize, cell| {
            let (part, patch) = (patch.wrapping_sub(first_local), &self.patches[patch]);
            let [_, pitch, slice] = patch.strides();
            let origin = plane * patch.len() + patch.index_of(cell);
            Place::new(BufferId::Array { array: 0, part }, origin, [pitch, slice])
        };
        let mut box_transfers = Vec::new();
        for (to, patch) in self.patches.iter().enumerate() {
            let [xs, ys, zs] = [0, 1, 2].map(|axis| {
                let period = periodic[axis].then_some(self.level.cells[axis]);
                overlaps(&provided[axis], &patch.held[axis], period)
            });
            let rows = zs.iter().flat_map(|z| ys.iter().map(move |y| (y, z)));
            for along in rows.flat_map(|(y, z)| xs.iter().map(move |x| [x, y, z])) {
                let part = partition.index_of(along.map(|overlap| overlap.place));
                let from = self.patch_for(part, partition.parts[part].site);
                let extent = along.map(|overlap| overlap.cells);
                box_transfers.extend((0..planes).filter(|_| from != to).map(|plane| {
                    let source = place(from, plane, along.map(|overlap| overlap.source));
                    let destination = place(to, plane, along.map(|overlap| overlap.destination));
                    BoxTransfer::copy(
                        extent,
                        (self.patches[from].site, source),
                        (patch.site, destination),
                    )
                }));
            }
        }
        box_transfers
    }
}

fn overlaps(shares: &[Span], held: &Span, period: Option<i32>) -> Vec<Overlap> {
    let shifts = period.map_or(vec![0], |period| vec![-period, 0, period]);
    let mut overlaps = Vec::new();
    for shift in shifts {
        let (start, end) = (held.start - shift, held.end - shift);
        let first = shares.partition_point(|share| share.end <= start);
        for (place, share) in
            shares.iter().enumerate().skip(first).take_while(|(_, s)| s.start < end)
        {
            let common = share.start.max(start)..share.end.min(end);
            let (source, cells) = (common.start, common.len());
            overlaps.extend((cells > 0).then_some(Overlap {
                place,
                source,
                destination: source + shift,
                cells,
            }));
        }
    }
    overlaps
}
