//! The column kernels' shapes against their twins.

use super::{Columns, Family};
use crate::Precision;
use crate::gpu::testing::test_gpus;
use crate::needs::first_or_all;

#[test]
fn candidates_agree_with_the_twins() {
    // A GPU compiles fast enough to try far more of them.
    let tried = if test_gpus().first().adapter.is_software() { 1 } else { 6 };
    for (levels, precision) in first_or_all(1, [(41, Precision::Double), (56, Precision::Single)]) {
        let columns = Columns::new(test_gpus(), levels, 1).unwrap().precision(precision);
        for family in Family::all() {
            let spread = |count: usize| (1..=tried).map(|turn| turn * 37 % count).collect();
            assert!(family.agrees_with_twin(&columns, spread).unwrap(), "{columns}: {family:?}");
        }
    }
}
