//! Where each ghost cell's value comes from.
//!
//! Padding axis by axis gives every ghost the value of one interior cell, or a fixed one. Following that
//! chain beforehand lets corners come straight from diagonal neighbours, so an exchange is one round of
//! messages, and not one for each axis.

use super::transform::{Bits, Transform};
use crate::grid::{Axis, Grid, Part, Partition, Sides};
use crate::{Error, Result};

/// A [`Boundary`](crate::Boundary), in terms of bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    Periodic,
    /// Periodic for values on faces, the last of which is the first again.
    PeriodicFaces,
    Mirrored(Transform),
    Fixed(Bits),
    Nearest,
    Untouched,
}

/// One plane of one of the arrays that are exchanged together.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Variable {
    pub array: usize,
    pub plane: usize,
    pub sides: Sides<Rule>,
}

/// Along one axis, cell k comes from cell `(first + step * k) % wrap` of the part at `place`.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct IndexMap {
    pub place: usize,
    pub first: usize,
    pub step: i32,
    pub wrap: usize,
}

/// Cells that follow one another along an axis, and have one origin.
struct Layers {
    start: isize,
    count: usize,
    origin: Origin,
    transform: Transform,
}

#[derive(Clone, Copy)]
enum Origin {
    Cells(IndexMap),
    /// The transform makes the cells' value from zero.
    Zero,
    Nothing,
}

/// A box of one subdomain's ghost cells.
#[derive(Debug, Clone, Copy)]
pub(super) struct GhostBox {
    /// The box's first cell, counted from the subdomain's first.
    pub corner: [isize; 3],
    pub extent: [usize; 3],
    /// `None` if the box is filled by `transform` alone.
    pub source: Option<[IndexMap; 3]>,
    pub transform: Transform,
}

impl Variable {
    /// Refuses boundaries or a depth that no exchange on `grid` can serve.
    pub fn check(&self, grid: &Grid, depth: [usize; 3]) -> Result<()> {
        for (axis, name) in Axis::ALL.into_iter().enumerate().take(grid.axes()) {
            let (rules, depth) = (self.sides.of(name), depth[axis]);
            if (rules[0] == Rule::Periodic) != (rules[1] == Rule::Periodic) {
                return Err(Error::Invalid(format!(
                    "both ends of {name} must be periodic, or neither"
                )));
            }
            let (parts, thinnest) = (grid.split()[axis], grid.partition().thinnest(axis));
            let is_mirrored = rules.iter().any(|rule| matches!(rule, Rule::Mirrored(_)));
            if depth > thinnest && parts > 1 {
                return Err(Error::Invalid(format!(
                    "a halo of {depth} along {name} is deeper than the thinnest of its {parts} \
                     subdomains, which has {thinnest} cells; use fewer subdomains"
                )));
            }
            // The mirror would show ghost cells whose values are not ours to know.
            if depth > thinnest && is_mirrored && rules.contains(&Rule::Untouched) {
                return Err(Error::Invalid(format!(
                    "a halo of {depth} along {name} cannot mirror only {thinnest} cells and an untouched side"
                )));
            }
        }
        Ok(())
    }

    /// The boxes that fill `part`'s halo.
    pub(super) fn ghost_boxes(
        &self,
        partition: &Partition,
        part: &Part,
        depth: [usize; 3],
        with_corners: bool,
    ) -> impl Iterator<Item = GhostBox> {
        // Along each axis: within the part, below it or above it.
        let sides =
            (1..27).map(|n| [n % 3, n / 3 % 3, n / 9].map(|digit: usize| digit.checked_sub(1)));
        sides
            .filter(move |sides| with_corners || sides.iter().flatten().count() == 1)
            .filter(move |sides| (0..3).all(|axis| sides[axis].is_none() || depth[axis] > 0))
            .flat_map(move |sides| {
                let along =
                    |axis: usize| self.layers(partition, part, axis, sides[axis], depth[axis]);
                let [xs, ys, zs] = [0, 1, 2].map(along);
                let mut boxes = Vec::new();
                for (y, z) in zs.iter().flat_map(|z| ys.iter().map(move |y| (y, z))) {
                    boxes.extend(xs.iter().filter_map(|x| GhostBox::of([x, y, z])));
                }
                boxes
            })
    }

    /// The part's own cells along `axis`, or else its ghosts on one `side`.
    fn layers(
        &self,
        partition: &Partition,
        part: &Part,
        axis: usize,
        side: Option<usize>,
        depth: usize,
    ) -> Vec<Layers> {
        let (cells, place) = (part.layout.extent[axis], part.place[axis]);
        let map = |first, step| Origin::Cells(IndexMap { place, first, step, wrap: cells });
        let mut transform = Transform::default();
        let Some(side) = side else {
            return vec![Layers { start: 0, count: cells, origin: map(0, 1), transform }];
        };
        // The layers from `near` to `far` beyond the side.
        let layers = |near: usize, far: usize, origin, transform| {
            let start = if side == 0 { -(far as isize) } else { (cells + near) as isize };
            Layers { start, count: far - near, origin, transform }
        };
        let (rule, is_inner) =
            (self.sides.0[axis][side], partition.has_neighbours(part, axis)[side]);
        if is_inner || matches!(rule, Rule::Periodic | Rule::PeriodicFaces) {
            let (cuts, count) = (&partition.cuts[axis], partition.cuts[axis].len() - 1);
            let place = if side == 0 { place + count - 1 } else { place + 1 } % count;
            let repeated = usize::from(!is_inner && rule == Rule::PeriodicFaces);
            let wrap =
                cuts[place + 1] - cuts[place] - if place + 1 == count { repeated } else { 0 };
            let first = if side == 0 { wrap - depth % wrap } else { repeated };
            let origin = Origin::Cells(IndexMap { place, first, step: 1, wrap });
            return vec![layers(0, depth, origin, transform)];
        }

        // A mirror shows the cells, and then whatever lies beyond their other end.
        let mut all = Vec::new();
        for (near, end) in (0..depth).step_by(cells).zip([side, 1 - side].into_iter().cycle()) {
            let rest = match self.sides.0[axis][end] {
                Rule::Mirrored(mirror) => {
                    transform = transform.after(mirror);
                    let far = depth.min(near + cells);
                    // Counted from `end`, the cell in the lowest layer.
                    let inward = if side == 0 { far - near - 1 } else { 0 };
                    let first = if end == 0 { inward } else { cells - 1 - inward };
                    all.push(layers(
                        near,
                        far,
                        map(first, if end == side { -1 } else { 1 }),
                        transform,
                    ));
                    continue;
                }
                Rule::Nearest => layers(near, depth, map(end * (cells - 1), 0), transform),
                Rule::Fixed(value) => {
                    layers(near, depth, Origin::Zero, transform.after(Transform::flipping(value)))
                }
                Rule::Untouched | Rule::Periodic | Rule::PeriodicFaces => {
                    layers(near, depth, Origin::Nothing, transform)
                }
            };
            all.push(rest);
            break;
        }
        all
    }
}

impl GhostBox {
    /// Where these layers of each axis cross, unless those cells stay as they are.
    fn of(layers: [&Layers; 3]) -> Option<Self> {
        let (corner, extent) = (layers.map(|it| it.start), layers.map(|it| it.count));
        let (mut maps, mut transform) = ([IndexMap::default(); 3], Transform::default());
        // The last axis to be padded is the first to be undone.
        for axis in [2, 1, 0] {
            transform = transform.after(layers[axis].transform);
            match layers[axis].origin {
                Origin::Cells(map) => maps[axis] = map,
                Origin::Zero => return Some(Self { corner, extent, source: None, transform }),
                Origin::Nothing => return None,
            }
        }
        Some(Self { corner, extent, source: Some(maps), transform })
    }
}
