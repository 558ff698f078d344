//! Deprecated: the made-up columns and CPU twins of our own tests.

#![allow(deprecated, missing_docs)]

use super::mpas::{Array, Centring, ConstantEpssm, Constants, Convention};
use super::twin;

#[deprecated(note = "this was public only for halocline's own tests")]
pub type Arrays = twin::Arrays;
#[deprecated(note = "this was public only for halocline's own tests")]
pub type Atmosphere = twin::Atmosphere;
#[deprecated(note = "this was public only for halocline's own tests")]
pub type TridiagonalSample = twin::TridiagonalSample;

impl Atmosphere {
    #[deprecated(note = "this was public only for halocline's own tests")]
    pub fn coefficients(&self, convention: &impl Convention, constants: Constants) -> Arrays {
        match Centring::of(convention) {
            Centring::Constant(epssm) => {
                self.expected_coefficients(&ConstantEpssm(epssm), constants)
            }
            Centring::ByHeight(weights) => self.expected_coefficients(weights, constants),
        }
    }

    #[deprecated(note = "this was public only for halocline's own tests")]
    pub fn stepped(
        &self,
        convention: &impl Convention,
        coefficients: &Arrays,
        small_step: u32,
    ) -> Arrays {
        match Centring::of(convention) {
            Centring::Constant(epssm) => {
                self.expected_state(&ConstantEpssm(epssm), coefficients, small_step)
            }
            Centring::ByHeight(weights) => self.expected_state(weights, coefficients, small_step),
        }
    }
}

impl Array {
    /// The entries of a column that are read, in one that `specZoneMaskCell` marks or not.
    #[doc(hidden)]
    #[deprecated(note = "each array's description says which of its entries are not read")]
    pub fn entries_read(self, levels: usize, is_masked: bool) -> std::ops::Range<usize> {
        twin::entries_read(self, levels, is_masked)
    }
}
