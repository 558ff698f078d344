//! Any array on the devices, as boxes of cells in buffers.

use std::ops::Range;

use crate::gpu::{Buffer, Gpus, Precision};
use crate::grid::{Axis, Grid, Kept, Placement};
use crate::{Error, Result};

/// An array on the devices, whatever holds it, for [`copy`](crate::copy) or for shaders of your own.
///
/// Fields, halo arrays, pencils, a simulator's variables and the columns' arrays each have a `view` and a
/// `view_mut`. A view has no ghost cells, and making one moves no data. For columns, x is the level and y the column.
#[derive(Debug)]
pub struct View<'a, const IS_MUT: bool = false> {
    pub(crate) gpus: &'a Gpus,
    /// This process's buffers.
    pub(crate) buffers: &'a [Buffer],
    /// The cache of the plans of copies into the array.
    pub(crate) kept: &'a Kept,
    pub(crate) element: ElementType,
    pub(crate) arrangement: Arrangement,
}

/// A [`View`] that can be written.
pub type ViewMut<'a> = View<'a, true>;

/// One box of a [`View`], to bind in your own shaders. Write to no other element of the buffer, and only through
/// a [`ViewMut`].
///
/// Cell (x, y, z), counted from the box's first, is element `origin + x * strides[0] + y * strides[1] + z * strides[2]`.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct BlockBuffer<'a> {
    /// The view's index of the box's first cell.
    pub offset: [usize; 3],
    /// The box's cells along x, y and z.
    pub extent: [usize; 3],
    /// The device that the buffer is on.
    pub device: &'a wgpu::Device,
    /// As [`SubdomainBuffer::queue`](crate::SubdomainBuffer::queue).
    pub queue: &'a wgpu::Queue,
    /// A buffer that can be bound as storage, and copied from and to.
    pub buffer: &'a wgpu::Buffer,
    /// The element of the first cell.
    pub origin: usize,
    /// The elements from one cell to the next along x, y and z.
    pub strides: [usize; 3],
}

/// What an array holds. Emulated doubles are stored as others are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ElementType {
    pub name: &'static str,
    pub bytes: usize,
}

impl ElementType {
    pub fn of<T>() -> Self {
        Self { name: std::any::type_name::<T>(), bytes: size_of::<T>() }
    }

    pub fn real(precision: Precision) -> Self {
        if precision == Precision::Single { Self::of::<f32>() } else { Self::of::<f64>() }
    }

    pub fn is_real(self) -> bool {
        [Self::of::<f32>(), Self::of::<f64>()].contains(&self)
    }
}

/// A box of an array's cells, in one buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Block {
    pub site: usize,
    /// An index into this process's buffers. It is never used for another rank's block.
    pub buffer: usize,
    pub first: [usize; 3],
    pub extent: [usize; 3],
    pub placement: Placement,
}

impl Block {
    /// The block's cells in the box of `extent` that starts at `first`, if there are any.
    pub fn within(&self, first: [usize; 3], extent: [usize; 3]) -> Option<Self> {
        let start = [0, 1, 2].map(|axis| self.first[axis].max(first[axis]));
        let end =
            |axis: usize| (self.first[axis] + self.extent[axis]).min(first[axis] + extent[axis]);
        let extent = [0, 1, 2].map(|axis| end(axis).saturating_sub(start[axis]));
        let skipped = [0, 1, 2].map(|axis| start[axis] - self.first[axis]);
        (!extent.contains(&0)).then(|| Self {
            first: start,
            extent,
            placement: self.placement.starting_at(skipped),
            ..*self
        })
    }

    /// The block with y cut into rows of `width`, which follow one another along z: a part of a row, whole rows,
    /// and a part.
    fn folded(self, width: usize) -> impl Iterator<Item = Self> {
        let (start, end) = (self.first[1], self.first[1] + self.extent[1]);
        let whole_start = start.next_multiple_of(width).min(end);
        let whole_end = (end / width * width).max(whole_start);
        let [level, column, _] = self.placement.strides;
        let pieces = [start..whole_start, whole_start..whole_end, whole_end..end];
        pieces.into_iter().filter(|piece| !piece.is_empty()).map(move |piece| Self {
            first: [self.first[0], piece.start % width, piece.start / width],
            extent: [self.extent[0], piece.len().min(width), piece.len().div_ceil(width)],
            placement: Placement {
                start: self.placement.index([0, piece.start - start, 0]),
                strides: [level, column, column * width],
            },
            ..self
        })
    }
}

/// Where an array's cells lie, on every rank. Some may lie nowhere, as do columns outside a solve range.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Arrangement {
    pub extent: [usize; 3],
    pub blocks: Vec<Block>,
}

impl Arrangement {
    /// One plane of an array on `grid`, with a block for each subdomain.
    pub fn of(grid: &Grid, plane: usize) -> Self {
        let partition = grid.partition();
        let blocks = partition.parts.iter().enumerate().map(|(index, part)| Block {
            site: part.site,
            buffer: index.wrapping_sub(partition.local.start),
            first: part.offset.into(),
            extent: part.layout.extent.into(),
            placement: Placement::of_plane(part, plane),
        });
        Self { extent: grid.extent(), blocks: blocks.collect() }
    }

    /// Axis n of the result is axis `axes[n]` of this.
    pub fn permuted(mut self, axes: [usize; 3]) -> Self {
        let of_blocks = self.blocks.iter_mut();
        let triples =
            of_blocks.flat_map(|it| [&mut it.first, &mut it.extent, &mut it.placement.strides]);
        for triple in triples.chain([&mut self.extent]) {
            *triple = axes.map(|axis| triple[axis]);
        }
        self
    }

    /// The inverse of [`Arrangement::permuted`].
    pub fn unpermuted(self, axes: [usize; 3]) -> Self {
        let mut inverse = [0; 3];
        (0..3).for_each(|axis| inverse[axes[axis]] = axis);
        self.permuted(inverse)
    }
}

impl<'a, const IS_MUT: bool> View<'a, IS_MUT> {
    pub(crate) fn new(
        gpus: &'a Gpus,
        buffers: &'a [Buffer],
        kept: &'a Kept,
        element: ElementType,
        arrangement: Arrangement,
    ) -> Self {
        Self { gpus, buffers, kept, element, arrangement }
    }

    /// The cells along x, y and z.
    pub fn extent(&self) -> [usize; 3] {
        self.arrangement.extent
    }

    /// Only the cells whose index along `axis` is in `range`, counted from its start.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the range is not within the view.
    pub fn slice(mut self, axis: Axis, range: Range<usize>) -> Result<Self> {
        let (Arrangement { extent, blocks }, along) = (&mut self.arrangement, axis as usize);
        if range.start > range.end || range.end > extent[along] {
            let cells = extent[along];
            return Err(Error::Invalid(format!(
                "{range:?} is not within the {cells} cells along {axis}"
            )));
        }
        let mut first = [0; 3];
        (first[along], extent[along]) = (range.start, range.len());
        *blocks = blocks.iter().filter_map(|block| block.within(first, *extent)).collect();
        blocks.iter_mut().for_each(|block| block.first[along] -= range.start);
        Ok(self)
    }

    /// A view of the same cells, with these axes as x, y and z.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless each axis is named once.
    pub fn permuted(self, axes: [Axis; 3]) -> Result<Self> {
        if !Axis::ALL.iter().all(|axis| axes.contains(axis)) {
            return Err(Error::Invalid(format!(
                "each axis must be named once, not as in {axes:?}"
            )));
        }
        Ok(Self { arrangement: self.arrangement.permuted(axes.map(|axis| axis as usize)), ..self })
    }

    /// Columns as the lines of `grid` along `axis`, so that they can be copied to and from its fields. They are counted
    /// through its other axes, the lower one fastest.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless x has a level for each cell along `axis`, and y a column for each line.
    pub fn along(self, grid: &Grid, axis: Axis) -> Result<Self> {
        let axes = [[0, 1, 2], [1, 0, 2], [2, 0, 1]][axis as usize];
        let extent @ [levels, width, rows] = axes.map(|axis| grid.extent()[axis]);
        let (columns, given) = (width.saturating_mul(rows), self.extent());
        if given != [levels, columns, 1] {
            return Err(Error::Invalid(format!(
                "a grid of {grid} has {columns} columns of {levels} levels along {axis}, and the view's extent is \
                 {given:?}"
            )));
        }
        let blocks = self.arrangement.blocks.iter().flat_map(|block| block.folded(width)).collect();
        Ok(Self { arrangement: Arrangement { extent, blocks }.unpermuted(axes), ..self })
    }

    /// This process's boxes. Elements are as [`Field::buffers`](crate::Field::buffers) describes them. Ask a
    /// simulator again after it has stepped, since its state changes buffers.
    pub fn buffers(&self) -> Vec<BlockBuffer<'a>> {
        let described = |&Block { site, buffer, first, extent, placement }: &Block| {
            let (device, queue) = self.gpus.local()[self.gpus.local_index(site)?].handles();
            let buffer = self.buffers.get(buffer).filter(|_| !extent.contains(&0))?;
            Some(BlockBuffer {
                offset: first,
                extent,
                device,
                queue,
                buffer: buffer.exposed(),
                origin: buffer.offset() as usize / self.element.bytes + placement.start,
                strides: placement.strides,
            })
        };
        self.arrangement.blocks.iter().filter_map(described).collect()
    }
}
