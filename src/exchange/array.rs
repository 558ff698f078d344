//! Arrays with halos, for kernels of the caller's own.

use std::marker::PhantomData;

use super::Element;
use crate::array::{ElementType, Host, Region, Store, SubdomainBuffer, View, ViewMut};
use crate::gpu::{Mapped, Piece, TRANSFER_BYTES};
use crate::grid::Grid;
use crate::{Error, Result};

/// One element for each cell of a [`Grid`], with ghost cells round each subdomain for a
/// [`HaloExchange`](crate::HaloExchange) to fill.
#[derive(Debug)]
pub struct HaloArray<T> {
    pub(super) store: Store,
    element: PhantomData<T>,
}

impl<T: Element> HaloArray<T> {
    /// Zeros on the subdomains of `grid`, with `depth` layers of ghost cells along each axis, x first.
    /// A depth may be 0. The grid's precision plays no part.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there is a depth for each axis; [`Error::TooLarge`] or
    /// [`Error::OutOfMemory`].
    pub fn new(grid: &Grid, depth: impl AsRef<[usize]>) -> Result<Self> {
        let grid = grid.with_halo(grid.for_each_axis(depth.as_ref(), 0, "the halo")?);
        let what = || format!("an array of {grid} with its halo");
        grid.check_bytes(size_of::<T>(), 1, 1, what)?;
        Self::on(&grid)
    }

    /// Zeros with the halo and the layout that `grid` has. The caller has checked that there is room.
    pub(super) fn on(grid: &Grid) -> Result<Self> {
        Ok(Self { store: Store::new(grid, size_of::<T>(), 1)?, element: PhantomData })
    }

    /// The layers of ghost cells along x, y and z.
    pub fn halo_depth(&self) -> [usize; 3] {
        self.store.grid.partition().halo.into()
    }

    /// Deals out rank 0's whole array, x fastest and without ghosts.
    /// It spoils the ghost cells. The other ranks' `values` are not read, and may be empty.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is not one value for each cell, or a failure of a device.
    pub fn scatter(&mut self, values: &[T]) -> Result<()> {
        self.store.write(0, Host::Lead, values, encode)
    }

    /// Replaces the values a piece of a row at a time, as [`Field::write_rows`](crate::Field::write_rows)
    /// does. It spoils the ghost cells.
    ///
    /// # Errors
    /// If a device fails.
    pub fn write_rows(&mut self, fill: impl FnMut([usize; 3], &mut [T])) -> Result<()> {
        self.store.write_rows(0, fill, encode)
    }

    /// Replaces this process's cells, as [`Field::write_own`](crate::Field::write_own) does. It spoils the ghost cells.
    ///
    /// # Errors
    /// As [`Field::write_own`](crate::Field::write_own).
    pub fn write_own(&mut self, values: &[T], region: Region) -> Result<()> {
        self.store.write_own(values, region, encode)
    }

    /// Reads this process's cells, as [`Field::read_own`](crate::Field::read_own) does. [`HaloArray::padded`] also
    /// gives the ghost cells.
    ///
    /// # Errors
    /// As [`Field::read_own`](crate::Field::read_own).
    pub fn read_own(&self, values: &mut [T], region: Region) -> Result<()> {
        self.store.read_own(values, region, decode)
    }

    /// As [`Grid::own_region`].
    pub fn own_region(&self) -> Region {
        self.store.grid.own_region()
    }

    /// The whole array on rank 0, x fastest and without ghosts. The other ranks get `None`.
    ///
    /// # Errors
    /// If a device fails.
    pub fn gather(&self) -> Result<Option<Vec<T>>> {
        self.store.read(0, Host::Lead, decode)
    }

    /// A view for [`copy`](crate::copy) to read.
    pub fn view(&self) -> View<'_> {
        self.store.view(0, ElementType::of::<T>())
    }

    /// A view for [`copy`](crate::copy) to write. A copy leaves the ghost cells as they are.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        self.store.view(0, ElementType::of::<T>())
    }

    /// This process's subdomains.
    pub fn buffers(&self) -> Vec<SubdomainBuffer<'_>> {
        self.store.subdomain_buffers()
    }

    /// One of this process's subdomains with its ghost cells, x fastest. `subdomain` is a
    /// [`Subdomain::index`](crate::Subdomain::index).
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is not this process's, or a failure of the device.
    pub fn padded(&self, subdomain: usize) -> Result<Vec<T>> {
        let (grid, local) = (&self.store.grid, self.store.grid.partition().local.clone());
        let own = local.clone().position(|index| index == subdomain).ok_or_else(|| {
            Error::Invalid(format!("this process has subdomains {local:?}, and not {subdomain}"))
        })?;
        let ((device, part), buffer) =
            (grid.local_parts().nth(own).expect("it is local"), &self.store.buffers[own]);
        let mut stored = vec![T::zeroed(); buffer.bytes() as usize / size_of::<T>()];
        let pieces =
            Piece::covering(device, buffer, stored.chunks_mut(TRANSFER_BYTES / size_of::<T>()));
        grid.gpus().download(pieces.collect(), |values, bytes| decode(bytes, values))?;
        let [hx, hy, hz] = self.halo_depth().map(|depth| depth as isize);
        let [nx, ny, nz] = part.layout.extent.to_array().map(|cells| cells as isize);
        let rows = (-hz..nz + hz).flat_map(|z| (-hy..ny + hy).map(move |y| (y, z)));
        let row =
            |(y, z)| &stored[part.layout.index([-hx, y, z])..part.layout.index([nx + hx, y, z])];
        Ok(rows.flat_map(row).copied().collect())
    }
}

pub(super) fn encode<T: Element>(values: &[T], mut bytes: Mapped<'_>) {
    bytes.copy_from_slice(bytemuck::cast_slice(values));
}

pub(super) fn decode<T: Element>(bytes: &[u8], values: &mut [T]) {
    bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
}

impl<'a, T: Element> From<&'a HaloArray<T>> for View<'a> {
    fn from(array: &'a HaloArray<T>) -> Self {
        array.view()
    }
}

impl<'a, T: Element> From<&'a mut HaloArray<T>> for ViewMut<'a> {
    fn from(array: &'a mut HaloArray<T>) -> Self {
        array.view_mut()
    }
}
