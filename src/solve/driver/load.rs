//! The right-hand side that the matrix is solved for: f with the sides' values, and in the matrix's range.

use super::balance::Balance;
use super::means::Means;
use crate::array::Field;
use crate::gpu::Kernel;
use crate::grid::{Sweep, Tiling};
use crate::solve::Operator;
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
        if !operator
            .diffusion()
            .is_some_and(|form| form.sides.has_values() || form.pieces.is_some())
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

    /// The load, and the largest mean that has been dropped from a piece of it.
    pub fn form(
        &mut self,
        operator: &Operator,
        rhs: &Field,
        balance: &mut Balance,
    ) -> Result<(Field, f64)> {
        let mut dropped_mean = 0.0;
        let bindings = operator.bindings(&[("rhs", rhs), ("load", &self.field)]);
        operator.grid().gpus().submit(&self.sweep.bind(&bindings)?)?;
        if let (Some(means), Some(pieces)) = (&mut self.means, operator.pieces()) {
            let sums = means.sums(pieces, &self.field)?;
            dropped_mean = balance.check(pieces, &sums, &self.field)?;
            means.subtract(pieces, &sums, &self.field)?;
            if sums.iter().any(|[sum, size]| sum.abs() > LARGE_IMBALANCE * size) {
                self.centre(operator, &self.field.alias())?;
            }
        }
        Ok((self.field.alias(), dropped_mean))
    }

    /// Gives `field` a mean of zero on each singular piece.
    pub fn centre(&mut self, operator: &Operator, field: &Field) -> Result<()> {
        let (Some(means), Some(pieces)) = (&mut self.means, operator.pieces()) else {
            return Ok(());
        };
        // Void cells are set to zero, whatever their mean.
        let sums = if pieces.are_void() { vec![[0.0; 2]] } else { means.sums(pieces, field)? };
        means.subtract(pieces, &sums, field)
    }
}

/// Refuses a load of zeros if the sides' values may have underflowed on their way into it.
pub(super) fn check_underflow(operator: &Operator) -> Result<()> {
    let (Some(form), precision) = (operator.diffusion(), operator.grid().number_type()) else {
        return Ok(());
    };
    let (value, inflow) = (form.sides.largest_value, form.sides.inflow);
    let is_lost = |given: f64, term: f64| given > 0.0 && term < precision.least_normal();
    if is_lost(value, value * form.least_coefficient.min(1.0)) || is_lost(inflow, inflow) {
        return Err(Error::Invalid(format!(
            "what the sides add to the right-hand side is too small for {precision} precision; rescale the problem"
        )));
    }
    Ok(())
}
