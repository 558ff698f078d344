//! The ways into and out of a simulator's variables and coefficients.

use super::Simulator;
use crate::Result;
use crate::array::{Field, Host, View, ViewMut};

impl Simulator {
    /// Replaces a variable or a coefficient, as [`Field::write`] does.
    ///
    /// # Errors
    /// As [`Field::write`], or [`Error::Invalid`](crate::Error::Invalid) if there is no such variable.
    pub fn write(&mut self, variable: &str, values: &[f64]) -> Result<()> {
        self.for_writing(variable)
            .and_then(|(field, plane)| field.write_checked(plane, Host::Owner, values))
    }

    /// Replaces a variable by rank 0's values, as [`Field::scatter`] does.
    ///
    /// # Errors
    /// As [`Simulator::write`].
    pub fn scatter(&mut self, variable: &str, values: &[f64]) -> Result<()> {
        self.for_writing(variable)
            .and_then(|(field, plane)| field.write_checked(plane, Host::Lead, values))
    }

    /// Replaces a variable a piece of a row at a time, as [`Field::write_rows`] does.
    ///
    /// # Errors
    /// As [`Simulator::write`].
    pub fn write_rows(
        &mut self,
        variable: &str,
        fill: impl FnMut([usize; 3], &mut [f64]),
    ) -> Result<()> {
        self.for_writing(variable).and_then(|(field, plane)| field.write_checked_rows(plane, fill))
    }

    /// A variable over the whole grid, x fastest and without ghosts, on every rank.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if there is no such variable, or a failure of a device.
    pub fn download(&self, variable: &str) -> Result<Vec<f64>> {
        self.read(variable, Host::Every).map(Option::unwrap_or_default)
    }

    /// As [`Simulator::download`], on rank 0. The other ranks get `None`.
    ///
    /// # Errors
    /// As [`Simulator::download`].
    pub fn gather(&self, variable: &str) -> Result<Option<Vec<f64>>> {
        self.read(variable, Host::Lead)
    }

    /// Shows this process's cells of a variable to `read`, as [`Field::read_rows`] does.
    ///
    /// # Errors
    /// As [`Simulator::download`].
    pub fn read_rows(&self, variable: &str, read: impl FnMut([usize; 3], &[f64])) -> Result<()> {
        let (field, plane) = self.kernels.array(variable, self.parity)?;
        field.read_plane_rows(plane, read)
    }

    fn read(&self, variable: &str, host: Host) -> Result<Option<Vec<f64>>> {
        self.kernels
            .array(variable, self.parity)
            .and_then(|(field, plane)| field.read_plane(plane, host))
    }

    /// A variable or a coefficient as it is now, for [`copy`](crate::copy) to read.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if there is no such variable.
    pub fn view(&self, variable: &str) -> Result<View<'_>> {
        self.kernels.array(variable, self.parity).map(|(field, plane)| field.plane(plane))
    }

    /// A variable or a coefficient, for [`copy`](crate::copy) to write.
    ///
    /// # Errors
    /// As [`Simulator::view`].
    pub fn view_mut(&mut self, variable: &str) -> Result<ViewMut<'_>> {
        self.for_writing(variable).map(|(field, plane)| field.plane(plane))
    }

    pub(super) fn for_writing(&mut self, variable: &str) -> Result<(&Field, usize)> {
        self.limit = None;
        self.has_coefficient_halos &= self.kernels.stencil.plane_of(variable).is_ok();
        self.kernels.array(variable, self.parity)
    }
}
