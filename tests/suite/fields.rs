//! Grids, fields and the operator.

use halocline::{Diffusion, Error, FaceMean, Grid, Precision};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::direct::Matrix;
use crate::{GPUS, noise, seeded};

pub fn assert_round_trip(grid: Grid) {
    for precision in [Precision::Double, Precision::Single] {
        let grid = grid.clone().precision(precision);
        let values = noise(1, grid.cells());
        let stored = |&value: &f64| {
            if precision == Precision::Single { (value as f32).into() } else { value }
        };
        let (field, mut copy) = (grid.upload(&values).unwrap(), grid.zeros().unwrap());
        assert!(copy.download().unwrap().iter().all(|&value| value == 0.0));
        copy.copy_from(&field).unwrap();
        assert!(
            copy.download().unwrap() == values.iter().map(stored).collect::<Vec<_>>(),
            "{grid}"
        );

        let sums = [values.iter().sum(), values.iter().map(|value| value * value).sum()];
        let tolerance = 1e-12_f64.max(100.0 * precision.epsilon());
        assert_close(&[copy.sum().unwrap(), copy.dot(&field).unwrap()], &sums, tolerance);
    }
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn fields_of_any_shape_come_back_as_they_went(nx in 17..300_usize, ny in 1..40_usize, nz in 1..5_usize) {
        assert_round_trip(Grid::new(&GPUS, [nx]).unwrap());
        assert_round_trip(Grid::new(&GPUS, [nx, ny]).unwrap());
        assert_round_trip(Grid::new(&GPUS, [nx, ny, nz]).unwrap());
    }
}

#[test]
fn fields_of_several_transfers_come_back_as_they_went() {
    assert_round_trip(Grid::new(&GPUS, [1000, 700]).unwrap());
    assert_round_trip(Grid::new(&GPUS, [100, 90, 80]).unwrap());
}

#[test]
fn the_operator_is_the_matrix() {
    let ([nx, ny], h) = ([37, 23], [0.5, 0.2]);
    let grid = Grid::new(&GPUS, [nx, ny]).unwrap().spacing(h);
    let (mut k, shift, u) = (noise(2, nx * ny), noise(3, nx * ny), noise(4, nx * ny));
    k[40..44].fill(0.0);
    let harmonic: fn(f64, f64) -> f64 = |a, b| 2.0 / (1.0 / a + 1.0 / b);
    for (face_mean, mean) in [(FaceMean::Harmonic, harmonic), (FaceMean::Arithmetic, f64::midpoint)]
    {
        let operator = Diffusion::new(&grid)
            .conductivity(&k)
            .face_mean(face_mean)
            .shift(&shift)
            .build()
            .unwrap();
        let mut product = grid.zeros().unwrap();
        operator.apply(&grid.upload(&u).unwrap(), &mut product).unwrap();
        let matrix =
            Matrix::new(nx, shift.clone(), |a, b, axis| mean(k[a], k[b]) / h[axis].powi(2));
        assert_close(&product.download().unwrap(), &matrix.apply(&u), 1e-14);
    }
}

#[track_caller]
pub fn assert_invalid<T: std::fmt::Debug>(result: halocline::Result<T>, words: &str) {
    assert!(
        matches!(&result, Err(Error::Invalid(message)) if message.contains(words)),
        "{result:?}"
    );
}

#[test]
fn bad_coefficients_are_named() {
    for precision in [Precision::Double, Precision::Single] {
        let grid = Grid::new(&GPUS, [37, 4]).unwrap().precision(precision);
        let base = Diffusion::new(&grid).shift(1.0);
        for bad in [-1.0, f64::NAN, f64::INFINITY] {
            let mut values = vec![1.0; 148];
            values[37 * 2 + 5] = bad;
            assert_invalid(
                base.clone().conductivity(&values).build(),
                "conductivity in cell (5, 2)",
            );
            assert_invalid(base.clone().resistivity(&values).build(), "resistivity in cell (5, 2)");
            assert_invalid(base.clone().shift(&values).build(), "shift in cell (5, 2)");
            assert_invalid(base.clone().shift(bad).build(), "the shift is");
        }
        assert_invalid(base.clone().resistivity(0.0).build(), "resistivity in cell (0, 0)");
        assert_invalid(base.clone().conductivity(&vec![1.0; 3]).build(), "needs 148 values, not 3");
        assert_invalid(
            Diffusion::new(&grid.clone().spacing([1e-200; 2])).shift(1.0).build(),
            "too large",
        );
        assert_invalid(
            Diffusion::new(&grid.clone().spacing([1.0, 0.0])).shift(1.0).build(),
            "spacing",
        );
        assert_invalid(Diffusion::new(&grid.clone().spacing([1.0])).shift(1.0).build(), "spacing");
    }
}

#[test]
fn fields_of_other_grids_are_refused() {
    let grid = Grid::new(&GPUS, [20, 4]).unwrap();
    let mut field = grid.zeros().unwrap();
    for other in [Grid::new(&GPUS, [4, 20]).unwrap(), grid.clone().precision(Precision::Single)] {
        assert_invalid(field.copy_from(&other.zeros().unwrap()), "another grid");
        assert_invalid(field.dot(&other.zeros().unwrap()), "another grid");
    }
    assert_invalid(Grid::new(&GPUS, [3, 0]), "no cells");
}

#[test]
fn absurd_sizes_are_refused_without_overflow() {
    for side in [1 << 20, u32::MAX as usize, usize::MAX] {
        let refused = Grid::new(&GPUS, [side; 3]).unwrap().zeros();
        assert!(
            matches!(refused, Err(Error::TooLarge { needed, limit, .. }) if needed > limit.into())
        );
    }
}
