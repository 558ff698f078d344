//! Cells that are held at a value, and their elimination from the matrix.

use super::coefficient::Sign;
use super::{Coefficient, Discretisation, Operator};
use crate::array::{Field, Host};
use crate::exchange::ExchangePlan;
use crate::gpu::Kernel;
use crate::grid::{Grid, Reduction, Totals};
use crate::{Error, Result};

const ELIMINATE: Kernel = Kernel("solve/operator/eliminate");

/// Picks some of a grid's cells.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Mask<'a> {
    /// On the host, x fastest.
    Cells(&'a [bool]),
    /// The cells of a field that are not zero.
    Field(&'a Field),
}

impl<'a> From<&'a [bool]> for Mask<'a> {
    fn from(cells: &'a [bool]) -> Self {
        Self::Cells(cells)
    }
}

impl<'a> From<&'a Vec<bool>> for Mask<'a> {
    fn from(cells: &'a Vec<bool>) -> Self {
        Self::Cells(cells)
    }
}

impl<'a, const N: usize> From<&'a [bool; N]> for Mask<'a> {
    fn from(cells: &'a [bool; N]) -> Self {
        Self::Cells(cells)
    }
}

impl<'a> From<&'a Field> for Mask<'a> {
    fn from(field: &'a Field) -> Self {
        Self::Field(field)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Held<'a> {
    pub mask: Mask<'a>,
    pub values: Coefficient<'a>,
}

impl Held<'_> {
    /// Fills the two `planes`, and their `halo`.
    pub fn upload(self, planes: &Field, halo: &ExchangePlan) -> Result<()> {
        let (grid, [mask, values]) = (planes.grid(), ["the mask of held cells", "the held value"]);
        match self.mask {
            Mask::Cells(cells) => {
                check_len(grid, mask, cells.len())?;
                planes.store.write(0, Host::Owner, cells, |cells, bytes| {
                    grid.number_type()
                        .encode_each(cells.iter().map(|&is_held| is_held.into()), bytes);
                })?;
            }
            Mask::Field(field) => {
                Coefficient::from(field).fill(planes, 0, mask)?;
                if field.norm_max()?.is_nan() {
                    Sign::Any.check_cells(field, 0, mask)?;
                }
            }
        }
        match self.values {
            Coefficient::Uniform(0.0) => {}
            Coefficient::Cells(cells) => {
                check_len(grid, values, cells.len())?;
                planes.write_checked(1, Host::Owner, cells)?;
            }
            Coefficient::Uniform(value) => {
                grid.number_type().normal(values, value)?;
                self.values.fill(planes, 1, values)?;
            }
            Coefficient::Field(_) => self.values.fill(planes, 1, values)?,
        }
        grid.gpus().submit(&halo.of([planes])?.whole())
    }
}

fn check_len(grid: &Grid, role: &str, given: usize) -> Result<()> {
    grid.check_len(given).map_err(|error| Error::Invalid(format!("for {role}, {error}")))
}

/// Gives `operator` a matrix of its own, without held cells and open inflows. Its faces take so many `planes`.
/// Returns the largest magnitude of a held value, if some cell is held.
pub(super) fn eliminate(
    operator: &mut Operator,
    discretisation: &Discretisation,
    planes: usize,
) -> Result<Option<f64>> {
    let grid = discretisation.grid();
    operator.weights = grid.planes(planes + 1)?;
    operator.velocities =
        discretisation.velocities.as_ref().map(|_| grid.planes(planes)).transpose()?;
    let (mut bindings, unwritten) =
        (discretisation.bindings(&[("new_weights", &operator.weights)]), grid.gpus().shared(16)?);
    bindings.push((
        "new_velocities",
        operator.velocities.as_ref().map_or((&unwritten).into(), Into::into),
    ));
    let [holds, largest, fault] =
        Totals::once(grid, discretisation.shader(ELIMINATE), Reduction::Maxima, &bindings)?;
    let Some(held) = discretisation.held.as_ref().filter(|_| fault > 0.0) else {
        return Ok((holds > 0.0).then_some(largest));
    };
    let mut held_cells = Vec::new();
    // Each rank marks its own cells, which `find` visits in the same order.
    held.read_plane_rows(0, |_, masks| held_cells.extend(masks.iter().map(|&mask| mask != 0.0)))?;
    let mut held_cells = held_cells.into_iter();
    let is_at_fault = |_, value: f64| held_cells.next() == Some(true) && !value.is_finite();
    let (cell, value) = held.find(1, is_at_fault)?.unwrap_or_default();
    Err(Error::Invalid(format!(
        "the held value in cell {} is {value} in {} precision; it must be finite",
        grid.name_of(cell),
        grid.number_type()
    )))
}
