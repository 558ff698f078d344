//! Problems on rough materials.

use crate::noise;
use crate::problem::Kind::{Dirichlet, Neumann};
use crate::problem::{Kind, Problem};

/// `k` gets a cell's indices and a random number.
pub fn material(extent: &[usize], kind: Kind, k: impl Fn(&[usize], f64) -> f64) -> Problem {
    let mut problem = Problem::poisson(extent, &[[kind; 2]]);
    let random = noise(7, problem.k.len());
    let cell = |i| (0..extent.len()).map(|axis| problem.place(i, axis)).collect::<Vec<_>>();
    problem.k = (0..random.len()).map(|i| k(&cell(i), random[i])).collect();
    problem.f.iter_mut().zip(&problem.k).for_each(|(f, &k)| *f *= f64::from(k > 0.0));
    problem
}

/// Bodies of six cells a side, three apart.
pub fn grains(extent: &[usize], kind: Kind, k: f64) -> Problem {
    material(
        extent,
        kind,
        |cell, _| if cell.iter().all(|at| (2..8).contains(&(at % 9))) { k } else { 1.0 },
    )
}

pub fn random(extent: &[usize], kind: Kind, decades: f64) -> Problem {
    material(extent, kind, |_, random| 10.0_f64.powf(decades * (random - 0.5)))
}

/// Only x-low is held at 1 and x-high at 0, and there is no source.
pub fn driven(mut problem: Problem) -> Problem {
    problem.f.fill(0.0);
    problem.sides.iter_mut().flatten().for_each(|(kind, _)| *kind = Neumann);
    let [(low, values), (high, _)] = &mut problem.sides[0];
    (*low, *high) = (Dirichlet, Dirichlet);
    values.fill(1.0);
    problem
}
