//! The connected pieces on which a diffusion operator is singular.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::runs::Runs;
use crate::Result;
use crate::grid::Grid;

#[derive(Debug)]
pub(in crate::solve) struct Pieces {
    /// In the order of their first cells.
    pub all: Vec<Piece>,
    /// This process's cells, in the order of the host's arrays.
    pub segments: Vec<Segment>,
    /// The share of Σ|f| by which a piece may fail to balance, if the caller has set one.
    pub tolerance: Option<f64>,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Piece {
    pub first_cell: usize,
    pub cells: usize,
    /// The volume, in units of the mean cell's.
    pub volume: f64,
    /// All void cells count as one piece.
    pub is_void: bool,
}

/// Cells of one piece that follow one another in a subdomain's row.
#[derive(Debug)]
pub(in crate::solve) struct Segment {
    /// As indices of the host's arrays.
    pub cells: Range<usize>,
    pub piece: usize,
    /// The subdomain among this process's, and the first cell's element there.
    pub part: u32,
    pub start: u32,
}

impl Segment {
    fn new(grid: &Grid, cells: Range<usize>, piece: usize) -> Self {
        let (partition, cell) = (grid.partition(), grid.cell_at(cells.start));
        let index = partition.part_at(cell);
        let part = &partition.parts[index];
        let start = part.layout.index([0, 1, 2].map(|a| (cell[a] - part.offset[a]) as isize));
        Self { cells, piece, part: (index - partition.local.start) as u32, start: start as u32 }
    }
}

/// One rank's share of a [`Piece`], as it travels to the others.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PieceShare {
    first_cell: u64,
    cells: u64,
    volume: f64,
    is_void: u64,
}

impl Piece {
    fn of(shares: &[PieceShare]) -> Self {
        Self {
            first_cell: shares[0].first_cell as usize,
            cells: shares.iter().map(|share| share.cells as usize).sum(),
            volume: shares.iter().map(|share| share.volume).sum(),
            is_void: shares[0].is_void != 0,
        }
    }
}

impl Pieces {
    /// The whole grid as one piece.
    pub(super) fn whole(grid: &Grid, tolerance: Option<f64>) -> Self {
        let rows = grid.local_parts().flat_map(|(_, part)| {
            let [nx, ny, _] = part.layout.extent.to_array();
            (0..part.layout.rows()).map(move |row| {
                let cell = part.offset + glam::usizevec3(0, row % ny, row / ny);
                let start = grid.index_of(cell.into());
                Segment::new(grid, start..start + nx, 0)
            })
        });
        let mut segments: Vec<_> = rows.collect();
        segments.sort_by_key(|segment| segment.cells.start);
        let cells = grid.cells();
        let all = vec![Piece { first_cell: 0, cells, volume: cells as f64, is_void: false }];
        Self { all, segments, tolerance }
    }

    /// `None` if every cell is joined to one that is anchored.
    pub(super) fn find(grid: &Grid, runs: Runs, tolerance: Option<f64>) -> Result<Option<Self>> {
        let widths = grid.is_uneven().then(|| [0, 1, 2].map(|axis| grid.relative_widths(axis)));
        let volume_of = |run: &Range<usize>| match (&widths, grid.cell_at(run.start)) {
            (None, _) => run.len() as f64,
            (Some([dx, dy, dz]), [x, y, z]) => {
                dx[x..x + run.len()].iter().sum::<f64>() * dy[y] * dz[z]
            }
        };
        let (mut own, mut segments) = (BTreeMap::new(), Vec::new());
        for (run, first_cell) in runs.unanchored(grid)? {
            let (cells, is_void) = (run.cells(), run.is_void().into());
            let empty =
                PieceShare { first_cell: first_cell as u64, cells: 0, volume: 0.0, is_void };
            let share = own.entry(first_cell).or_insert(empty);
            share.cells += cells.len() as u64;
            share.volume += volume_of(&cells);
            // Until the pieces are numbered, their first cells stand for them.
            segments.push(Segment::new(grid, cells, first_cell));
        }
        let mut shares = grid.gpus().all_gather_concat(own.into_values().collect())?;
        shares.sort_by_key(|share| share.first_cell);
        let all: Vec<_> =
            shares.chunk_by(|a, b| a.first_cell == b.first_cell).map(Piece::of).collect();
        for segment in &mut segments {
            segment.piece = all.partition_point(|piece| piece.first_cell < segment.piece);
        }
        Ok((!all.is_empty()).then_some(Self { all, segments, tolerance }))
    }

    /// Whether all pieces are void, so that none has a mean to take out.
    pub fn are_void(&self) -> bool {
        self.all.iter().all(|piece| piece.is_void)
    }

    /// Whether one of this process's cells is void.
    pub fn is_void(&self, cell: usize) -> bool {
        let segment = self.segments.get(self.segments.partition_point(|it| it.cells.end <= cell));
        segment.is_some_and(|it| it.cells.contains(&cell) && self.all[it.piece].is_void)
    }
}
