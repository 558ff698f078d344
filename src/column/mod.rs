//! Kernels on independent columns: MPAS's vertically implicit coefficients and acoustic step, and
//! batched tridiagonal systems. [`ColumnSolver`] solves those along an axis of a grid, in its fields.
//!
//! ```
//! use halocline::Gpus;
//! use halocline::column::{Columns, Order, Tridiagonal};
//!
//! // Two columns of three levels, each with the rows (2 −1 ·), (−1 2 −1) and (· −1 2).
//! let columns = Columns::new(&Gpus::best()?, 3, 2)?;
//! let mut systems = Tridiagonal::new(&columns, Order::LevelFastest)?;
//! systems.set_matrix(&[-1.0; 6], &[2.0; 6], &[-1.0; 6])?;
//! let (rhs, mut x) = (systems.upload(&[1.0, 0.0, 1.0, 0.0, 0.0, 4.0])?, systems.zeros()?);
//! systems.factor_and_solve(&rhs, &mut x)?;
//!
//! let mut answer = [0.0_f64; 6];
//! x.download_into(&mut answer)?;
//! assert!(answer.iter().zip([1.0, 1.0, 1.0, 1.0, 2.0, 3.0]).all(|(x, exact)| (x - exact).abs() < 1e-14));
//! # Ok::<(), halocline::Error>(())
//! ```
//!
//! MPAS's kernels take its arrays by name. `examples/acoustic_pulse.rs` goes on to step them.
//!
//! ```
//! use halocline::Gpus;
//! use halocline::column::{Array::*, Coefficients, Columns, ConstantEpssm, Mesh};
//!
//! let columns = Columns::new(&Gpus::best()?, 4, 1)?;
//! let mut mesh = Mesh::new(&columns);
//! for (array, value) in [(Rdzw, 0.01), (Rdzu, 0.01), (Fzm, 0.5), (Fzp, 0.5), (Zz, 1.0)] {
//!     mesh.write(array, &[value; 4])?;
//! }
//! let mut coefficients = Coefficients::new(&columns, ConstantEpssm(0.1))?;
//! let air = [(P, 1.0), (Pb, 1.0), (T, 300.0), (Rb, 1.0), (Rtb, 300.0), (Rt, 0.0), (Qtot, 0.0), (Cqw, 1.0)];
//! for (array, value) in air {
//!     coefficients.write(array, &[value; 4])?;
//! }
//! coefficients.compute(&mesh, 2.0)?;
//!
//! let mut cofrz = [0.0_f64; 4];
//! coefficients.download_into(Cofrz, &mut cofrz)?;
//! assert!((cofrz[0] - 0.5 * 2.0 * 1.1 * 0.01).abs() < 1e-15);
//! # Ok::<(), halocline::Error>(())
//! ```

mod acoustic;
mod bundle;
mod coefficients;
mod columns;
mod family;
mod in_fields;
mod launch;
mod mpas;
mod profile;
#[doc(hidden)]
#[deprecated(note = "this was public only for halocline's own tests")]
pub mod sample;
#[cfg(test)]
mod tests;
mod tridiagonal;
mod tuning;
mod twin;
mod values;

pub use acoustic::Acoustic;
pub use coefficients::Coefficients;
pub use columns::{Columns, Order};
pub(crate) use family::Family;
pub use in_fields::ColumnSolver;
pub use mpas::{Array, ByHeight, ConstantEpssm, Constants, Convention, Mesh};
pub use tridiagonal::Tridiagonal;
pub use values::Values;
