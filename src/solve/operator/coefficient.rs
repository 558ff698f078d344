//! An operator's coefficients, wherever the caller has them.

use crate::array::{Field, Host};
use crate::exchange::copy;
use crate::gpu::Precision;
use crate::grid::Grid;
use crate::{Error, Result};

/// A coefficient: one value for all cells, or one for each. A velocity has one for each face instead.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Coefficient<'a> {
    /// The same in every cell.
    Uniform(f64),
    /// On the host, x fastest.
    Cells(&'a [f64]),
    /// Already on the device.
    Field(&'a Field),
}

impl From<f64> for Coefficient<'_> {
    fn from(value: f64) -> Self {
        Self::Uniform(value)
    }
}

impl<'a> From<&'a [f64]> for Coefficient<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::Cells(values)
    }
}

impl<'a> From<&'a Vec<f64>> for Coefficient<'a> {
    fn from(values: &'a Vec<f64>) -> Self {
        Self::Cells(values)
    }
}

impl<'a, const N: usize> From<&'a [f64; N]> for Coefficient<'a> {
    fn from(values: &'a [f64; N]) -> Self {
        Self::Cells(values)
    }
}

impl<'a> From<&'a Field> for Coefficient<'a> {
    fn from(field: &'a Field) -> Self {
        Self::Field(field)
    }
}

impl Coefficient<'_> {
    pub(super) fn on(self, grid: &Grid, role: &str) -> Result<Field> {
        if let Self::Field(field) = self {
            return grid.check_owns(field, role).map(|()| field.alias());
        }
        let field = grid.zeros()?;
        self.fill(&field, 0, role).map(|()| field)
    }

    /// Whether some value on the host is too small for the grid's precision.
    pub(super) fn underflows(self, grid: &Grid) -> Result<bool> {
        let precision = grid.number_type();
        match self {
            Self::Uniform(value) => Ok(precision.underflows(value)),
            Self::Cells(values) if precision == Precision::Single => {
                grid.gpus().any_value(values, |value| Precision::Single.underflows(value))
            }
            Self::Cells(_) | Self::Field(_) => Ok(false),
        }
    }

    /// Copies the coefficient to one plane of a field.
    pub(super) fn fill(self, planes: &Field, plane: usize, role: &str) -> Result<()> {
        match self {
            Self::Uniform(value) => planes.fill_plane(plane, value),
            Self::Cells(values) => planes.write_plane(plane, Host::Owner, values),
            Self::Field(field) => {
                planes.grid().check_owns(field, role)?;
                copy(field, planes.plane(plane))
            }
        }
    }
}

/// What a coefficient must be, beyond finite.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Any,
    NotNegative,
    Positive,
}

impl Sign {
    pub fn admits(self, value: f64) -> bool {
        self.admits_all(&[value])
    }

    /// The loop has no early exit, so that it is vectorised.
    pub fn admits_all(self, values: &[f64]) -> bool {
        let least = match self {
            Self::Any => f64::MIN,
            Self::NotNegative => 0.0,
            Self::Positive => 0_f64.next_up(),
        };
        values.iter().fold(true, |all, &value| all & (least <= value) & (value <= f64::MAX))
    }

    /// The words that follow "finite" in a message.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Any => "",
            Self::NotNegative => " and not negative",
            Self::Positive => " and positive",
        }
    }

    /// Names the first cell whose value cannot be used.
    pub fn check_cells(self, field: &Field, plane: usize, role: &str) -> Result<()> {
        let Some((cell, value)) = field.find(plane, |_, value| !self.admits(value))? else {
            return Ok(());
        };
        let (cell, precision) = (field.grid().name_of(cell), field.grid().number_type());
        let rule = self.rule();
        Err(Error::Invalid(format!(
            "{role} in cell {cell} is {value} in {precision} precision; it must be finite{rule}"
        )))
    }
}
