//! Turns a fault that the devices found into an error that names the cell.

use super::clock::{NOT_FINITE, OVERREACH};
use super::kernels::Kernels;
use crate::{Corners, Error, Result};

/// Searches a state that has just been surveyed for the cell at fault.
pub(super) struct FaultLocator<'a> {
    pub kernels: &'a Kernels,
    pub parity: usize,
    pub steps: u64,
}

impl FaultLocator<'_> {
    pub fn diagnose(&self, fault: u32) -> Result<Error> {
        let (stencil, state) = (&self.kernels.stencil, &self.kernels.states[self.parity]);
        // A negative value is the likely cause of a bad limit, but a lesser matter than NaN.
        for (plane, (name, _)) in stencil.variables.iter().enumerate() {
            let checks_sign = fault != NOT_FINITE && stencil.non_negative.contains(name);
            let is_bad = |_, value: f64| !value.is_finite() || checks_sign && value < 0.0;
            if let Some((cell, value)) = state.find(plane, is_bad)? {
                return Ok(self.unhealthy(name, cell, value));
            }
        }
        // Below this a limit's reciprocal may overflow.
        self.limit_error(2_f64.powi(-self.kernels.grid.number_type().safe_exponent()))
    }

    /// Names the first cell whose limit is NaN, or no more than `least`.
    pub fn limit_error(&self, least: f64) -> Result<Error> {
        let found = self
            .kernels
            .scratch(self.parity)
            .find(0, |_, limit| limit.is_nan() || limit <= least)?;
        let in_no_cell = || Error::Device("it reported a fault that is in no cell".to_owned());
        Ok(found.map_or_else(in_no_cell, |(cell, value)| self.unhealthy("dt_limit", cell, value)))
    }

    fn unhealthy(&self, name: &str, cell: [usize; 3], value: f64) -> Error {
        let cell = cell[..self.kernels.grid.axes()].to_vec();
        Error::Unhealthy { variable: name.to_owned(), cell, value, steps: self.steps }
    }
}

/// The error for a `fault` that spoils a simulation for good.
pub(super) fn overreach(kernels: &Kernels, fault: u32) -> Option<Error> {
    (fault == OVERREACH).then(|| {
        let depth = &kernels.grid.partition().halo.to_array()[..kernels.grid.axes()];
        let diagonal = match kernels.stencil.corners {
            Corners::Filled => "",
            Corners::Untouched => ", or a diagonal one without `Corners::Filled`",
        };
        let message =
            format!("the WGSL read a cell beyond the stencil's depth of {depth:?}{diagonal}");
        Error::Wgsl { line: None, message }
    })
}
