//! MPAS-Atmosphere's vertically implicit coefficients, and the column part of its acoustic step.

mod acoustic;
mod array;
mod coefficients;
mod convention;
mod mesh;
mod profile;
mod store;

pub use acoustic::Acoustic;
pub use array::Array;
pub use coefficients::{Coefficients, Constants};
pub use convention::{ByHeight, ConstantEpssm, Convention};
pub use mesh::Mesh;

pub(super) use convention::Centring;
