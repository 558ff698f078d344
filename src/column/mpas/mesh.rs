//! The grid's arrays, which are uploaded once.

use super::Array;
use super::store::Store;
use crate::column::Columns;
use crate::gpu::Real;
use crate::{Result, View, ViewMut};

/// The arrays that do not change during a run.
///
/// The coefficients need `rdzw`, `rdzu`, `fzm`, `fzp` and `zz`. The step needs `dss` in place of `rdzu`,
/// and honours `specZoneMaskCell` if it is given.
#[derive(Debug)]
pub struct Mesh {
    pub(in crate::column) store: Store,
}

impl Mesh {
    /// Starts empty. Memory is allocated as arrays are uploaded.
    pub fn new(columns: &Columns) -> Self {
        let groups: Vec<_> = Array::MESH.chunks(1).collect();
        Self { store: Store::new(columns, "Mesh", &groups) }
    }

    /// Uploads one of its arrays, as it lies in MPAS's memory.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for another array, a wrong length, or a profile that is
    /// not finite where it is read. Others come from allocating.
    pub fn write<T: Real>(&mut self, array: Array, values: &[T]) -> Result<()> {
        self.store.upload(array, values)
    }

    /// One of its arrays on the device, for [`copy`](crate::copy) or your own shaders to read. x is the level and y the
    /// column.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for an array that it does not have, or that is the same for all
    /// columns.
    pub fn view(&self, array: Array) -> Result<View<'_>> {
        self.store.view(array)
    }

    /// One of its arrays on the device, to fill in place of an upload. An array that is new is zero.
    ///
    /// # Errors
    /// As [`Mesh::view`]. Others come from allocating.
    pub fn view_mut(&mut self, array: Array) -> Result<ViewMut<'_>> {
        self.store.view_mut(array)
    }
}
