//! The grid's arrays, which are uploaded once.

use super::Array;
use super::store::Store;
use crate::Result;
use crate::column::Columns;
use crate::gpu::Real;

/// The arrays that do not change during a run.
///
/// The coefficients need `rdzw`, `rdzu`, `fzm`, `fzp` and `zz`. The step needs `dss` in place of `rdzu`,
/// and honours `specZoneMaskCell` if it is given.
#[derive(Debug)]
pub struct Mesh {
    pub(super) store: Store,
}

impl Mesh {
    /// It allocates as arrays are uploaded.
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
}
