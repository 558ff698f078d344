//! The buffers of an array over a grid, whatever its elements mean.

use super::Grid;
use crate::Result;
use crate::gpu::{Buffer, Command, Dispatch, Gpu};

/// One buffer for each of this process's subdomains. Clones share them.
///
/// A buffer can hold several arrays one after the other, as planes, so that they take one binding.
#[derive(Debug, Clone)]
pub(crate) struct Store {
    pub grid: Grid,
    pub element_bytes: usize,
    pub buffers: Vec<Buffer>,
}

impl Store {
    /// Zeros. The caller has checked that there is room.
    pub fn new(grid: &Grid, element_bytes: usize, planes: usize) -> Result<Self> {
        let buffers = grid.local_parts().map(|(device, part)| {
            grid.gpus.local()[device]
                .buffer(part.layout.len as u64 * (element_bytes * planes) as u64)
        });
        Ok(Self { grid: grid.clone(), element_bytes, buffers: buffers.collect::<Result<_>>()? })
    }

    pub fn clear(&self) -> Result<Command> {
        self.on_each(|gpu, part| gpu.clear(&self.buffers[part]))
    }

    /// Copies this to `to`, or to its last planes if it has more.
    pub fn copy_to(&self, to: &Self) -> Result<Command> {
        self.on_each(|gpu, part| gpu.copy(&self.buffers[part], &to.buffers[part]))
    }

    fn on_each(&self, dispatch: impl Fn(&Gpu, usize) -> Result<Dispatch>) -> Result<Command> {
        let parts = self.grid.local_parts().enumerate();
        let dispatches =
            parts.map(|(part, (device, _))| dispatch(&self.grid.gpus.local()[device], part));
        let cost = self.grid.partition.most_cells_a_site() / 4;
        Ok(Command::new(dispatches.collect::<Result<_>>()?, cost))
    }
}
