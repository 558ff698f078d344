//! Copies between fields and a host application's buffers, which have no halo.

use super::boxes::{BoxMove, Placement};
use super::tiles;
use crate::gpu::Command;
use crate::{Effort, Error, Field, Result, Tuner};

impl Field {
    /// Queues a copy from your storage buffer, which holds a value for each cell with x fastest and no gaps.
    /// The values have the type that [`Field::buffers`] names.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the grid is on several devices, or the buffer is too small or not for storage.
    /// [`Error::Device`] for a buffer of another device.
    pub fn copy_from_buffer(&mut self, source: &wgpu::Buffer) -> Result<()> {
        self.copy_densely(source, true)
    }

    /// Queues a copy to such a buffer.
    ///
    /// # Errors
    /// As [`Field::copy_from_buffer`].
    pub fn copy_to_buffer(&self, destination: &wgpu::Buffer) -> Result<()> {
        self.copy_densely(destination, false)
    }

    fn copy_densely(&self, theirs: &wgpu::Buffer, is_inward: bool) -> Result<()> {
        let (grid, element_bytes) = (self.grid(), self.store.element_bytes);
        let (gpus, gpu) = (grid.gpus(), grid.gpus().first());
        if gpus.sites().len() > 1 {
            return Err(Error::Invalid(
                "one buffer cannot hold a field on several devices".to_owned(),
            ));
        }
        let theirs = gpu.borrow_buffer(
            (theirs, (grid.cells() * element_bytes) as u64),
            element_bytes,
            "the buffer",
        )?;
        if self.store.buffers.iter().any(|own| own.raw() == theirs.raw()) {
            return Err(Error::Invalid("the buffer is the field's own".to_owned()));
        }
        grid.check_len(theirs.bytes() as usize / element_bytes)?;
        let mover = tiles::choose(
            (gpus, &Tuner::new(Effort::Off)),
            &BoxMove::turning([1; 3]),
            element_bytes,
        )?;
        let dispatches = grid.local_parts().zip(&self.store.buffers).map(|((_, part), own)| {
            let dense =
                Placement::dense(grid.index_of(part.offset.into()), grid.extent(), [0, 1, 2]);
            let (extent, padded) = (part.layout.extent.into(), Placement::of(part));
            match is_inward {
                true => mover.dispatch(
                    gpu,
                    &BoxMove { extent, source: dense, destination: padded },
                    [&theirs, own],
                ),
                false => mover.dispatch(
                    gpu,
                    &BoxMove { extent, source: padded, destination: dense },
                    [own, &theirs],
                ),
            }
        });
        gpus.enqueue(&[Command::new(dispatches.collect::<Result<_>>()?, grid.cells() as u64 / 4)])
    }
}
