//! Where each ghost cell's value comes from.
//!
//! Padding axis by axis gives every ghost the value of one interior cell, or a fixed one. Following that
//! chain beforehand lets corners come straight from diagonal neighbours, so an exchange is one round of
//! messages, and not one for each axis.

use crate::grid::{Axis, Grid, Part, Partition, Sides};
use crate::{Error, Result};

/// An element's bits, in the first of these words.
pub(crate) type Bits = [u32; 4];

/// A [`Boundary`](crate::Boundary), in terms of bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    Periodic,
    /// With these bits flipped.
    Mirrored(Bits),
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

/// Along one axis, cell k comes from cell `(first + step * k) % cells` of the part at `place`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Walk {
    pub place: usize,
    pub first: usize,
    pub step: i32,
}

/// A box of one subdomain's ghost cells.
#[derive(Debug, Clone, Copy)]
pub(super) struct Move {
    /// Its first cell, counted from the subdomain's first.
    pub corner: [isize; 3],
    pub extent: [usize; 3],
    /// `None` if it is filled with `mask` alone.
    pub source: Option<[Walk; 3]>,
    pub mask: Bits,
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
            if depth > thinnest && is_mirrored {
                return Err(Error::Invalid(format!(
                    "a halo of {depth} along {name} cannot mirror only {thinnest} cells"
                )));
            }
        }
        Ok(())
    }

    /// The boxes that fill `part`'s halo.
    pub(super) fn moves(
        &self,
        (partition, part): (&Partition, &Part),
        depth: [usize; 3],
        with_corners: bool,
    ) -> impl Iterator<Item = Move> {
        // Along each axis: within the part, below it or above it.
        let sides =
            (1..27).map(|n| [n % 3, n / 3 % 3, n / 9].map(|digit: usize| digit.checked_sub(1)));
        sides
            .filter(move |sides| with_corners || sides.iter().flatten().count() == 1)
            .filter(move |sides| (0..3).all(|axis| sides[axis].is_none() || depth[axis] > 0))
            .filter_map(move |sides| self.move_to((partition, part), depth, sides))
    }

    fn move_to(
        &self,
        (partition, part): (&Partition, &Part),
        depth: [usize; 3],
        sides: [Option<usize>; 3],
    ) -> Option<Move> {
        let cells = part.layout.extent;
        let corner = std::array::from_fn(|axis| match sides[axis] {
            None => 0,
            Some(0) => -(depth[axis] as isize),
            Some(_) => cells[axis] as isize,
        });
        let extent = std::array::from_fn(|axis| sides[axis].map_or(cells[axis], |_| depth[axis]));
        let mut walks = part.place.map(|place| Walk { place, first: 0, step: 1 });
        let mut mask = [0; 4];
        let mut flip = |bits: Bits| {
            mask = std::array::from_fn(|word| mask[word] ^ bits[word]);
            mask
        };
        // The last axis to be padded is the first to be undone.
        for axis in [2, 1, 0] {
            let Some(side) = sides[axis] else { continue };
            let (cuts, own, is_low) = (&partition.cuts[axis], part.place[axis], side == 0);
            let has_neighbour = partition.has_neighbours(part, axis)[side];
            walks[axis] =
                match if has_neighbour { Rule::Periodic } else { self.sides.0[axis][side] } {
                    Rule::Periodic => {
                        let count = cuts.len() - 1;
                        let place = if is_low { own + count - 1 } else { own + 1 } % count;
                        let theirs = cuts[place + 1] - cuts[place];
                        let first = if is_low { theirs - depth[axis] % theirs } else { 0 };
                        Walk { place, first, step: 1 }
                    }
                    Rule::Mirrored(sign) => {
                        flip(sign);
                        let first = if is_low { depth[axis] } else { cells[axis] } - 1;
                        Walk { place: own, first, step: -1 }
                    }
                    Rule::Nearest => Walk {
                        place: own,
                        first: if is_low { 0 } else { cells[axis] - 1 },
                        step: 0,
                    },
                    Rule::Fixed(value) => {
                        return Some(Move { corner, extent, source: None, mask: flip(value) });
                    }
                    Rule::Untouched => return None,
                };
        }
        Some(Move { corner, extent, source: Some(walks), mask })
    }
}
