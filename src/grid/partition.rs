//! A grid's subdomains, and the devices that hold them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use glam::USizeVec3;

use super::Layout;
use crate::gpu::Gpus;

/// How a grid is cut, and which device has each part. Every rank knows all of it.
#[derive(Debug)]
pub(crate) struct Partition {
    /// Where each part starts along each axis, and where the last one ends.
    pub cuts: [Vec<usize>; 3],
    pub halo: USizeVec3,
    /// How far a part's index is from its neighbours' along each axis. x is fastest, except in pencils.
    pub steps: [usize; 3],
    pub parts: Vec<Part>,
    /// The parts on this process's devices.
    pub local: Range<usize>,
    /// The partitions of the related grids. Fields belong to a partition, so each is made only once.
    pub(super) faces: [OnceLock<Arc<Partition>>; 3],
    pub(super) surface: OnceLock<Arc<Partition>>,
}

/// A subdomain: the cells that one buffer of a field holds.
#[derive(Debug)]
pub(crate) struct Part {
    pub site: usize,
    /// Its place among the parts.
    pub place: [usize; 3],
    /// The grid's index of its first cell.
    pub offset: USizeVec3,
    pub layout: Layout,
}

impl Partition {
    pub(super) fn with_halo(gpus: &Gpus, cuts: [Vec<usize>; 3], halo: USizeVec3) -> Self {
        let [p, q, _] = cuts.each_ref().map(|cuts| cuts.len() - 1);
        Self::numbered(gpus, cuts, [1, p, p * q], halo, |extent| Layout::new(extent, halo))
    }

    pub(super) fn numbered(
        gpus: &Gpus,
        cuts: [Vec<usize>; 3],
        steps: [usize; 3],
        halo: USizeVec3,
        layout: impl Fn(USizeVec3) -> Layout,
    ) -> Self {
        let counts @ [p, q, r] = cuts.each_ref().map(|cuts| cuts.len() - 1);
        let part = |index: usize| {
            let place = [0, 1, 2].map(|axis| index / steps[axis] % counts[axis]);
            let corner =
                |past| USizeVec3::from([0, 1, 2].map(|axis| cuts[axis][place[axis] + past]));
            Part {
                site: site_of(index, p * q * r, gpus.sites().len()),
                place,
                offset: corner(0),
                layout: layout(corner(1) - corner(0)),
            }
        };
        let parts: Vec<_> = (0..p * q * r).map(part).collect();
        let first_of = |site| parts.partition_point(|part| part.site < site);
        let local = first_of(gpus.local_sites().start)..first_of(gpus.local_sites().end);
        Self {
            cuts,
            halo,
            steps,
            parts,
            local,
            faces: Default::default(),
            surface: OnceLock::new(),
        }
    }

    pub fn counts(&self) -> [usize; 3] {
        self.cuts.each_ref().map(|cuts| cuts.len() - 1)
    }

    pub fn index_of(&self, place: [usize; 3]) -> usize {
        USizeVec3::from(place).dot(self.steps.into())
    }

    /// The index of the part that has `cell`.
    pub fn part_at(&self, cell: [usize; 3]) -> usize {
        let place = |axis: usize| self.cuts[axis].partition_point(|&cut| cut <= cell[axis]) - 1;
        self.index_of([0, 1, 2].map(place))
    }

    /// Whether `part` has a neighbour below it along `axis`, and above it.
    pub fn has_neighbours(&self, part: &Part, axis: usize) -> [bool; 2] {
        [part.place[axis] > 0, part.place[axis] + 1 < self.counts()[axis]]
    }

    /// The fewest cells that a part has along `axis`.
    pub fn thinnest(&self, axis: usize) -> usize {
        thinnest(&self.cuts[axis])
    }

    /// The most cells that a part has along each axis.
    pub fn largest(&self) -> [usize; 3] {
        self.parts.iter().fold(USizeVec3::ZERO, |most, part| most.max(part.layout.extent)).into()
    }

    /// The halo along the axes that are cut, if any is.
    pub fn cut_halo(&self) -> Option<usize> {
        (0..3).filter(|&axis| self.counts()[axis] > 1).map(|axis| self.halo[axis]).min()
    }

    /// The parts of each device that has any.
    pub fn by_site(&self) -> impl Iterator<Item = &[Part]> {
        self.parts.chunk_by(|a, b| a.site == b.site)
    }

    pub fn most_parts_per_site(&self) -> usize {
        self.by_site().map(<[Part]>::len).max().unwrap_or(1)
    }

    /// The cells of the busiest device.
    pub fn most_cells_per_site(&self) -> u64 {
        let cells = |part: &Part| part.layout.extent.as_dvec3().element_product();
        self.by_site().map(|parts| parts.iter().map(cells).sum::<f64>() as u64).max().unwrap_or(1)
    }

    /// The length in elements of the longest buffer.
    pub(super) fn longest_buffer(&self) -> u128 {
        self.parts.iter().map(|part| part.layout.len).max().unwrap_or_default()
    }
}

pub(super) fn thinnest(cuts: &[usize]) -> usize {
    cuts.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or_default()
}

/// Devices take the parts in runs, so that most neighbours share one.
pub(super) fn site_of(part: usize, parts: usize, sites: usize) -> usize {
    part * sites.min(parts) / parts
}
