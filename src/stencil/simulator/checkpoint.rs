//! Saves a stencil's run, and takes it up again.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Simulator;
use crate::array::Host;
use crate::array::checkpoint::{self, Contents};
use crate::{Grid, Result};

#[derive(Serialize, Deserialize)]
struct Saved {
    steps: u64,
    time: f64,
    fixed_dt: Option<f64>,
    /// Saved because a step finds the dt limit with other roundings than a survey would.
    limit: Option<f64>,
    parameters: BTreeMap<String, f64>,
    /// Older files lack the spacing.
    spacing: Option<[f64; 3]>,
    /// `None` for even cells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unevenness: Option<[f64; 3]>,
}

/// For each axis, a mean of the widths' departures that hardly any other widths share.
fn unevenness(grid: &Grid) -> [f64; 3] {
    [0, 1, 2].map(|axis| {
        let widths =
            if grid.is_uneven_along(axis) { grid.relative_widths(axis) } else { Vec::new() };
        let share = |(cell, width): (u32, f64)| (width - 1.0) * f64::from(cell).sin();
        (1..).zip(widths).map(share).sum::<f64>() / grid.extent()[axis] as f64
    })
}

impl Simulator {
    /// Writes the variables, the coefficients, the parameters, the time and dt. The file appears whole or not at all. All ranks
    /// call it, and rank 0 writes.
    ///
    /// # Errors
    /// [`Error::Write`](crate::Error::Write), after which the run can go on, or a failure of a device.
    pub fn save_checkpoint(&self, path: impl AsRef<Path>) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let Self { steps, time, fixed_dt, .. } = *self;
        let limit = self.limit.filter(|limit| limit.is_finite());
        let parameters = self.kernels.stencil.parameters.0.iter().cloned().collect();
        let grid = &self.kernels.grid;
        let (spacing, unevenness) =
            (Some(grid.checked_spacing()?), grid.is_uneven().then(|| unevenness(grid)));
        let saved = Saved { steps, time, fixed_dt, limit, parameters, spacing, unevenness };
        let contents = self.contents();
        let planes = contents.arrays.iter().map(|name| self.kernels.array(name, self.parity));
        let planes = planes.collect::<Result<Vec<_>>>()?;
        checkpoint::save(path.as_ref(), contents, saved, &planes)
    }

    /// Restores what [`Simulator::save_checkpoint`] wrote, on any split. With the same stencil, devices and
    /// [`Simulator::variant`], the calls that follow give the bits that they would have given after the save.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), which changes nothing, for a file that is missing or damaged,
    /// or has other cells, spacing, variables or parameters. Or a failure of a device.
    pub fn load_checkpoint(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (path, grid) = (path.as_ref(), &self.kernels.grid);
        let (saved, arrays) = checkpoint::load::<Saved>(grid.gpus(), path, &self.contents())?;
        let (spacing, axes) = (grid.checked_spacing()?, grid.axes());
        // The same spacing may have been worked out another way.
        let differs =
            |theirs: &[f64; 3]| (0..axes).any(|a| (theirs[a] / spacing[a] - 1.0).abs() > 1e-12);
        if let Some(theirs) = saved.spacing.filter(differs) {
            let reason =
                format!("its spacing is {:?}, not {:?}", &theirs[..axes], &spacing[..axes]);
            return Err(checkpoint::refusal(path, &reason));
        }
        let mut pairs = saved.unevenness.unwrap_or_default().into_iter().zip(unevenness(grid));
        if pairs.any(|(theirs, ours)| (theirs - ours).abs() > 1e-12) {
            return Err(checkpoint::refusal(path, "its cells have other widths"));
        }
        let (ours, theirs) = (&self.kernels.stencil.parameters.0, &saved.parameters);
        if ours.len() != theirs.len() || !ours.iter().all(|(name, _)| theirs.contains_key(name)) {
            return Err(checkpoint::refusal(
                path,
                &format!("its parameters are {:?}", theirs.keys()),
            ));
        }
        for (name, &value) in theirs {
            grid.number_type().finite(&format!("the parameter `{name}`"), value)?;
        }
        self.set_dt(saved.fixed_dt)?;
        theirs.iter().try_for_each(|(name, &value)| self.set_parameter(name, value))?;
        for (name, values) in self.contents().arrays.iter().zip(&arrays) {
            let (field, plane) = self.for_writing(name)?;
            field.write_plane(plane, Host::Lead, values)?;
        }
        (self.steps, self.time, self.limit) = (saved.steps, saved.time, None);
        // The saved limit may be that of another WGSL or safety factor. A fault shows at the next step.
        if let (Some(saved), Ok(surveyed)) = (saved.limit, self.dt_limit())
            && (saved / surveyed - 1.0).abs() < 1e-4
        {
            self.limit = Some(saved);
        }
        Ok(())
    }

    fn contents(&self) -> Contents {
        let arrays = self.kernels.stencil.arrays().map(|(name, _)| name.clone()).collect();
        Contents { kind: "stencil".to_owned(), cells: self.kernels.grid.extent(), arrays }
    }
}
