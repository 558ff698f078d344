//! Whether the right-hand side of a singular problem balances, but for rounding.

use serde::{Deserialize, Serialize};

use super::operator::Pieces;
use crate::array::Field;
use crate::{Error, Precision, Result};

/// A sum of values may be out by this many roundings of their size.
const ROUNDINGS: f64 = 64.0;

/// The sizes of earlier right-hand sides. One that shrinks from step to step, as in a projection, keeps their rounding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Balance {
    /// For each piece, the largest mean of |f| that has been accepted.
    sizes: Vec<f64>,
}

impl Balance {
    /// `sums` has each piece's sum of the `load`, and of its magnitudes. Returns the largest mean.
    pub fn check(&mut self, pieces: &Pieces, sums: &[[f64; 2]], load: &Field) -> Result<f64> {
        let (grid, precision) = (load.grid(), load.grid().number_type());
        if !sums.as_flattened().iter().all(|sum| sum.is_finite()) {
            return Err(Error::NotFinite { iterations: 0 });
        }
        let mut sizes = self.sizes.clone();
        // Walls that have moved may have carried anything anywhere.
        if sizes.len() != sums.len() {
            sizes = vec![sizes.iter().copied().fold(0.0, f64::max); sums.len()];
        }
        // Doubles often come from data that was stored in f32.
        let usual =
            f64::from(f32::EPSILON) * if precision == Precision::Single { ROUNDINGS } else { 1.0 };
        let mut largest_mean = 0.0_f64;
        for ((piece, &[sum, size]), seen) in pieces.all.iter().zip(sums).zip(&mut sizes) {
            if piece.is_void && size > 0.0 {
                return Err(source_in_void(pieces, load)?);
            }
            let (mean, share) = (sum / piece.volume, sum.abs() / size);
            let is_rounding =
                pieces.tolerance.is_none() && mean.abs() <= ROUNDINGS * precision.epsilon() * *seen;
            // Rounding may take the share a little past 1.
            if size > 0.0 && share.min(1.0) > pieces.tolerance.unwrap_or(usual) && !is_rounding {
                let cell = grid.cell_at(piece.first_cell)[..grid.axes()].to_vec();
                return Err(Error::Unbalanced { cell, cells: piece.cells, mean, share });
            }
            *seen = seen.max(size / piece.volume);
            largest_mean = if mean.abs() > largest_mean.abs() { mean } else { largest_mean };
        }
        self.sizes = sizes;
        Ok(largest_mean)
    }
}

fn source_in_void(pieces: &Pieces, load: &Field) -> Result<Error> {
    let grid = load.grid();
    let is_at_fault = |cell, f: f64| f != 0.0 && pieces.is_void(grid.index_of(cell));
    let (cell, f) = load.find(0, is_at_fault)?.unwrap_or_default();
    Ok(Error::Invalid(format!(
        "the right-hand side in cell {} is {f:e}, but must be 0: that cell has no shift, and nothing flows to it",
        grid.name_of(cell)
    )))
}
