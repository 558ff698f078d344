//! Pencil transposes, which make each axis in turn local and contiguous.
//!
//! [`Pencils`] deals an array over all devices and ranks in three ways, one for each axis. A
//! [`Transpose`] moves it from one of them to another:
//!
//! ```
//! use halocline::transpose::Pencils;
//! use halocline::{Axis, Gpus};
//!
//! let pencils = Pencils::<f32>::new(&Gpus::all()?, [3, 3, 2]).split([2, 2]).build()?;
//! let (mut along_x, along_y) = (pencils.zeros(Axis::X)?, pencils.zeros(Axis::Y)?);
//! along_x.write_with(|[x, y, z]| (x + 10 * y + 100 * z) as f32)?;
//!
//! pencils.transpose(&along_x, &along_y)?.run()?;
//! assert_eq!(along_y.stored().padded(1)?, [1., 11., 21., 2., 12., 22.]);
//! # Ok::<(), halocline::Error>(())
//! ```
//!
//! [`Permutation`] runs the kernels alone on buffers of your own, for codes that send their own messages.

mod array;
mod pencils;
mod permutation;
mod plan;
mod planning;
mod shape;
#[cfg(test)]
mod tests;

pub use super::copy_plan::Schedule;
pub(crate) use super::tiles::agrees_with_host;
pub use array::PencilArray;
pub use pencils::{Pencils, PencilsBuilder};
pub use permutation::{Block, Permutation, PermutationBuilder, PermutationKind};
pub use plan::Transpose;
