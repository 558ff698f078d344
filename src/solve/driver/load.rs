//! The right-hand side that the matrix is solved for: f with the values of the sides and the held cells, and in
//! the matrix's range.

use std::sync::Arc;

use super::means::{Means, Quantity};
use crate::array::Field;
use crate::gpu::{Kernel, Program};
use crate::grid::{Sweep, Tiling};
use crate::solve::Operator;
use crate::solve::balance::Balance;
use crate::solve::operator::{DiffusionForm, Discretisation};
use crate::{Error, Result};

const LOAD: Kernel = Kernel("solve/driver/load");
const HOLD: Kernel = Kernel("solve/driver/hold");

/// Taking out a mean of more than this share leaves a rounding that is worth taking out too.
const LARGE_IMBALANCE: f64 = 0.01;

#[derive(Debug)]
pub(in crate::solve) struct Load {
    field: Field,
    discretisation: Arc<Discretisation>,
    sweep: Sweep,
    /// Sets the held cells of u, if the operator has any.
    hold: Option<Sweep>,
    /// Present if the operator is singular.
    means: Option<Means>,
}

impl Load {
    /// `None` where f serves as it is. The field of an `earlier` load is reused.
    pub fn new(operator: &Operator, earlier: Option<&Self>) -> Result<Option<Self>> {
        let grid = operator.grid();
        let is_needed = |form: &&DiffusionForm| {
            form.sides().has_values()
                || form.pieces.is_some()
                || form.largest_held.is_some()
                || grid.is_uneven()
        };
        let Some(form) = operator.diffusion().filter(is_needed) else { return Ok(None) };
        let sweep = |shader| Sweep::new(grid, shader, Tiling::default_for(grid));
        Ok(Some(Self {
            field: earlier.map_or_else(|| grid.zeros(), |earlier| Ok(earlier.field.alias()))?,
            discretisation: form.discretisation.clone(),
            sweep: sweep(form.discretisation.shader(LOAD))?,
            hold: form.largest_held.map(|_| sweep(HOLD.shader(grid.number_type()))).transpose()?,
            means: operator.pieces().map(|pieces| Means::new(grid, pieces)).transpose()?,
        }))
    }

    pub fn set_held_cells(&self, solution: &Field) -> Result<Program> {
        let bindings = self.discretisation.bindings(&[("solution", solution)]);
        self.hold.as_ref().map_or(Ok(Program::new()), |hold| hold.bind(&bindings))
    }

    /// The load, and the largest mean that has been dropped from a piece of it.
    pub fn form(
        &mut self,
        operator: &Operator,
        rhs: &Field,
        balance: &mut Balance,
    ) -> Result<(Field, f64)> {
        let mut dropped_mean = 0.0;
        let bindings = self.discretisation.bindings(&[("rhs", rhs), ("load", &self.field)]);
        operator.grid().gpus().submit(&self.sweep.bind(&bindings)?)?;
        if let (Some(means), Some(pieces)) = (&mut self.means, operator.pieces()) {
            let sums = means.sums(pieces, &self.field, Quantity::Load)?;
            dropped_mean = balance.check(pieces, &sums, &self.field)?;
            means.subtract(pieces, &sums, &self.field, Quantity::Load)?;
            if sums.iter().any(|[sum, size]| sum.abs() > LARGE_IMBALANCE * size) {
                self.centre(operator, &self.field.alias(), Quantity::Load)?;
            }
        }
        Ok((self.field.alias(), dropped_mean))
    }

    /// Gives `field` a mean of zero on each singular piece.
    pub fn centre(&mut self, operator: &Operator, field: &Field, quantity: Quantity) -> Result<()> {
        let (Some(means), Some(pieces)) = (&mut self.means, operator.pieces()) else {
            return Ok(());
        };
        // Void cells are set to zero, whatever their mean.
        let sums =
            if pieces.are_void() { vec![[0.0; 2]] } else { means.sums(pieces, field, quantity)? };
        means.subtract(pieces, &sums, field, quantity)
    }
}

/// Refuses a load of zeros if the sides' values may have underflowed on their way into it.
pub(super) fn check_underflow(operator: &Operator) -> Result<()> {
    let (Some(form), precision) = (operator.diffusion(), operator.grid().number_type()) else {
        return Ok(());
    };
    let (value, inflow) = (
        form.sides().largest_value.max(form.largest_held.unwrap_or_default()),
        form.sides().inflow,
    );
    let is_lost = |given: f64, term: f64| given > 0.0 && term < precision.least_normal();
    if is_lost(value, value * form.least_coefficient.min(1.0)) || is_lost(inflow, inflow) {
        return Err(Error::Invalid(format!(
            "what the sides add to the right-hand side is too small for {precision} precision; rescale the problem"
        )));
    }
    Ok(())
}
