//! Arrays over columns on the device, and their way there and back.
//!
//! A kernel may bind only eight buffers, so arrays that are used together share one, as planes. Within
//! a plane, a chunk's columns lie as they do on the host.

use std::ops::Range;

use super::columns::Chunk;
use super::{Columns, Order};
use crate::array::{Arrangement, Block, ElementType, View};
use crate::gpu::{Buffer, Piece, Real, TRANSFER_BYTES};
use crate::grid::{Kept, Placement};
use crate::{Error, Result};

/// How one array lies in the host's memory.
#[derive(Debug, Clone, Copy)]
pub(super) struct Form<'a> {
    pub name: &'a str,
    pub per_column: usize,
    pub order: Order,
}

impl Form<'_> {
    pub fn check(&self, columns: &Columns, given: usize) -> Result<()> {
        let (Self { name, per_column, .. }, cells) = (self, columns.cells);
        if given == per_column * cells {
            return Ok(());
        }
        let needed = per_column * cells;
        Err(Error::Invalid(format!(
            "`{name}` needs {cells} x {per_column} = {needed} values, not {given}"
        )))
    }

    /// The host's stretches that make up a chunk's plane, in order, none longer than `most`.
    fn stretches(&self, columns: &Columns, chunk: &Chunk, most: usize) -> Vec<Range<usize>> {
        let Range { start, end } = chunk.cells;
        let whole: Vec<_> = match self.order {
            Order::ColumnFastest if chunk.cells.len() < columns.cells => (0..self.per_column)
                .map(|k| k * columns.cells + start..k * columns.cells + end)
                .collect(),
            _ => std::iter::once(start * self.per_column..end * self.per_column).collect(),
        };
        let pieces = |range: Range<usize>| {
            range.clone().step_by(most).map(move |at| at..range.end.min(at + most))
        };
        whole.into_iter().flat_map(pieces).collect()
    }
}

/// Some planes for each chunk.
#[derive(Debug)]
pub(super) struct Bundle {
    pub columns: Columns,
    pub buffers: Vec<Buffer>,
    kept: Kept,
}

impl Bundle {
    /// Zeros.
    pub fn new(columns: &Columns, planes: usize) -> Result<Self> {
        Self::sized(columns, planes, |chunk| planes * chunk.plane)
    }

    /// One zero for each column.
    pub fn of_cells(columns: &Columns) -> Result<Self> {
        Self::sized(columns, 0, |chunk| chunk.cells.len())
    }

    fn sized(columns: &Columns, planes: usize, values: impl Fn(&Chunk) -> usize) -> Result<Self> {
        columns.check_room(planes)?;
        let buffer = |chunk: Chunk| {
            columns.gpus.local()[chunk.device]
                .buffer((values(&chunk) * columns.precision.bytes()) as u64)
        };
        Ok(Self::of(columns, columns.chunks().map(buffer).collect::<Result<_>>()?))
    }

    /// `buffers` has one for each chunk.
    pub fn of(columns: &Columns, buffers: Vec<Buffer>) -> Self {
        Self { columns: columns.clone(), buffers, kept: Kept::default() }
    }

    pub fn view<const IS_MUT: bool>(&self, plane: usize, form: Form<'_>) -> View<'_, IS_MUT> {
        let Columns { gpus, cells, precision, .. } = &self.columns;
        let order = if form.order == Order::LevelFastest { [0, 1, 2] } else { [1, 0, 2] };
        let blocks = self.columns.chunks().enumerate().map(|(buffer, chunk)| {
            let (first, extent) =
                ([0, chunk.cells.start, 0], [form.per_column, chunk.cells.len(), 1]);
            let placement = Placement::dense(plane * chunk.plane, extent, order);
            Block { site: chunk.device, buffer, first, extent, placement }
        });
        let arrangement =
            Arrangement { extent: [form.per_column, *cells, 1], blocks: blocks.collect() };
        View::new(gpus, &self.buffers, &self.kept, ElementType::real(*precision), arrangement)
    }

    /// Each with the host's values that belong there.
    fn pieces(&self, plane: usize, form: Form<'_>) -> Vec<Piece<Range<usize>>> {
        let (value_bytes, mut pieces) = (self.columns.precision.bytes(), Vec::new());
        for (chunk, buffer) in self.columns.chunks().zip(&self.buffers) {
            let mut offset = (plane * chunk.plane * value_bytes) as u64;
            for tag in form.stretches(&self.columns, &chunk, TRANSFER_BYTES / value_bytes) {
                let end = offset + (tag.len() * value_bytes) as u64;
                pieces.push(Piece {
                    device: chunk.device,
                    window: buffer.window(offset..end),
                    tag,
                });
                offset = end;
            }
        }
        pieces
    }

    pub fn upload<T: Real>(&self, plane: usize, form: Form<'_>, values: &[T]) -> Result<()> {
        form.check(&self.columns, values.len())?;
        let Columns { gpus, precision, .. } = &self.columns;
        gpus.upload(self.pieces(plane, form), |stretch, bytes| {
            precision.encode(&values[stretch], bytes)
        })
    }

    pub fn download<T: Real>(
        &self,
        plane: usize,
        form: Form<'_>,
        mut values: &mut [T],
    ) -> Result<()> {
        form.check(&self.columns, values.len())?;
        let (Columns { gpus, precision, .. }, mut pieces) =
            (&self.columns, self.pieces(plane, form));
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.tag.start));
        let pieces = pieces.into_iter().map(|Piece { device, window, tag }| {
            let rest = values.split_off_mut(tag.start..).expect("the stretches do not overlap");
            Piece { device, window, tag: &mut rest[..tag.len()] }
        });
        gpus.download(pieces.collect(), |values, bytes| precision.decode(bytes, values))
    }
}
