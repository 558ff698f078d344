//! Whether a step that has met the deck's stopping rule is right.

use crate::gpu::{Kernel, Stream};
use crate::grid::{Reduction, Tiling, Totals};
use crate::{Field, Grid, Report, Result, Solver, Stop};

const CHANGE: Kernel = Kernel("tealeaf/change");
/// A step may be wrong by this share of its change.
const TOLERABLE: f64 = 0.01;
/// A cycle's estimate is usually short of the error by less than this.
const UNDERESTIMATE: f64 = 2.0;

#[derive(Debug, Default)]
pub(crate) struct Audit {
    /// Made for the first step whose bound is above rounding.
    change: Option<(Totals<2>, Stream)>,
}

impl Audit {
    /// What finds the largest change, and the largest value.
    pub fn change_on(&mut self, grid: &Grid) -> Result<&mut (Totals<2>, Stream)> {
        match &mut self.change {
            Some(change) => Ok(change),
            none => {
                let (shader, tiling) =
                    (CHANGE.shader(grid.number_type()), Tiling::for_many_sums(grid));
                let totals = grid
                    .gpus()
                    .compiling(|| Totals::new(grid, shader, tiling, Reduction::Maxima))?;
                Ok(none.insert((totals, Stream::new(grid.gpus())?)))
            }
        }
    }

    /// The step's error over its change, if that is too much and more than rounding. Each test is dearer and
    /// sharper than the one before, and the last improves the `report`'s estimate.
    pub fn excess(
        &mut self,
        solver: &mut Solver,
        before: &Field,
        after: &mut Field,
        report: &mut Report,
    ) -> Result<Option<f64>> {
        let rounding = before.grid().number_type().epsilon().powf(2.0 / 3.0);
        let bound = report.error_estimate.unwrap_or(f64::MAX);
        if bound <= rounding {
            return Ok(None);
        }
        let bindings = [("before", before.into()), ("after", (&*after).into())];
        let (totals, stream) = self.change_on(before.grid())?;
        let [change, largest] = totals.after(&[], &bindings, stream)?;
        let tolerable = rounding.max(TOLERABLE * change / largest);
        if UNDERESTIMATE * bound <= tolerable {
            return Ok(None);
        }
        let measuring = Stop::measuring(0.9 * tolerable / UNDERESTIMATE);
        report.error_estimate = solver.solve(before, after, measuring)?.error_estimate;
        let error = report.error_estimate.unwrap_or(f64::MAX);
        // A step that has changed nothing has missed all of its change.
        let share = (error * largest / change).min(1.0);
        Ok((UNDERESTIMATE * error > tolerable).then_some(share))
    }
}
