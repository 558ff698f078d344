//! A rank's cells in runs along x, each labelled with the connected piece that it lies in.
//!
//! The device says what each cell is joined to. The host merges runs of like cells, so its work grows with the walls
//! and not with the cells between them. Each rank joins its own runs, and all learn only which sets meet at the cuts.

use std::ops::Range;

use super::Discretisation;
use super::disjoint_sets::DisjointSets;
use super::flags::{Outbox, neighbour, read_flags};
use crate::Result;
use crate::gpu::Kernel;
use crate::grid::{Bind, Grid};

const LINKS: Kernel = Kernel("solve/operator/links");

/// Bits 0 to 2 say that a cell is joined to the one before it along x, y and z. This one says that it has
/// a shift, a face that draws it to a value, or a velocity.
const ANCHORED: u32 = 8;
/// The cell is joined to nothing, and has no shift.
const VOID: u32 = 16;

/// A set's first cell plus one, or 0 for all sets that are anchored.
type Label = u64;

fn label_of(first_cell: usize) -> Label {
    first_cell as Label + 1
}

/// Cells that follow one another in a subdomain's row, and have the same links.
#[derive(Debug, Clone, Copy)]
pub(super) struct Run {
    start: usize,
    length: u32,
    links: u32,
}

impl Run {
    /// As indices of the host's arrays.
    pub fn cells(self) -> Range<usize> {
        self.start..self.start + self.length as usize
    }

    pub fn is_void(self) -> bool {
        self.links & VOID != 0
    }
}

/// This rank's runs, in the order of their cells.
pub(super) struct Runs {
    all: Vec<Run>,
    /// An element for each run, and one more for whatever anchors them.
    sets: DisjointSets,
}

impl Runs {
    /// `matrix` binds the operator's own weights and velocities, from which held cells have been eliminated.
    pub fn read(
        discretisation: &Discretisation,
        has_shift_field: bool,
        matrix: Vec<(&str, Bind<'_>)>,
    ) -> Result<Self> {
        let (grid, mut all) = (discretisation.grid(), Vec::new());
        let shader = discretisation.shader(LINKS).constant("SHIFT_FIELD", has_shift_field);
        read_flags(grid, shader, "links", matrix, |cell, links| {
            let mut start = grid.index_of(cell);
            for run in links.chunk_by(|&before, &next| before == next && next & (1 | VOID) != 0) {
                all.push(Run { start, length: run.len() as u32, links: run[0] });
                start += run.len();
            }
        })?;
        all.sort_by_key(|run| run.start);
        Ok(Self { sets: DisjointSets::new(all.len() + 1), all })
    }

    /// The runs that nothing anchors, in order, each with the first cell of its piece. All void cells are one piece.
    pub fn unanchored(mut self, grid: &Grid) -> Result<impl Iterator<Item = (Run, usize)>> {
        let crossings = self.join_own(grid);
        let mut across_ranks = CrossRankSets::new(grid, self.labels_that_meet(grid, crossings)?)?;
        Ok((0..self.all.len()).filter_map(move |index| {
            let first_cell = across_ranks.least(self.label(index)).checked_sub(1)?;
            Some((self.all[index], first_cell as usize))
        }))
    }

    fn label(&mut self, run: usize) -> Label {
        let root = self.sets.root(run);
        if root == self.sets.root(self.all.len()) { 0 } else { label_of(self.all[root].start) }
    }

    /// The runs that have some of `cells`, which lie in one subdomain's row. The search starts at `hint`.
    fn covering(&self, cells: &Range<usize>, hint: usize) -> Range<usize> {
        let holds =
            |at: &usize| self.all.get(*at).is_some_and(|it| it.cells().contains(&cells.start));
        let first = (hint..hint + 4)
            .find(holds)
            .unwrap_or_else(|| self.all.partition_point(|run| run.cells().end <= cells.start));
        first..first + self.all[first..].iter().take_while(|run| run.start < cells.end).count()
    }

    /// Returns the runs that are joined to another rank's cells, with those cells.
    fn join_own(&mut self, grid: &Grid) -> Vec<(usize, Range<usize>)> {
        // Along each axis, the run that was last found. The next is seldom far from it.
        let (mut found, mut first_void, mut crossings) = ([0; 3], None, Vec::new());
        for (index, run) in self.all.iter().enumerate() {
            if run.links & ANCHORED != 0 {
                self.sets.join(index, self.all.len());
            } else if run.is_void() {
                self.sets.join(index, *first_void.get_or_insert(index));
            }
            let cell = grid.cell_at(run.start);
            for axis in (0..3).filter(|axis| run.links & (1 << axis) != 0) {
                let first = grid.index_of(neighbour(grid, cell, axis, 0));
                let before = first..first + if axis == 0 { 1 } else { run.cells().len() };
                let beside = self.covering(&before, found[axis]);
                if beside.is_empty() {
                    crossings.push((index, before));
                    continue;
                }
                found[axis] = beside.start;
                beside.for_each(|other| self.sets.join(index, other));
            }
        }
        crossings
    }

    /// Pairs of another rank's set and one of this rank's that are joined.
    fn labels_that_meet(
        &mut self,
        grid: &Grid,
        crossings: Vec<(usize, Range<usize>)>,
    ) -> Result<Vec<[Label; 2]>> {
        let mut outbox = Outbox::new(grid);
        for (run, cells) in crossings {
            let message = [cells.start as u64, cells.end as u64, self.label(run)];
            outbox.post(grid.cell_at(cells.start), message);
        }
        let mut pairs = Vec::new();
        for [start, end, theirs] in outbox.deliver()? {
            let beside = self.covering(&(start as usize..end as usize), 0);
            pairs.extend(beside.map(|run| [theirs, self.label(run)]));
        }
        // Every rank's void cells meet at a cell past the last.
        let void = self.all.iter().find(|run| run.is_void());
        pairs.extend(void.map(|run| [grid.cells(), run.start].map(label_of)));
        pairs.sort_unstable();
        pairs.dedup();
        Ok(pairs)
    }
}

/// All ranks' sets that meet another rank's.
struct CrossRankSets {
    /// In order, so that a root is the least.
    labels: Vec<Label>,
    sets: DisjointSets,
}

impl CrossRankSets {
    fn new(grid: &Grid, own: Vec<[Label; 2]>) -> Result<Self> {
        let pairs = grid.gpus().all_gather_concat(own)?;
        let mut labels = pairs.as_flattened().to_vec();
        labels.sort_unstable();
        labels.dedup();
        let mut sets = DisjointSets::new(labels.len());
        for pair in pairs {
            let [a, b] = pair.map(|wanted| labels.partition_point(|&label| label < wanted));
            sets.join(a, b);
        }
        Ok(Self { labels, sets })
    }

    /// The label of the whole piece that a rank's set lies in.
    fn least(&mut self, label: Label) -> Label {
        self.labels.binary_search(&label).map_or(label, |index| self.labels[self.sets.root(index)])
    }
}
