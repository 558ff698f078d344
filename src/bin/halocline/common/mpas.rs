//! The settings of MPAS's kernels, as users give them.

use halocline::column::{ByHeight, Constants};

/// How the vertically implicit terms are off-centred.
pub enum OffCentring {
    Constant(f64),
    ByHeight(ByHeight),
}

/// Constants that are not given are MPAS's own.
pub fn constants(gravity: Option<f64>, rgas: Option<f64>, cp: Option<f64>) -> Constants {
    let mut constants = Constants::default();
    constants.gravity = gravity.unwrap_or(constants.gravity);
    constants.rgas = rgas.unwrap_or(constants.rgas);
    constants.cp = cp.unwrap_or(3.5 * constants.rgas);
    constants
}
