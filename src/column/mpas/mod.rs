//! MPAS-Atmosphere's arrays, conventions and mesh, which its two kernels share.

pub(super) mod array;
mod constants;
mod convention;
mod mesh;
mod store;

pub use array::Array;
pub use constants::Constants;
pub use convention::{ByHeight, ConstantEpssm, Convention};
pub use mesh::Mesh;

pub(super) use convention::Centring;
pub(super) use store::Store;
