//! Fields: one value for each cell, on the device.

use super::{Grid, Sweep, Tiling};
use crate::gpu::{Buffer, Kernel, Program, wgsl};
use crate::{Error, Result};

const NOISE: Kernel = Kernel { name: "noise", source: wgsl!("grid/noise") };

/// One value for each cell of a [`Grid`]. It stays on the device until it is downloaded.
///
/// Calls that return values block. The others only queue their work, and the device keeps its order.
#[derive(Debug)]
pub struct Field {
    grid: Grid,
    /// One for each subdomain.
    pub(super) buffers: Vec<Buffer>,
}

impl Grid {
    /// A field of zeros.
    ///
    /// # Errors
    /// [`Error::TooLarge`], [`Error::NoDoubles`] or [`Error::OutOfMemory`].
    pub fn zeros(&self) -> Result<Field> {
        self.planes(1)
    }

    /// A field with these values, x fastest.
    ///
    /// # Errors
    /// As [`Grid::zeros`], or [`Error::Invalid`] if there is not one value for each cell.
    pub fn upload(&self, values: &[f64]) -> Result<Field> {
        self.check_len(values)?;
        let mut field = self.zeros()?;
        field.write(values)?;
        Ok(field)
    }

    /// `count` fields of zeros, one after the other in one buffer, so that they take one binding.
    pub(crate) fn planes(&self, count: usize) -> Result<Field> {
        self.check_room(count, count)?;
        let buffer = |part| self.part_bytes(part) as u64 * count as u64;
        let buffers = self.parts.iter().map(|part| part.gpu.buffer(buffer(part)));
        Ok(Field { grid: self.clone(), buffers: buffers.collect::<Result<_>>()? })
    }

    /// A field of scattered values in [0, 1).
    pub(crate) fn noise(&self) -> Result<Field> {
        let field = self.zeros()?;
        let sweep = Sweep::new(self, NOISE.shader(self.precision), Tiling::default_for(self))?;
        self.gpu().submit(&sweep.bind(&[("output", (&field).into())])?)?;
        Ok(field)
    }

    fn check_len(&self, values: &[f64]) -> Result<()> {
        if values.len() == self.cells() {
            return Ok(());
        }
        let (cells, given) = (self.cells(), values.len());
        Err(Error::Invalid(format!("a grid of {self} needs {cells} values, not {given}")))
    }
}

impl Field {
    /// The grid that it lies on.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Replaces the values, x fastest.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is not one value for each cell, or if the device fails.
    pub fn write(&mut self, values: &[f64]) -> Result<()> {
        self.grid.check_len(values)?;
        let [nx, ny, _] = self.grid.extent();
        self.write_rows(|[x, y, z], row| {
            row.copy_from_slice(&values[x + nx * (y + ny * z)..][..row.len()]);
        })
    }

    /// The values, x fastest.
    ///
    /// # Errors
    /// If the device fails.
    pub fn download(&self) -> Result<Vec<f64>> {
        let [nx, ny, _] = self.grid.extent();
        let mut values = vec![0.0; self.grid.cells()];
        let precision = self.grid.precision;
        self.read_rows(|[x, y, z], bytes| {
            let row = &mut values[x + nx * (y + ny * z)..][..bytes.len() / precision.bytes()];
            precision.decode(bytes, row);
        })?;
        Ok(values)
    }

    /// Takes another field's values, without leaving the device.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `source` lies on another grid, or if the device fails.
    pub fn copy_from(&mut self, source: &Field) -> Result<()> {
        self.grid.check_owns(source, "the source")?;
        self.grid.gpu().submit(&source.copy_to(self)?).map(drop)
    }

    /// Another handle to the same values. Outside the crate a field has one owner.
    pub(crate) fn alias(&self) -> Self {
        Self { grid: self.grid.clone(), buffers: self.buffers.clone() }
    }

    pub(crate) fn clear(&self) -> Result<Program> {
        self.grid.parts.iter().zip(&self.buffers).map(|(part, own)| part.gpu.clear(own)).collect()
    }

    /// Copies this field to `to`, or to its last plane if it has several.
    pub(crate) fn copy_to(&self, to: &Field) -> Result<Program> {
        let pairs = self.buffers.iter().zip(&to.buffers);
        self.grid.parts.iter().zip(pairs).map(|(part, (own, to))| part.gpu.copy(own, to)).collect()
    }
}
