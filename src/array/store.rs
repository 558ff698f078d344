//! The buffers of an array over a grid, whatever its elements mean.

use super::{Arrangement, ElementType, View};
use crate::Result;
use crate::gpu::{Buffer, Command, Dispatch, Gpu};
use crate::grid::{Grid, Subdomain};

/// One buffer for each of this process's subdomains. Clones share them.
///
/// A buffer can hold several arrays one after the other, as planes, so that they take one binding.
#[derive(Debug, Clone)]
pub(crate) struct Store {
    pub grid: Grid,
    pub element_bytes: usize,
    pub buffers: Vec<Buffer>,
}

/// One subdomain of an array, to bind in your own shaders.
///
/// Cell (x, y, z), counted from the subdomain's first, is element `origin + x + y * pitch + z * slice`.
/// Ghost cells have indices below 0, or past the last cell's. Write to no other element, nor to the ghost
/// cells of a [`Field`](crate::Field).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct SubdomainBuffer<'a> {
    /// The cells that the buffer holds.
    pub subdomain: Subdomain,
    /// The device that the buffer is on.
    pub device: &'a wgpu::Device,
    /// The queue that our work goes to. Your own submissions keep their order with it, except within
    /// [`Gpus::batch`](crate::Gpus::batch).
    pub queue: &'a wgpu::Queue,
    /// A buffer that can be bound as storage, and copied from and to.
    pub buffer: &'a wgpu::Buffer,
    /// The element of the first cell.
    pub origin: usize,
    /// The elements from one row to the next.
    pub pitch: usize,
    /// The elements from one slice to the next.
    pub slice: usize,
}

pub(super) fn has_repeats<T: Ord>(mut items: Vec<T>) -> bool {
    items.sort_unstable();
    items.windows(2).any(|pair| pair[0] == pair[1])
}

impl Store {
    /// A store of zeros. The caller has checked that there is room.
    pub fn new(grid: &Grid, element_bytes: usize, planes: usize) -> Result<Self> {
        let buffers = grid.local_parts().map(|(device, part)| {
            grid.gpus().local()[device]
                .buffer(part.layout.len as u64 * (element_bytes * planes) as u64)
        });
        Ok(Self { grid: grid.clone(), element_bytes, buffers: buffers.collect::<Result<_>>()? })
    }

    /// Each buffer with its device: wgpu calls two buffers equal if they have the same number, even in
    /// different instances.
    pub fn identities(&self) -> Vec<(usize, &wgpu::Buffer)> {
        self.grid
            .local_parts()
            .zip(&self.buffers)
            .map(|((device, _), buffer)| (device, buffer.raw()))
            .collect()
    }

    pub fn shares_memory_with(&self, other: &Self) -> bool {
        let mut all = self.identities();
        all.extend(other.identities());
        has_repeats(all)
    }

    pub fn subdomain_buffers(&self) -> Vec<SubdomainBuffer<'_>> {
        let grid = &self.grid;
        let parts = grid.partition().local.clone().zip(grid.local_parts()).zip(&self.buffers);
        let described = parts.map(|((index, (device, part)), buffer)| {
            let (device, queue) = grid.gpus().local()[device].handles();
            let [origin, pitch, slice] = [part.layout.origin, part.layout.pitch, part.layout.slice]
                .map(|size| size as usize);
            let subdomain = grid.subdomain(index);
            SubdomainBuffer {
                subdomain,
                device,
                queue,
                buffer: buffer.exposed(),
                origin,
                pitch,
                slice,
            }
        });
        described.collect()
    }

    pub fn view<const IS_MUT: bool>(&self, plane: usize, element: ElementType) -> View<'_, IS_MUT> {
        let arrangement = Arrangement::of(&self.grid, plane);
        View::new(self.grid.gpus(), &self.buffers, self.grid.kept(), element, arrangement)
    }

    pub fn clear(&self) -> Result<Command> {
        self.on_each(|gpu, part| gpu.clear(&self.buffers[part]))
    }

    /// Copies this store to `to`, or to its last planes if it has more.
    pub fn copy_to(&self, to: &Self) -> Result<Command> {
        self.on_each(|gpu, part| gpu.copy(&self.buffers[part], &to.buffers[part]))
    }

    fn on_each(&self, dispatch: impl Fn(&Gpu, usize) -> Result<Dispatch>) -> Result<Command> {
        let parts = self.grid.local_parts().enumerate();
        let dispatches =
            parts.map(|(part, (device, _))| dispatch(&self.grid.gpus().local()[device], part));
        let cost = self.grid.partition().most_cells_per_site() / 4;
        Ok(Command::new(dispatches.collect::<Result<_>>()?, cost))
    }
}
