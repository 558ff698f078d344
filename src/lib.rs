//! Implicit solvers for structured grids, on any GPU.
//!
//! One backward Euler step of heat conduction:
//!
//! ```
//! use halocline::{Diffusion, Gpus, Grid, Solver, Stop};
//!
//! let (n, dt) = (64, 0.01);
//! let k: Vec<f64> = (0..n * n).map(|i| if i % n < n / 2 { 1.0 } else { 0.01 }).collect();
//! let mut rhs = vec![0.0; n * n];
//! rhs[n * n / 2 + 20] = 1.0 / dt;
//!
//! let gpus = Gpus::best()?;
//! let grid = Grid::new(&gpus, [n, n])?.spacing([1.0 / n as f64; 2]);
//! let heat = Diffusion::new(&grid).conductivity(&k).shift(1.0 / dt).build()?;
//! let mut solver = Solver::auto(&heat)?;
//! let (b, mut u) = (grid.upload(&rhs)?, grid.zeros()?);
//! solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12))?;
//!
//! let total: f64 = u.download()?.iter().sum();
//! assert!((total - 1.0).abs() < 1e-9, "the sides are insulated");
//! # Ok::<(), halocline::Error>(())
//! ```
//!
//! [`Diffusion`] also takes [`Condition`]s on its sides, and [`CustomOperator`] a stencil of your own.
//! With [`Gpus::all`] in place of [`Gpus::best`], the same program runs on every adapter.
//!
//! [`column`](mod@column) has MPAS's vertical implicit kernels and a batched tridiagonal solver.
//! [`stencil`] steps explicit schemes of your own, and shallow water. [`HaloExchange`] fills the ghost
//! cells of arrays for kernels that you dispatch yourself, and [`transpose`] turns pencils round.
//!
//! The library never prints or exits. It reports through [`Error`], and through the `log` crate.

#![warn(missing_docs)]

// The tests' own files name the crate as its users do.
#[cfg(test)]
extern crate self as halocline;

pub mod column;
mod error;
mod exchange;
mod gpu;
mod grid;
#[cfg(test)]
#[path = "../tests/suite/needs.rs"]
mod needs;
mod self_test;
mod solve;
pub mod stencil;
#[cfg(feature = "tealeaf")]
pub mod tealeaf;
#[cfg(test)]
mod translation_tests;
pub mod tune;
mod whole_file;
#[cfg(test)]
mod whole_file_tests;

pub use error::{Error, Result};
pub use exchange::{Corners, Element, HaloArray, HaloExchange, transpose};
pub use gpu::{Adapter, AdapterKind, Gpus, Precision, Real, Usage, adapters};
pub use grid::{Axis, Boundary, Field, Grid, Sides, Subdomain, SubdomainBuffer};
pub use self_test::Finding;
pub use solve::{
    Coefficient, Condition, CustomOperator, Cycle, Diffusion, DiffusionBuilder, FaceMean, Method,
    Norm, Opening, Operator, Preconditioner, Progress, Report, Solver, SolverOptions, SolverState,
    Status, Stop, Switch, Verdict,
};
pub use tune::{Effort, Tuner};
pub use {naga, wgpu};

#[cfg(feature = "mpi")]
pub use mpi;
