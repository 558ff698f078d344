//! Bits that a kernel sets for each cell, and that the hosts follow from cell to cell. Each rank has its own cells'.

use crate::Result;
use crate::array::{Host, Store};
use crate::gpu::Shader;
use crate::grid::{Bind, Grid, Sweep, Tiling};

/// Runs `shader`, which writes the flags as `name`. `read` gets each piece of this rank's rows, with its first cell.
pub(super) fn read_flags(
    grid: &Grid,
    shader: Shader,
    name: &str,
    inputs: Vec<(&str, Bind<'_>)>,
    mut read: impl FnMut([usize; 3], &[u32]),
) -> Result<()> {
    let flags = Store::new(grid, size_of::<u32>(), 1)?;
    let bindings = [inputs, vec![(name, Bind::Parts(&flags.buffers))]].concat();
    grid.gpus().submit(&Sweep::new(grid, shader, Tiling::default_for(grid))?.bind(&bindings)?)?;
    flags.read_rows(0, Host::Owner, |cell, bytes| read(cell, &bytemuck::pod_collect_to_vec(bytes)))
}

/// The cell beyond the low (0) or high (1) face. Every axis wraps round, since flags lead only across periodic sides.
pub(super) fn neighbour(grid: &Grid, mut cell: [usize; 3], axis: usize, end: usize) -> [usize; 3] {
    let count = grid.extent()[axis];
    cell[axis] = (cell[axis] + count + 2 * end - 1) % count;
    cell
}

/// Messages for the ranks that hold certain cells.
pub(super) struct Outbox<'a, T> {
    grid: &'a Grid,
    by_rank: Vec<Vec<T>>,
}

impl<'a, T: bytemuck::Pod> Outbox<'a, T> {
    pub fn new(grid: &'a Grid) -> Self {
        Self { grid, by_rank: vec![Vec::new(); grid.gpus().ranks().map_or(1, |it| it.count())] }
    }

    pub fn post(&mut self, cell: [usize; 3], message: T) {
        let partition = self.grid.partition();
        let site = partition.parts[partition.part_at(cell)].site;
        self.by_rank[self.grid.gpus().sites()[site].rank].push(message);
    }

    /// An all-to-all: every rank must call this, and each gets the messages for its own cells.
    pub fn deliver(self) -> Result<Vec<T>> {
        Ok(self.grid.gpus().all_to_all(self.by_rank)?.concat())
    }
}
