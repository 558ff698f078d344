//! Where a box of cells lies in a buffer.

use super::Part;

/// A box's first element and its strides, in elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Placement {
    pub start: usize,
    pub strides: [usize; 3],
}

impl Placement {
    /// An array of `extent` without gaps, whose axes go from fastest to slowest as in `order`.
    pub fn dense(start: usize, extent: [usize; 3], order: [usize; 3]) -> Self {
        let (mut strides, mut stride) = ([0; 3], 1_usize);
        for axis in order {
            strides[axis] = stride;
            stride = stride.saturating_mul(extent[axis]);
        }
        Self { start, strides }
    }

    /// A subdomain's own cells, in one plane of its buffer.
    pub fn of_plane(Part { layout, .. }: &Part, plane: usize) -> Self {
        Self {
            start: plane * layout.len as usize + layout.origin as usize,
            strides: [1, layout.pitch as usize, layout.slice as usize],
        }
    }

    /// The box that starts at `cell` of this one.
    pub fn starting_at(self, cell: [usize; 3]) -> Self {
        Self { start: self.index(cell), ..self }
    }

    pub fn index(self, place: [usize; 3]) -> usize {
        self.start + (0..3).map(|axis| place[axis] * self.strides[axis]).sum::<usize>()
    }

    /// One past the last element of a box that is not empty. It saturates.
    pub fn end(self, extent: [usize; 3]) -> u128 {
        let reach = |axis: usize| (extent[axis] as u128 - 1) * self.strides[axis] as u128;
        (0..3).map(reach).fold(self.start as u128 + 1, u128::saturating_add)
    }

    /// The most elements, up to `most`, that can move as one aligned vector along `axis`.
    pub fn lanes(self, extent: [usize; 3], axis: usize, most: usize) -> usize {
        let others = (0..3).filter(|&other| other != axis && extent[other] > 1);
        let bits =
            others.fold(self.start | extent[axis] | most, |bits, at| bits | self.strides[at]);
        if self.strides[axis] == 1 { 1 << bits.trailing_zeros() } else { 1 }
    }
}
