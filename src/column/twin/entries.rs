//! Which entries of MPAS's arrays the kernels read.

use std::ops::Range;

use halocline::column::Array::{self, *};

/// The entries that `array` has for one column.
pub fn per_column(array: Array, levels: usize) -> usize {
    array.shape(levels, 1).iter().product()
}

/// Whether all columns share one set of entries.
pub fn is_profile(array: Array) -> bool {
    array.shape(2, 1) == [2]
}

/// The entries of a column that are read, in one that `specZoneMaskCell` marks or not. The rest
/// may hold anything, NaN too. For a profile, ask as for an unmasked column.
pub fn entries_read(array: Array, levels: usize, is_masked: bool) -> Range<usize> {
    match (array, is_masked) {
        (SpecZoneMaskCell, _) => 0..1,
        (TendRho | TendRt | RhoPp | RthetaPp, _) | (TendRw | RwP | WwAvg, true) => 0..levels,
        (_, true) | (RthetaPpOld, _) => 0..0,
        (Rdzu | Fzm | Fzp | Dss | Cqw | Cofwr | Cofwz | ATri | AlphaTri | GammaTri, _) => 1..levels,
        (TendRw | W | Rw | RwSave | RwP | WwAvg, _) => 1..levels,
        _ => 0..per_column(array, levels),
    }
}
