//! Chooses where a grid is cut, so that halos are small and each device gets its share.

use std::sync::Arc;

use glam::USizeVec3;

use super::partition::{site_of, thinnest};
use super::{Axis, Partition};
use crate::gpu::Gpus;
use crate::{Error, Result};

/// The most subdomains that a grid may have.
pub(super) const MOST_PARTS: usize = 4096;
/// The block preconditioner solves runs of this many cells along y.
pub(crate) const RUN: usize = 4;

/// Solvers' halos within one device, where an exchange costs a dispatch, and between devices, where it
/// costs a round trip to the host.
const HALO_DEPTHS: (usize, usize) = (16, 48);

/// Everything that decides a grid's split.
#[derive(Debug, Clone)]
pub(super) struct Constraints {
    pub extent: USizeVec3,
    pub axes: usize,
    /// The parts along each axis, or 0 where that is ours to choose.
    pub counts: [usize; 3],
    /// Where each part starts, along the axes for which the caller has said so.
    pub starts: [Option<Arc<[usize]>>; 3],
    pub cuts_on: [usize; 3],
    /// The halo of a stencil, which no part may be thinner than.
    pub exact_halo: Option<[usize; 3]>,
    /// The halo of solvers' fields, at most.
    pub halo_depth: Option<usize>,
    /// How far an operator reads, which is the least halo of solvers' fields.
    pub reach: usize,
    /// What one buffer must be able to hold for each cell.
    pub cell_bytes: usize,
}

impl Constraints {
    pub fn new(extent: USizeVec3, axes: usize) -> Self {
        Self {
            extent,
            axes,
            counts: std::array::from_fn(|axis| usize::from(axis >= axes)),
            starts: Default::default(),
            cuts_on: [1; 3],
            exact_halo: None,
            halo_depth: None,
            reach: 1,
            // An operator's planes in f64.
            cell_bytes: 8 * (axes.max(2) + 1),
        }
    }

    /// The split with the fewest parts that give every device work and each fit a buffer. If there is
    /// none, allocating on the one returned says why.
    pub fn partition(&self, gpus: &Gpus) -> Result<Partition> {
        let stated = self.stated_parts()?;
        let sites = gpus.sites().len();
        let step = (1..=sites).map(|n| n * stated).find(|n| n % sites == 0).unwrap_or(stated);
        let best_of = |parts| {
            let counts = self.best_counts(parts, is_weighted(gpus))?;
            Some(self.partition_at(gpus, self.cuts(gpus, counts)))
        };
        // A small grid may have too few cells to go round.
        let mut smaller = (stated..=step.min(MOST_PARTS)).rev().filter(|n| n % stated == 0);
        let fewest = smaller.find_map(best_of).expect("the stated axes have been checked");
        let fits = |partition: &Partition| {
            partition.longest_buffer().saturating_mul(self.cell_bytes as u128)
                <= gpus.binding_bytes().into()
        };
        if fits(&fewest) {
            return Ok(fewest);
        }
        let bytes = self.extent.as_dvec3().element_product() * self.cell_bytes as f64;
        let needed = (bytes / gpus.binding_bytes() as f64) as usize;
        let more = (step..=MOST_PARTS).step_by(step).filter(|&parts| parts >= needed);
        Ok(more.filter_map(best_of).find(fits).unwrap_or(fewest))
    }

    /// The partition with these cuts. Unless a halo is stated, it has the one that solvers want.
    pub fn partition_at(&self, gpus: &Gpus, cuts: [Vec<usize>; 3]) -> Partition {
        let is_cut = |axis: &usize| cuts[*axis].len() > 2;
        let thinnest = (0..3).filter(is_cut).map(|axis| thinnest(&cuts[axis])).min().unwrap_or(1);
        let usual = if gpus.sites().len() > 1 { HALO_DEPTHS.1 } else { HALO_DEPTHS.0 };
        let depth = match self.halo_depth {
            Some(depth) => depth.min(thinnest),
            None if self.axes == 3 => 1,
            // Steps are repeated in the halo, so it must stay a small share of the part.
            None => usual.min(thinnest / 4),
        };
        let halo = std::array::from_fn(|axis| match axis {
            _ if is_cut(&axis) => depth.max(self.reach),
            _ if axis < self.axes => self.reach,
            // One dimension is solved as a single row of two.
            _ => usize::from(axis == 1),
        });
        Partition::with_halo(gpus, cuts, self.exact_halo.unwrap_or(halo).into())
    }

    /// The product of the counts that are stated, once those are known to be possible.
    fn stated_parts(&self) -> Result<usize> {
        for (axis, &count) in self.counts.iter().enumerate() {
            self.check_starts(axis)?;
            let (most, cells) = (self.most_along(axis), self.extent[axis]);
            if count <= most {
                continue;
            }
            let (name, unit, least) = (Axis::ALL[axis], self.unit(axis), self.least(axis));
            let reason = match (unit, least) {
                (_, 2..) => format!(", as each needs {least} cells for its neighbours' halos"),
                (2.., _) => format!(", as cuts must fall on multiples of {unit}"),
                _ => String::new(),
            };
            return Err(Error::Invalid(format!(
                "{cells} cells along {name} cannot be cut into {count} subdomains: the most is \
                 {most}{reason}"
            )));
        }
        let parts = self.counts.iter().fold(1, |parts: usize, &n| parts.saturating_mul(n.max(1)));
        if parts > MOST_PARTS {
            let message = format!("{parts} subdomains pass the limit of {MOST_PARTS}");
            return Err(Error::Invalid(message));
        }
        Ok(parts)
    }

    fn check_starts(&self, axis: usize) -> Result<()> {
        let Some(starts @ [_, _, ..]) = self.starts[axis].as_deref() else { return Ok(()) };
        let (cells, unit, least) = (self.extent[axis], self.unit(axis), self.least(axis));
        let ends = starts[1..].iter().chain([&cells]);
        let thinnest = starts.iter().zip(ends).map(|(start, end)| end.saturating_sub(*start)).min();
        let rule = match thinnest.unwrap_or_default() {
            0 => format!("rise, and lie between 0 and {cells}"),
            thinnest if thinnest < least => {
                format!("leave each subdomain {least} cells for its neighbours' halos")
            }
            _ if starts.iter().any(|start| start % unit != 0) => {
                format!("fall on multiples of {unit}")
            }
            _ => return Ok(()),
        };
        let (name, cuts) = (Axis::ALL[axis], &starts[1..]);
        Err(Error::Invalid(format!("the cuts along {name} are at {cuts:?}; they must {rule}")))
    }

    fn least(&self, axis: usize) -> usize {
        self.exact_halo.map_or(self.reach, |halo| halo[axis].max(1))
    }

    /// What cuts along `axis` are multiples of. Our own choice suits every preconditioner.
    fn unit(&self, axis: usize) -> usize {
        let stated = self.cuts_on[axis];
        if (axis, self.counts[axis]) != (1, 0) {
            return stated;
        }
        (1..=RUN).map(|n| stated.saturating_mul(n)).find(|unit| unit % RUN == 0).unwrap_or(stated)
    }

    /// The units that a part needs, and that the axis has. Its last one may be short.
    fn units(&self, axis: usize) -> (usize, usize) {
        let (unit, least, cells) = (self.unit(axis), self.least(axis), self.extent[axis]);
        // A short unit counts only if it can stand alone.
        let has_short_unit = cells % unit >= least;
        (least.div_ceil(unit), cells / unit + usize::from(has_short_unit))
    }

    fn most_along(&self, axis: usize) -> usize {
        let ((needed, units), unit) = (self.units(axis), self.unit(axis));
        // A unit of our own choosing must not leave a sliver as a part.
        let units = if unit == self.cuts_on[axis] { units } else { self.extent[axis] / unit };
        (units / needed).max(1)
    }

    /// The way to make `parts` with the least area of cuts. Ties go to the slower axes, whose halos
    /// are contiguous. Only slabs can follow weights exactly.
    fn best_counts(&self, parts: usize, prefers_slabs: bool) -> Option<[usize; 3]> {
        let divisors = |n: usize| (1..=n).filter(move |d| n.is_multiple_of(*d));
        let all =
            divisors(parts).flat_map(|p| divisors(parts / p).map(move |q| [p, q, parts / p / q]));
        let is_allowed = |counts: &[usize; 3]| {
            (0..3).all(|axis| {
                [0, counts[axis]].contains(&self.counts[axis])
                    && counts[axis] <= self.most_along(axis)
            })
        };
        let cost = |counts: &[usize; 3]| {
            let cut_axes = counts.iter().filter(|&&count| count > 1).count();
            let area = (0..3).map(|axis| (counts[axis] - 1) as f64 / self.extent[axis] as f64);
            // Single precision, so that the order of the terms breaks no tie.
            (prefers_slabs && cut_axes > 1, (area.sum::<f64>() as f32).to_bits())
        };
        all.filter(is_allowed).min_by_key(cost)
    }

    /// Where each part starts along each axis, and where the last one ends.
    fn cuts(&self, gpus: &Gpus, counts: [usize; 3]) -> [Vec<usize>; 3] {
        std::array::from_fn(|axis| {
            if let Some(starts) = &self.starts[axis] {
                return [starts, &[self.extent[axis]][..]].concat();
            }
            let (parts, stride) = (counts.iter().product(), counts[..axis].iter().product());
            let (needed, units) = self.units(axis);
            let starts = Layers { parts, count: counts[axis], stride }.starts(gpus, needed, units);
            let starts = starts.into_iter().map(|start| start * self.unit(axis));
            starts.chain([self.extent[axis]]).collect()
        })
    }
}

pub(crate) fn is_weighted(gpus: &Gpus) -> bool {
    gpus.sites().iter().any(|site| site.weight != gpus.sites()[0].weight)
}

/// The layers that a grid's parts form along one axis.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layers {
    /// The parts in all layers together.
    pub parts: usize,
    pub count: usize,
    /// How far a part's index is from that of its neighbour in the next layer.
    pub stride: usize,
}

impl Layers {
    /// Where each layer starts among `units`. Layers follow the devices' weights, if each can keep the units
    /// that are `needed`.
    pub fn starts(self, gpus: &Gpus, needed: usize, units: usize) -> Vec<usize> {
        let count = self.count;
        if !is_weighted(gpus) || units / count < needed {
            return (0..count).map(|layer| even_start(layer, count, units)).collect();
        }
        let (shares, mut starts) = (self.shares(gpus), vec![0]);
        for layer in 1..count {
            let wanted = (shares[..layer].iter().sum::<f64>() * units as f64).round() as usize;
            starts.push(wanted.clamp(starts[layer - 1] + needed, units - (count - layer) * needed));
        }
        starts
    }

    /// The share of the cells that each layer is due.
    fn shares(self, gpus: &Gpus) -> Vec<f64> {
        let (Self { parts, count, stride }, sites) = (self, gpus.sites());
        let owners: Vec<_> = (0..parts).map(|part| site_of(part, parts, sites.len())).collect();
        let total: f64 = sites.iter().take(parts).map(|site| site.weight).sum();
        let mut shares = vec![0.0; count];
        let held = owners
            .chunk_by(|a, b| a == b)
            .flat_map(|run| run.iter().map(|&site| (site, run.len())));
        for (part, (site, siblings)) in held.enumerate() {
            shares[part / stride % count] += sites[site].weight / total / siblings as f64;
        }
        shares
    }
}

/// Where one of `count` even parts of `units` starts. The last parts get what is left over.
fn even_start(part: usize, count: usize, units: usize) -> usize {
    part * (units / count) + (part + units % count).saturating_sub(count)
}
