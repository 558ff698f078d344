//! Cells' relative widths on the device, and the tables that hold such values.

use super::{Bind, Grid};
use crate::gpu::{Shader, Shared};
use crate::{Error, Result};

/// What shaders/grid/volumes.wgsl reads. Even cells need nothing.
#[derive(Debug, Clone)]
pub(crate) struct Volumes(Option<Shared>);

impl Volumes {
    pub fn of(grid: &Grid) -> Result<Self> {
        if !grid.is_uneven() {
            return Ok(Self(None));
        }
        Self::with(grid, [0, 1, 2].map(|axis| grid.relative_widths(axis)))
    }

    /// As [`Volumes::of`], without what lies beyond the sides.
    pub fn inside(grid: &Grid) -> Result<Self> {
        Self::with(grid, [0, 1, 2].map(|axis| grid.relative_widths_inside(axis)))
    }

    fn with(grid: &Grid, widths: [Vec<f64>; 3]) -> Result<Self> {
        let thinnest = (0..3).map(|axis| grid.relative_range(axis)[0]).product();
        grid.number_type().normal("the least volume of a cell over the mean", thinnest)?;
        let rows = 0..grid.extent().into_iter().fold(0, usize::max) + 2;
        let row = |row: usize| widths.each_ref().map(|all| all[(row + all.len() - 1) % all.len()]);
        grid.table("the widths", &rows.flat_map(row).collect::<Vec<_>>()).map(|it| Self(Some(it)))
    }

    pub fn added_to(&self, shader: Shader) -> Shader {
        shader.import(if self.0.is_some() { "grid/uneven" } else { "grid/even" })
    }

    pub fn binding(&self) -> Option<(&'static str, Bind<'_>)> {
        self.0.as_ref().map(|table| ("relative_widths", table.into()))
    }
}

impl Grid {
    /// Every device's copy of `values`, which are called `what`.
    pub(crate) fn table(&self, what: &str, values: &[f64]) -> Result<Shared> {
        self.table_of_bytes(what, &self.number_type().encoded(values))
    }

    pub(crate) fn table_of_bytes(&self, what: &str, bytes: &[u8]) -> Result<Shared> {
        let (gpus, needed) = (self.gpus(), bytes.len() as u64);
        if needed > gpus.binding_bytes() {
            return Err(Error::TooLarge {
                what: format!("{what} of {self}"),
                needed: needed.into(),
                limit: gpus.binding_bytes(),
                limit_name: "the largest buffer".to_owned(),
            });
        }
        let table = gpus.shared(needed.max(16))?;
        table.write(bytes).map(|()| table)
    }
}
