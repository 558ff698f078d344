//! Bounds on the error that take one pass over the residual.

use crate::Result;
use crate::array::Field;
use crate::gpu::{Command, Kernel, Precision};
use crate::grid::{Reduction, Totals};
use crate::solve::Operator;
use crate::solve::driver::{Metric, Stage, error_floor};
use crate::solve::lazy::Lazy;
use crate::solve::system::System;

const EXTREMES: Kernel = Kernel("solve/estimate/extremes");

/// The extremes of a field and of the solution.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Extremes {
    /// The field's largest magnitude, or infinity if some value is not finite.
    pub field: f64,
    has_both_signs: bool,
    /// max|u|
    pub solution: f64,
}

/// What rounding the input and the residual may have done to the answer, over max|u|.
#[derive(Debug, Clone, Copy)]
pub(in crate::solve) struct Rounding {
    /// The bound includes one ε, for the coefficients and for u itself.
    pub bound: f64,
    /// Whether a [`Probe`](super::Probe) might show the effect to be far less, and that would matter.
    pub is_loose: bool,
    /// What underflow may take from a cell's residual, or 0 if that is of no account.
    pub underflow: f64,
}

/// `error` over `solution`, which is max|u|. An answer of zeros is wholly wrong, or else right.
pub(in crate::solve) fn relative(error: f64, solution: f64) -> f64 {
    if solution > 0.0 { error / solution } else { f64::from(error != 0.0) }
}

/// A bound on max|A⁻¹v|, given ‖v‖₂ and max|v|.
fn amplified(operator: &Operator, norm: f64, largest: f64) -> f64 {
    if largest == 0.0 {
        return 0.0;
    }
    let inverse_bound = operator.diffusion().map_or(f64::INFINITY, |form| form.inverse_bound);
    (norm * inverse_bound).min(largest / operator.survey.least_shift)
}

#[derive(Debug)]
pub(in crate::solve) struct ErrorBound {
    /// For fields in the grid's precision, and in f32.
    totals: [Lazy<Totals<4>>; 2],
}

impl ErrorBound {
    /// Compiles the pass for a field like `likeliest`.
    pub fn new(system: &System, likeliest: &Field) -> Result<Self> {
        let bound = Self { totals: Default::default() };
        bound.totals_for(system, likeliest)?;
        Ok(bound)
    }

    pub fn totals_for(&self, system: &System, field: &Field) -> Result<&Totals<4>> {
        self.totals[usize::from(field.precision() != system.precision())].get_or_try_init(|| {
            let (shader, tiling) =
                (system.with_vector(EXTREMES, field.precision()), system.reducing_tiling());
            Totals::new(system.grid(), shader, tiling, Reduction::Maxima)
        })
    }

    /// Runs `before`, and then finds the extremes of `field` and of u.
    pub fn extremes(
        &self,
        stage: &mut Stage<'_>,
        before: &[Command],
        field: &Field,
    ) -> Result<Extremes> {
        let bindings = [("field", field.into()), ("solution", (&stage.problem.solution).into())];
        let [above, below, solution, is_lost] =
            self.totals_for(stage.system, field)?.after(before, &bindings, stage.stream)?;
        let field = if is_lost == 0.0 { above.max(below) } else { f64::INFINITY };
        Ok(Extremes { field, has_both_signs: above.min(below) > 0.0, solution })
    }

    /// The bound that follows from the true `residual`, and max|u|.
    pub fn of_residual(&self, stage: &mut Stage<'_>, residual: &Field) -> Result<(f64, f64)> {
        let Extremes { field, solution, .. } = self.extremes(stage, &[], residual)?;
        let (norm, largest) = (stage.norms.value(Metric::Residual), field / stage.goal.scale);
        // The squares may have underflowed.
        let norm = if norm < 0.5 * largest { largest * root_of_cells(stage) } else { norm };
        Ok((relative(amplified(&stage.system.operator, norm, largest), solution), solution))
    }

    /// Bounds the effect of rounding. `solution` is max|u|.
    pub fn of_rounding(&self, stage: &mut Stage<'_>, solution: f64) -> Result<Rounding> {
        let (operator, precision) = (&stage.system.operator, stage.system.precision());
        let form = operator.diffusion().expect("no other operator has an estimate");
        let (epsilon, least) = (precision.epsilon(), precision.least_normal());
        let negligible = error_floor(precision) * (0.01 * root_of_cells(stage)).min(1.0);
        let may_underflow = epsilon * solution * form.least_coefficient.min(1.0) < least;
        let underflow = if may_underflow && solution > 0.0 { least } else { 0.0 };
        let mut bound =
            amplified(operator, underflow * root_of_cells(stage), underflow) + underflow;
        let mut likely = 0.0;

        // Under a contrast near 1/ε², even the rounding of a residual at its floor hides an error.
        let lost = 0.5 * epsilon * stage.norms.value(Metric::Residual);
        if lost * form.open_inverse_bound > epsilon * solution * root_of_cells(stage) {
            bound += amplified(operator, lost, lost);
        }

        // Rounding a velocity moves some of what it carries from one cell to the next.
        let carried = epsilon * form.speed * solution * stage.system.grid().axes() as f64;
        bound += amplified(operator, carried, carried);

        // In doubles b is the caller's own, unless it has been weighted, a flux added or a mean taken out.
        let is_weighted = stage.system.grid().is_uneven();
        let is_centred = operator.pieces().is_some_and(|pieces| !pieces.are_void());
        if precision == Precision::Single || form.sides().inflow > 0.0 || is_centred || is_weighted
        {
            let norm = 0.5 * epsilon * (stage.norms.rhs_norm() + form.sides().inflow);
            // Walls raise `open_inverse_bound` by far less than chance lowers it.
            let worst = norm * form.open_inverse_bound;
            if worst <= negligible * solution {
                // Roundings seldom all pull one way.
                likely = worst / root_of_cells(stage);
            } else {
                let rhs = self.extremes(stage, &[], &stage.problem.rhs)?;
                // Where nothing cancels, u is as exact as b.
                let largest =
                    if rhs.has_both_signs { rhs.field } else { 0.0 } + form.sides().inflow;
                bound += amplified(operator, norm, 0.5 * epsilon * largest);
            }
        }
        let [bound, likely] =
            [bound, likely].map(|it| if solution > 0.0 { it / solution } else { 0.0 });
        Ok(Rounding {
            bound: bound + likely + epsilon,
            is_loose: bound > 16.0 * epsilon,
            underflow,
        })
    }
}

/// About the most error, over max|u| or `solution`, that rounding the true residual to f32 can hide.
pub(in crate::solve) fn lost_in_f32(stage: &Stage<'_>, solution: f64) -> f64 {
    let lost =
        0.5 * f64::from(f32::EPSILON) * stage.norms.value(Metric::Residual) / root_of_cells(stage);
    let inverse_bound = stage
        .system
        .operator
        .diffusion()
        .map_or(f64::MAX, |form| form.open_inverse_bound.min(f64::MAX));
    relative(lost * inverse_bound, solution)
}

fn root_of_cells(stage: &Stage<'_>) -> f64 {
    (stage.system.grid().cells() as f64).sqrt()
}
