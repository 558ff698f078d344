//! Implicit solvers for structured grids, on any GPU.
//!
//! Backward Euler for heat conduction, with no array leaving the device between steps:
//!
//! ```
//! use halocline::{Boundary, CellKernel, Diffusion, Gpus, Grid, Solver, Stop};
//!
//! let (n, dt) = (64, 0.01);
//! let k: Vec<f64> = (0..n * n).map(|i| if i % n < n / 2 { 1.0 } else { 0.01 }).collect();
//!
//! let gpus = Gpus::best()?;
//! let grid = Grid::new(&gpus, [n, n])?.spacing([1.0 / n as f64; 2]);
//! let heat = Diffusion::new(&grid).conductivity(&k).shift(1.0 / dt).build()?;
//! let mut solver = Solver::auto(&heat)?;
//! let mut load = CellKernel::new("fn update() -> Real { return u(0, 0) / params.dt + 2.0 * position.x; }")
//!     .input("u", Boundary::Reflective)
//!     .parameter("dt", dt)
//!     .build(&grid)?;
//! let (mut b, mut u) = (grid.zeros()?, grid.zeros()?);
//! for _ in 0..3 {
//!     load.run(&[&u], &mut [&mut b])?;
//!     solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12))?;
//! }
//!
//! let mean = u.sum()? / grid.cells() as f64;
//! assert!((mean - 3.0 * dt).abs() < 1e-9, "the sides are insulated");
//! # Ok::<(), halocline::Error>(())
//! ```
//!
//! [`Diffusion`] also takes [`Condition`]s on its sides, and [`CustomOperator`] a stencil of your own.
//! With [`Gpus::all`] in place of [`Gpus::best`], the same program runs on every adapter.
//!
//! [`column`](mod@column) has MPAS's vertical implicit kernels and a batched tridiagonal solver.
//! [`stencil`] steps explicit schemes of your own, and shallow water. [`HaloExchange`] fills the ghost
//! cells of arrays for kernels that you dispatch yourself, and [`transpose`] turns pencils round.
//! [`copy`] joins the arrays of all these.
//!
//! The library never prints or exits. It reports through [`Error`], and through the `log` crate.

#![warn(missing_docs)]

// Files that the command and the tests also compile name the crate as its users do.
extern crate self as halocline;

mod array;
pub mod column;
mod error;
mod exchange;
mod gpu;
mod grid;
mod kernel;
#[cfg(all(doctest, feature = "cli"))]
mod manual;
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

pub use array::{BlockBuffer, Field, Region, SubdomainBuffer, View, ViewMut};
pub use error::{Error, Result};
pub use exchange::{Corners, Element, HaloArray, HaloExchange, copy, transpose};
pub use gpu::{Adapter, AdapterKind, Gpus, Precision, Real, Usage, adapters};
pub use grid::{Axis, Boundary, Grid, Sides, Subdomain};
pub use kernel::{CellKernel, CellKernelBuilder};
pub use self_test::Finding;
pub use solve::{
    Advection, Coefficient, Condition, CustomOperator, Cycle, Diffusion, DiffusionBuilder,
    FaceMean, Flow, Mask, Method, Norm, Opening, Operator, Preconditioner, Progress, Report,
    Solver, SolverOptions, SolverState, Status, Stop, Switch, Verdict,
};
pub use tune::{Effort, Tuner};
pub use wgpu;

#[cfg(feature = "mpi")]
pub use mpi;

/// The shader compiler that wgpu uses. No type of it is in halocline's interface.
#[deprecated(note = "use `halocline::wgpu::naga`, or depend on naga")]
pub mod naga {
    #[doc(no_inline)]
    pub use ::naga::*;
}
