//! An array in pencils along one axis.

use std::sync::Arc;

use super::shape::{Orientation, Shape};
use crate::array::{ElementType, Host, Region, Store, View, ViewMut};
use crate::exchange::array::{decode, encode};
use crate::grid::Placement;
use crate::{Axis, Boundary, Corners, Element, HaloArray, HaloExchange, Result, Sides};

/// One element for each cell, in [`Pencils`](super::Pencils) along one axis.
///
/// The array's own methods speak of x, y and z, whichever axis is fastest on the device.
#[derive(Debug)]
pub struct PencilArray<T> {
    pub(super) shape: Arc<Shape>,
    axis: Axis,
    stored: HaloArray<T>,
}

impl<T: Element> PencilArray<T> {
    pub(super) fn new(shape: &Arc<Shape>, axis: Axis) -> Result<Self> {
        Ok(Self { shape: shape.clone(), axis, stored: HaloArray::on(&shape.along(axis)?.grid)? })
    }

    pub(super) fn orientation(&self) -> &Orientation {
        &self.shape.orientations[self.axis as usize]
    }

    pub(crate) fn store(&self) -> &Store {
        &self.stored.store
    }

    /// The axes from fastest to slowest. The first is the one that the pencils lie along.
    pub fn order(&self) -> [Axis; 3] {
        self.orientation().order.map(|axis| Axis::ALL[axis])
    }

    /// This array's memory as an array whose x, y and z are the axes of [`PencilArray::order`], for its
    /// [`HaloArray::buffers`]. Without a halo, a pencil fills its buffer from the start with no gaps.
    pub fn stored(&self) -> &HaloArray<T> {
        &self.stored
    }

    /// A view for [`copy`](crate::copy) to read.
    pub fn view(&self) -> View<'_> {
        self.viewed()
    }

    /// A view for [`copy`](crate::copy) to write.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        self.viewed()
    }

    fn viewed<const IS_MUT: bool>(&self) -> View<'_, IS_MUT> {
        let stored = self.store().view::<IS_MUT>(0, ElementType::of::<T>());
        View { arrangement: self.orientation().arrangement(), ..stored }
    }

    /// Sets this process's cells to `value([x, y, z])`. It spoils the ghost cells.
    ///
    /// # Errors
    /// If a device fails.
    pub fn write_with(&mut self, mut value: impl FnMut([usize; 3]) -> T) -> Result<()> {
        let along = self.orientation();
        let fill = |[first, y, z]: [usize; 3], row: &mut [T]| {
            (first..).zip(row).for_each(|(x, own)| *own = value(along.unpermuted([x, y, z])));
        };
        self.store().write_rows(0, fill, encode)
    }

    /// Replaces this process's cells as they are [stored](PencilArray::stored): the x, y and z of `region` are the axes
    /// of [`PencilArray::order`]. It spoils the ghost cells.
    ///
    /// # Errors
    /// As [`HaloArray::write_own`].
    pub fn write_stored(&mut self, values: &[T], region: Region) -> Result<()> {
        self.stored.write_own(values, region)
    }

    /// Deals out rank 0's whole array, as [`HaloArray::scatter`] does: x is fastest in `values`.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if there is not one value for each cell, or a failure of a
    /// device.
    pub fn scatter(&mut self, values: &[T]) -> Result<()> {
        let grid = &self.shape.orientations[0].grid;
        grid.check_len(grid.gpus().lead_decides(|| Ok(values.len()))?)?;
        let (on_host, mut run) =
            (Placement::dense(0, self.store().grid.extent(), self.host_order()), Vec::new());
        self.store().write_runs(0, Host::Lead, move |first, bytes| {
            let along = values[on_host.index(first)..].iter().step_by(on_host.strides[0]);
            run.clear();
            run.extend(along.take(bytes.len() / size_of::<T>()));
            encode::<T>(&run, bytes);
        })
    }

    /// The whole array on rank 0, x fastest and without ghosts. The other ranks get `None`.
    ///
    /// # Errors
    /// If a device fails.
    pub fn gather(&self) -> Result<Option<Vec<T>>> {
        self.store().read_in_order(0, Host::Lead, self.host_order(), decode)
    }

    /// Plans the filling of its ghost cells, with `sides` for x, y and z. Between fixed values in a corner,
    /// the later axis of [`PencilArray::order`] wins.
    ///
    /// # Errors
    /// As [`HaloExchange::new`].
    pub fn halo_exchange(
        &self,
        sides: Sides<Boundary<T>>,
        corners: Corners,
    ) -> Result<HaloExchange> {
        HaloExchange::new(
            &[(&self.stored, Sides(self.order().map(|axis| sides.of(axis))))],
            corners,
        )
    }

    /// The stored axes that are x, y and z.
    fn host_order(&self) -> [usize; 3] {
        self.orientation().unpermuted([0, 1, 2])
    }
}

impl<'a, T: Element> From<&'a PencilArray<T>> for View<'a> {
    fn from(array: &'a PencilArray<T>) -> Self {
        array.view()
    }
}

impl<'a, T: Element> From<&'a mut PencilArray<T>> for ViewMut<'a> {
    fn from(array: &'a mut PencilArray<T>) -> Self {
        array.view_mut()
    }
}
