//! Explicit schemes of your own, stepped over any number of subdomains, devices and ranks.
//!
//! A [`Stencil`] is a WGSL function for one cell. It builds a [`Simulator`], which exchanges halos
//! between substeps, chooses dt and watches for NaN, all on the devices.
//!
//! ```
//! use halocline::stencil::Stencil;
//! use halocline::{Boundary, Gpus, Grid, Precision, Sides};
//!
//! let upwind = "
//!     fn update() -> State {
//!         return dye(0) - params.speed * dt / spacing.x * (dye(0) - dye(-1));
//!     }";
//! let grid = Grid::new(&Gpus::all()?, [4])?.precision(Precision::Single);
//! let mut ring = Stencil::new(upwind)
//!     .variable("dye", Sides::all(Boundary::Periodic))
//!     .parameter("speed", 2.0)
//!     .build(&grid)?;
//! ring.write("dye", &[0.0, 0.0, 0.0, 8.0])?;
//! ring.step(0.25)?;
//! assert_eq!(ring.download("dye")?, [4.0, 0.0, 0.0, 4.0]);
//! # Ok::<(), halocline::Error>(())
//! ```
//!
//! # What the WGSL defines
//! - `fn update() -> State`: the cell's value after this substep.
//! - `fn dt_limit(q: State) -> Real`, unless dt is fixed: the longest step that a cell in state `q`
//!   allows, or `NO_LIMIT`. It can read coefficients, but no other cell's state, nor `dt`.
//! - Either may have `Variables` in place of `State`.
//! - Any functions, structs and constants of its own, but no module-scope variable or entry point.
//!
//! # What it can use
//! | Name | Meaning |
//! |---|---|
//! | `Real` | `f32` or `f64`, by the grid's precision, with [its functions](crate::CellKernel#real) |
//! | `NAME(x)`, `NAME(x, y)`, `NAME(x, y, z)` | A variable or a [coefficient](Stencil::coefficient) at this offset, with one number for each of the grid's axes |
//! | `Variables`, `named(q)` | A struct with a member for each variable, and a `State` as one |
//! | `State` | The variables in their order: a `Real`, a vector of up to four, or an array of more |
//! | `at(x, y)` | The whole state at an offset |
//! | `along(axis, distance)` | The state at an offset along axis 0, 1 or 2 |
//! | `start()` | The cell's state before the step's first substep |
//! | `SUBSTEP` | A constant, from 0 |
//! | `dt`, `time` | The whole step's length, and the time at its start |
//! | `spacing`, `position` | This cell's size and centre, each a `vec3<Real>` |
//! | `spacing_at(x, y)` | The size of the cell at an offset, where [widths vary](crate::Grid::widths) |
//! | `cell`, `cells` | The cell's index in the whole grid and the grid's extent, each a `vec3<i32>` |
//! | `params.name` | A [`Stencil::parameter`] |
//!
//! A variable gets its function only if its name is an identifier that means nothing else. One named `length` is
//! `named(at(x, y)).length`.

mod clock;
mod description;
mod ghosts;
mod health;
mod kernels;
mod shallow_water;
mod signatures;
mod simulator;
mod source;
#[cfg(test)]
mod tests;
mod tuning;

pub use description::Stencil;
pub use shallow_water::{Edge, Scheme, ShallowWater};
pub use simulator::Simulator;
