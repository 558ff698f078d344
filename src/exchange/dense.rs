//! Copies between fields and a host application's buffers, which have no halo.

use super::copy;
use crate::array::{Arrangement, Block};
use crate::grid::Placement;
use crate::{Error, Field, Result, View};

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

    /// Queues a copy to your storage buffer, which is laid out as for [`Field::copy_from_buffer`].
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
            theirs,
            (grid.cells() * element_bytes) as u64,
            element_bytes,
            "the buffer",
        )?;
        if self.store.buffers.iter().any(|own| own.raw() == theirs.raw()) {
            return Err(Error::Invalid("the buffer is the field's own".to_owned()));
        }
        grid.check_len(theirs.bytes() as usize / element_bytes)?;
        let (first, extent) = ([0; 3], grid.extent());
        let placement = Placement::dense(0, extent, [0, 1, 2]);
        let blocks = vec![Block { site: 0, buffer: 0, first, extent, placement }];
        let (buffers, element) = ([theirs], self.view().element);
        let dense = Arrangement { extent, blocks };
        match is_inward {
            true => copy(View::new(gpus, &buffers, grid.kept(), element, dense), self.plane(0)),
            false => copy(self, View::new(gpus, &buffers, grid.kept(), element, dense)),
        }
    }
}
