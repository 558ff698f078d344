//! The one front end for users' WGSL, and kernels over fields.
//!
//! A text is checked as if the device had doubles. Where it has not, or where it lacks a function of `Real`, the text
//! is written anew from naga's typed form of it.

mod cell;
mod front_end;
mod geometry;
mod inlining;
mod names;
mod parameters;
mod rewrite;
mod text;

pub use cell::{CellKernel, CellKernelBuilder};
pub(crate) use front_end::{FrontEnd, reader};
pub(crate) use geometry::Positions;
#[cfg(test)]
pub(crate) use inlining::is_slow_in_fxc;
#[cfg(test)]
pub(crate) use names::{ARITHMETIC, BUILT_INS};
pub(crate) use names::{check_count, is_identifier, position_of};
pub(crate) use parameters::Parameters;
pub(crate) use text::Checked;
