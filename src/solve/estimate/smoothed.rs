//! A sharper bound on the error where every cell has a shift, and the residual is mostly the rounding of u.
//!
//! For any x the error is at most max|x| + max|r − A·x|/s. A few Jacobi steps find an x that takes up the rounding.

use crate::Result;
use crate::array::Field;
use crate::gpu::Kernel;
use crate::grid::{Reduction, Totals};
use crate::solve::driver::Stage;
use crate::solve::system::System;

const SMOOTH: Kernel = Kernel("solve/estimate/smooth");
/// The steps between two evaluations of the bound. It must be even.
const STEPS: usize = 8;
const MOST_EVALUATIONS: usize = 12;

#[derive(Debug)]
pub(in crate::solve) struct SmoothedBound {
    step: Totals<2>,
    /// x goes back and forth between these two fields.
    fields: [Field; 2],
}

impl SmoothedBound {
    /// About the most by which smoothing can lower max|r|/s.
    pub const REACH: f64 = 1e4;

    pub fn new(system: &System) -> Result<Self> {
        let (grid, shader) = (system.grid(), system.operator.shader(SMOOTH));
        let step = Totals::new(grid, shader, system.reducing_tiling(), Reduction::Maxima)?;
        Ok(Self { step, fields: [grid.zeros()?, grid.zeros()?] })
    }

    /// A bound on max|A⁻¹r| for the true `residual`. It stops at `enough`.
    pub fn of(&self, stage: &mut Stage<'_>, residual: &Field, enough: f64) -> Result<f64> {
        let system = stage.system;
        let bindings = [0, 1].map(|from| {
            system.bindings(&[
                ("residual", residual),
                ("input", &self.fields[from]),
                ("output", &self.fields[1 - from]),
            ])
        });
        // All but the last sweep, which comes with its reduction.
        let mut steps = system.halos_of(&self.fields[0])?.whole();
        for from in (0..2).cycle().take(STEPS - 1) {
            steps.extend(self.step.sweep().bind(&bindings[from])?);
            steps.extend(system.halos_of(&self.fields[1 - from])?.whole());
        }
        system.gpus().submit(&self.fields[0].clear()?)?;
        let mut bound = f64::INFINITY;
        for _ in 0..MOST_EVALUATIONS {
            let [correction, left] = self.step.after(&steps, &bindings[1], stage.stream)?;
            bound = (correction + left / system.operator.survey.least_shift) / stage.goal.scale;
            if bound <= enough {
                break;
            }
        }
        Ok(bound)
    }
}
