//! The solvers' part of [`Gpus::self_test`](crate::Gpus::self_test).

use super::system::System;
use super::tuning::{Family, SHIFT, SolverTrial};
use super::twin::Twin;
use super::{Cycle, Diffusion, Method, Preconditioner, Solver, SolverOptions, Stop};
use crate::Result;
use crate::grid::Grid;
use crate::tune::{Effort, Trial, Tuner};

/// Whether the default variant of `family` gives its twin's answer, on a grid like this one.
pub(crate) fn agrees_with_twin(
    grid: &Grid,
    family: Family,
    preconditioner: Preconditioner,
) -> Result<bool> {
    let system = System::new(&*Diffusion::new(grid).shift(SHIFT).build()?, preconditioner, None)?;
    let mut trial = SolverTrial::new(&system, family);
    trial.verify(trial.default_variant())
}

/// Whether the algebraic cycle soon finds a known answer on a rough material.
pub(crate) fn solves_rough_problem(grid: &Grid) -> Result<bool> {
    let exact = grid.noise()?.download()?;
    let k: Vec<_> = exact.iter().rev().map(|share| 1e3_f64.powf(*share)).collect();
    let b = Twin::new(grid.extent(), &k, vec![SHIFT; k.len()], Preconditioner::None).apply(&exact);
    let operator = Diffusion::new(grid).conductivity(&k).shift(SHIFT).build()?;
    let options = SolverOptions::new(Method::Multigrid)
        .cycle(Cycle::Algebraic)
        .tuner(Tuner::new(Effort::Off));
    let (mut u, stop) = (grid.zeros()?, Stop::relative_to_rhs(1e-5).max_iterations(20));
    Solver::new(&operator, &options)?.solve(&grid.upload(&b)?, &mut u, stop)?;
    Ok(u.download()?.iter().zip(exact).all(|(u, exact)| (u - exact).abs() < 1e-3))
}
