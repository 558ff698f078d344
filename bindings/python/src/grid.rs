//! Grids, and the keyword arguments that describe a problem on one.

use std::collections::BTreeMap;

use halocline::{Axis, Precision};
use halocline_common::keys::Key;
use halocline_common::shapes::{CellShape, NamedArrays, shape_text};
use pyo3::prelude::*;

use crate::arrays::Input;
use crate::call::{Owned, on_device};
use crate::devices::Gpus;
use crate::failure::{Failure, Result, invalid};
use crate::field::Field;
use crate::names;

#[derive(FromPyObject)]
pub enum Argument<'py> {
    Host(Input<'py>),
    Device(PyRef<'py, Field>),
}

/// The arrays of a problem, under the keys of a problem's file.
#[derive(FromPyObject)]
pub struct Keywords<'py>(pub BTreeMap<String, Argument<'py>>);

impl NamedArrays for Keywords<'_> {
    type Error = Failure;

    fn shape(&mut self, name: &str) -> Result<Option<Vec<usize>>> {
        Ok(self.0.get(name).map(|argument| match argument {
            Argument::Host(array) => array.shape().to_vec(),
            Argument::Device(field) => shape_of(field.0.grid()),
        }))
    }

    fn values(&mut self, name: &str) -> Result<Vec<f64>> {
        match &self.0[name] {
            Argument::Host(array) => array.to_doubles(),
            Argument::Device(_) => {
                Err(self.fault(name, "is a Field; expected numbers on the host"))
            }
        }
    }

    fn fault(&self, name: &str, what: &str) -> Failure {
        invalid(format!("`{name}` {what}"))
    }
}

/// As numpy gives it.
pub fn shape_of(grid: &halocline::Grid) -> Vec<usize> {
    grid.extent()[..grid.axes()].iter().rev().copied().collect()
}

pub fn cell_shape(shape: Vec<usize>) -> CellShape {
    CellShape { shape, model: "the grid".to_owned() }
}

/// The cells' shape, once every array has been found to fit it.
#[pyfunction]
pub fn implied_shape(mut keywords: Keywords<'_>) -> Result<Vec<usize>> {
    let keys: Vec<_> = Key::all().collect();
    let missing = || invalid("no array gives the grid's shape; pass one, or a shape as `grid`");
    let cells = CellShape::of(&mut keywords, &keys)?.ok_or_else(missing)?;
    cells.given(&mut keywords, &keys)?;
    Ok(cells.shape)
}

#[pyclass(frozen)]
pub struct Grid {
    pub grid: Owned<halocline::Grid>,
    pub precision: Precision,
}

#[pymethods]
impl Grid {
    #[new]
    fn new(
        gpus: &Gpus,
        shape: Vec<usize>,
        mut geometry: Keywords<'_>,
        precision: &str,
        subdomains: Option<Vec<usize>>,
    ) -> Result<Self> {
        if !(1..=3).contains(&shape.len()) || shape.contains(&0) {
            return Err(invalid(format!(
                "the grid's shape is {}; expected (nx,), (ny, nx) or (nz, ny, nx), with cells",
                shape_text(&shape)
            )));
        }
        let precision = names::precision(precision)?;
        let grid = cell_shape(shape).mesh(&mut geometry)?.grid(&gpus.0)?.precision(precision);
        let grid = subdomains.into_iter().try_fold(grid, halocline::Grid::subdomains)?;
        Ok(Self { grid: grid.into(), precision })
    }

    fn zeros(&self, py: Python<'_>) -> Result<Field> {
        on_device(py, || Ok(Field(self.grid.zeros()?.into())))
    }

    fn shape(&self) -> Vec<usize> {
        shape_of(&self.grid)
    }

    fn is_single(&self) -> bool {
        self.precision == Precision::Single
    }

    fn has_cells_of(&self, other: &Self) -> bool {
        Axis::ALL.into_iter().all(|axis| self.grid.edges(axis) == other.grid.edges(axis))
    }

    fn faces(&self, axis: &str) -> Result<Self> {
        Ok(Self { grid: self.grid.faces(names::axis(axis)?)?.into(), ..*self })
    }

    fn surface(&self) -> Result<Self> {
        Ok(Self { grid: self.grid.surface()?.into(), ..*self })
    }

    fn centres(&self, axis: &str) -> Result<Vec<f64>> {
        match names::axis(axis)? {
            axis if (axis as usize) < self.grid.axes() => Ok(self.grid.centres(axis)),
            axis => Err(invalid(format!("a grid of {} has no axis {axis}", *self.grid))),
        }
    }
}
