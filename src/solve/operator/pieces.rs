//! The connected pieces on which a diffusion operator is singular.
//!
//! The device says what each cell is joined to. The host merges runs of like cells along x, so its work
//! grows with the walls and not with the cells between them. Every rank holds all the runs meanwhile.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Operator;
use crate::Result;
use crate::array::{Host, Store};
use crate::gpu::Kernel;
use crate::grid::{Bind, Grid, Sweep, Tiling};

const LINKS: Kernel = Kernel("solve/operator/links");

/// Bits 0 to 2 say that a cell is joined to the one before it along x, y and z. This one says that it has
/// a shift, a face that draws it to a value, or a velocity.
const ANCHORED: u32 = 8;
/// It is joined to nothing, and has no shift.
const VOID: u32 = 16;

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
    /// In mean cells.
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
    /// `None` if it is another process's.
    fn new(grid: &Grid, cells: Range<usize>, piece: usize) -> Option<Self> {
        let (partition, cell) = (grid.partition(), grid.cell_at(cells.start));
        let index =
            Some(partition.part_at(cell)).filter(|index| partition.local.contains(index))?;
        let part = &partition.parts[index];
        let start = part.layout.index([0, 1, 2].map(|a| (cell[a] - part.offset[a]) as isize));
        Some(Self {
            cells,
            piece,
            part: (index - partition.local.start) as u32,
            start: start as u32,
        })
    }
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Span {
    start: u64,
    length: u32,
    links: u32,
}

impl Span {
    fn cells(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

impl Pieces {
    /// The whole grid as one piece.
    pub(super) fn whole(grid: &Grid, tolerance: Option<f64>) -> Self {
        let rows = grid.local_parts().flat_map(|(_, part)| {
            let [nx, ny, _] = part.layout.extent.to_array();
            (0..part.layout.rows()).filter_map(move |row| {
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
    pub(super) fn find(operator: &Operator, tolerance: Option<f64>) -> Result<Option<Self>> {
        let grid = operator.grid();
        let mut runs = grid.gpus().all_gather_concat(own_runs(operator)?)?;
        runs.sort_by_key(|run| run.start);
        let mut sets = joined(grid, &runs);
        let anchored = sets.root(runs.len());
        let mut pieces = Self { all: Vec::new(), segments: Vec::new(), tolerance };
        let [dx, dy, dz] = [0, 1, 2].map(|axis| grid.relative_widths(axis));
        let volume_of = |run: &Range<usize>| match grid.cell_at(run.start) {
            _ if !grid.is_uneven() => run.len() as f64,
            [x, y, z] => dx[x..x + run.len()].iter().sum::<f64>() * dy[y] * dz[z],
        };
        // A set's root is its first run, so it has its piece before the others need it.
        let (mut piece_of, mut void) = (vec![0; runs.len()], None);
        for (index, run) in runs.iter().enumerate() {
            let (root, cells, is_void) = (sets.root(index), run.cells(), run.links & VOID != 0);
            if root == anchored {
                continue;
            }
            let mut new_piece = || {
                pieces.all.push(Piece { first_cell: cells.start, cells: 0, volume: 0.0, is_void });
                pieces.all.len() - 1
            };
            let piece = match (is_void, root == index) {
                (true, _) => *void.get_or_insert_with(new_piece),
                (false, true) => new_piece(),
                (false, false) => piece_of[root],
            };
            piece_of[index] = piece;
            pieces.all[piece].cells += cells.len();
            pieces.all[piece].volume += volume_of(&cells);
            pieces.segments.extend(Segment::new(grid, cells, piece));
        }
        Ok((!pieces.all.is_empty()).then_some(pieces))
    }

    /// If so, no piece has a mean to take out.
    pub fn are_void(&self) -> bool {
        self.all.iter().all(|piece| piece.is_void)
    }

    /// Whether one of this process's cells is void.
    pub fn is_void(&self, cell: usize) -> bool {
        let segment = self.segments.get(self.segments.partition_point(|it| it.cells.end <= cell));
        segment.is_some_and(|it| it.cells.contains(&cell) && self.all[it.piece].is_void)
    }
}

fn own_runs(operator: &Operator) -> Result<Vec<Span>> {
    let grid = operator.grid();
    let links = Store::new(grid, size_of::<u32>(), 1)?;
    let of = &operator.diffusion().expect("no other operator has pieces").discretisation;
    let shader = of.shader(LINKS).constant("SHIFT_FIELD", operator.uniform_shift().is_none());
    let mut bindings = operator.bindings(&[]);
    bindings.push(("links", Bind::Parts(&links.buffers)));
    grid.gpus().submit(&Sweep::new(grid, shader, Tiling::default_for(grid))?.bind(&bindings)?)?;

    let mut runs = Vec::new();
    links.read_rows(0, Host::Owner, |cell, bytes| {
        let mut start = grid.index_of(cell) as u64;
        let links: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        for run in links.chunk_by(|&before, &next| before == next && next & (1 | VOID) != 0) {
            runs.push(Span { start, length: run.len() as u32, links: run[0] });
            start += run.len() as u64;
        }
    })?;
    Ok(runs)
}

/// The sets of runs that are joined, with one element more for whatever anchors them.
fn joined(grid: &Grid, runs: &[Span]) -> Sets {
    let [nx, ny, nz] = grid.extent();
    let mut sets = Sets((0..=runs.len()).collect());
    // Along each axis, the run that was last found. The next is seldom far from it.
    let mut found = [0; 3];
    for (index, run) in runs.iter().enumerate() {
        if run.links & ANCHORED != 0 {
            sets.join(index, runs.len());
        }
        let (Range { start, end }, cell) = (run.cells(), grid.cell_at(run.start as usize));
        for (axis, (stride, count)) in [(1, nx), (nx, ny), (nx * ny, nz)].into_iter().enumerate() {
            if run.links & (1 << axis) == 0 {
                continue;
            }
            // A link from the first cell of an axis is periodic.
            let first = if cell[axis] > 0 { start - stride } else { start + (count - 1) * stride };
            let end = first + if axis == 0 { 1 } else { end - start };
            let holds = |at: &usize| runs.get(*at).is_some_and(|run| run.cells().contains(&first));
            found[axis] = (found[axis]..found[axis] + 4)
                .find(holds)
                .unwrap_or_else(|| runs.partition_point(|run| run.cells().end <= first));
            let beside = (found[axis]..runs.len()).take_while(|&at| runs[at].cells().start < end);
            beside.for_each(|other| sets.join(index, other));
        }
    }
    sets
}

/// Disjoint sets. Each element leads towards the least of its set.
struct Sets(Vec<usize>);

impl Sets {
    fn root(&mut self, mut element: usize) -> usize {
        while self.0[element] != element {
            self.0[element] = self.0[self.0[element]];
            element = self.0[element];
        }
        element
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}
