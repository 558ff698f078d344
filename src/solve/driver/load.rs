//! The right-hand side that the matrix is solved for: f with the sides' values, and in the matrix's range.

use super::means::Means;
use crate::gpu::Kernel;
use crate::grid::{Field, Sweep, Tiling};
use crate::solve::Operator;
use crate::solve::operator::Pieces;
use crate::{Error, Result};

const LOAD: Kernel = Kernel("solve/driver/load");

/// Taking out a mean of more than this share leaves a rounding that is worth taking out too.
const LARGE_IMBALANCE: f64 = 0.01;

#[derive(Debug)]
pub(in crate::solve) struct Load {
    field: Field,
    sweep: Sweep,
    /// For a singular operator.
    means: Option<Means>,
}

impl Load {
    /// `None` where f serves as it is. It takes over the field of an `earlier` one.
    pub fn new(operator: &Operator, earlier: Option<&Self>) -> Result<Option<Self>> {
        let grid = operator.grid();
        if !operator.diffusion().is_some_and(|form| form.sides.has_values || form.pieces.is_some())
        {
            return Ok(None);
        }
        let shader = LOAD.shader(grid.number_type()).constant("AXES", grid.axes());
        Ok(Some(Self {
            field: earlier.map_or_else(|| grid.zeros(), |earlier| Ok(earlier.field.alias()))?,
            sweep: Sweep::new(grid, shader, Tiling::default_for(grid))?,
            means: operator.pieces().map(|pieces| Means::new(grid, pieces)).transpose()?,
        }))
    }

    pub fn form(&mut self, operator: &Operator, rhs: &Field) -> Result<Field> {
        let bindings = operator.bindings(&[("rhs", rhs), ("load", &self.field)]);
        operator.grid().gpus().submit(&self.sweep.bind(&bindings)?)?;
        if let (Some(means), Some(pieces)) = (&mut self.means, operator.pieces()) {
            let sums = means.sums(pieces, &self.field)?;
            check_balance(pieces, &sums, &self.field)?;
            means.subtract(pieces, &sums, &self.field)?;
            if sums.iter().any(|[sum, size]| sum.abs() > LARGE_IMBALANCE * size) {
                self.centre(operator, &self.field.alias())?;
            }
        }
        Ok(self.field.alias())
    }

    /// Gives `field` a mean of zero on each singular piece.
    pub fn centre(&mut self, operator: &Operator, field: &Field) -> Result<()> {
        let (Some(means), Some(pieces)) = (&mut self.means, operator.pieces()) else {
            return Ok(());
        };
        // Void cells are set to zero, whatever their mean.
        let is_void = pieces.all.iter().all(|piece| piece.is_void);
        let sums = if is_void { vec![[0.0; 2]] } else { means.sums(pieces, field)? };
        means.subtract(pieces, &sums, field)
    }
}

fn check_balance(pieces: &Pieces, sums: &[[f64; 2]], load: &Field) -> Result<()> {
    let grid = load.grid();
    if !sums.as_flattened().iter().all(|sum| sum.is_finite()) {
        return Err(Error::NotFinite { iterations: 0 });
    }
    for (piece, &[sum, size]) in pieces.all.iter().zip(sums) {
        if piece.is_void && size > 0.0 {
            let is_at_fault = |cell, f: f64| f != 0.0 && pieces.is_void(grid.index_of(cell));
            let (cell, f) = load.find(0, is_at_fault)?.unwrap_or_default();
            return Err(Error::Invalid(format!(
                "the right-hand side in cell {} is {f:e}, but must be 0: that cell has no shift, and \
                 nothing flows to it",
                grid.name_of(cell)
            )));
        }
        // Rounding may take the share a little past 1.
        if (sum.abs() / size).min(1.0) > pieces.tolerance && size > 0.0 {
            return Err(Error::Unbalanced {
                cell: grid.cell_at(piece.first_cell)[..grid.axes()].to_vec(),
                cells: piece.cells,
                mean: sum / piece.cells as f64,
                share: sum.abs() / size,
            });
        }
    }
    Ok(())
}
