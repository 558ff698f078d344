//! Made-up columns, and the kernels' plain f64 twins. Nothing falls back on them.
//!
//! The command, the benchmarks and the tests compile this folder too, so it uses only the public interface.

#![allow(dead_code, unused_imports, reason = "each crate that compiles it uses a part")]

mod arrays;
mod atmosphere;
mod entries;
mod formulas;
mod noise;
mod tridiagonal;

pub use arrays::Arrays;
pub use atmosphere::Atmosphere;
pub use entries::{entries_read, is_profile};
pub use formulas::TwinConvention;
pub use tridiagonal::TridiagonalSample;
