//! Jacobi steps in doubles after the algebraic cycle, for extreme contrast.
//!
//! Within a conductor, the correction varies by less than f32 resolves. The noise of its rounding has an energy
//! of the contrast times 4e-15 in each cell, which over a large body drowns the correction's own.

use super::finest::Finest;
use crate::Result;
use crate::array::Field;
use crate::exchange::ExchangePlan;
use crate::gpu::{Kernel, Precision, Program, Shader, Shared};
use crate::grid::{Bind, Sweep, Tiling};
use crate::solve::Operator;

const POLISH: Kernel = Kernel("solve/multigrid/polish");
/// Between diagonals that differ by less, the noise does no harm.
const LEAST_CONTRAST: f64 = 3e9;
/// An odd number, so that the last step writes the output. Five leave about 1/50 of the noise's energy.
const STEPS: usize = 5;
const LOWER_BOUND: f64 = 0.15;

#[derive(Debug)]
pub(super) struct Polish {
    /// The cycle leaves its correction here.
    pub input: Field,
    sweep: Sweep,
    halo: ExchangePlan,
    omegas: Vec<Shared>,
}

impl Polish {
    pub fn is_needed_for(operator: &Operator) -> bool {
        operator.survey.contrast() > LEAST_CONTRAST
            && operator.grid().number_type() != Precision::Single
    }

    /// The step's shader as [`Polish::new`] will ask for it, so that it can be compiled ahead.
    pub fn shader(finest: &Finest) -> Shader {
        let tiling = Tiling::default_for(&finest.structured.grid);
        Sweep::completed(finest.structured.shader(POLISH), [tiling.width, tiling.threads()], None)
    }

    pub fn new(finest: &Finest, operator: &Operator) -> Result<Self> {
        let grid = operator.grid();
        let omegas = finest.structured.smoother(LOWER_BOUND).omegas(STEPS).into_iter();
        Ok(Self {
            input: grid.zeros()?,
            sweep: Sweep::new(grid, finest.structured.shader(POLISH), Tiling::default_for(grid))?,
            halo: operator.halos(1)?,
            omegas: omegas
                .map(|omega| grid.gpus().shared_of(&[omega as f32; 4]))
                .collect::<Result<_>>()?,
        })
    }

    pub fn program(&self, finest: &Finest, output: &Field) -> Result<Program> {
        let (fields, mut program) = ([&self.input, output], Program::new());
        for (step, omega) in self.omegas.iter().enumerate() {
            let (from, to) = (fields[step % 2], fields[1 - step % 2]);
            let mut bindings = finest.bindings("rhs", &finest.buffers.rhs);
            bindings.push(("weights", Bind::Parts(&finest.buffers.weights)));
            bindings.extend([("omega", omega.into()), ("x_in", from.into()), ("x_out", to.into())]);
            program.extend(self.halo.of([from])?.whole());
            program.extend(self.sweep.bind(&bindings)?);
        }
        Ok(program)
    }
}
