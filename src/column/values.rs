//! A right-hand side or a solution of batched tridiagonal systems.

use super::Order;
use super::bundle::{Bundle, Form};
use crate::gpu::{Real, Underflow};
use crate::{Result, View, ViewMut};

/// One value for each level of each column, on the device: a right-hand side or a solution.
#[derive(Debug)]
pub struct Values {
    pub(super) bundle: Bundle,
    pub(super) order: Order,
}

impl Values {
    fn form(&self) -> Form<'static> {
        Form { name: "values", per_column: self.bundle.columns.levels, order: self.order }
    }

    /// Replaces the values.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for a wrong length or values that single precision would round to zeros, or a failure
    /// of the device.
    pub fn write<T: Real>(&mut self, values: &[T]) -> Result<()> {
        Underflow::of(self.bundle.columns.precision, values).check("the array")?;
        self.bundle.upload(0, self.form(), values)
    }

    /// Blocks, and writes the columns of the solve range into `values`.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for a wrong length, or a failure of the device.
    pub fn download_into<T: Real>(&self, values: &mut [T]) -> Result<()> {
        self.bundle.download(0, self.form(), values)
    }

    /// For [`copy`](crate::copy) to read. In either order, x is the level and y the column.
    pub fn view(&self) -> View<'_> {
        self.bundle.view(0, self.form())
    }

    /// For [`copy`](crate::copy) to write.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        self.bundle.view(0, self.form())
    }
}

impl<'a> From<&'a Values> for View<'a> {
    fn from(values: &'a Values) -> Self {
        values.view()
    }
}

impl<'a> From<&'a mut Values> for ViewMut<'a> {
    fn from(values: &'a mut Values) -> Self {
        values.view_mut()
    }
}
