//! Batched tridiagonal systems, made from known solutions.

use halocline::column::sample::TridiagonalSample;
use halocline::column::{Columns, Order, Tridiagonal};
use halocline::{Error, Precision};
use proptest::prelude::*;

use crate::columns::{PRECISIONS, columns, cramped};
use crate::fields::assert_invalid;
use crate::needs::{needs, usual_or_thorough};
use crate::{GPUS, seeded};

const ORDERS: [Order; 2] = [Order::LevelFastest, Order::ColumnFastest];

fn systems(columns: &Columns, order: Order, sample: &TridiagonalSample) -> Tridiagonal {
    let mut systems = Tridiagonal::new(columns, order).unwrap();
    systems.set_matrix(&sample.lower, &sample.diagonal, &sample.upper).unwrap();
    systems
}

/// Solves at once, and then twice from stored factors.
fn assert_solves(
    columns: &Columns,
    precision: Precision,
    order: Order,
    sample: &TridiagonalSample,
) {
    let mut systems = systems(columns, order, sample);
    for factor in [1.0, 2.0, -4.0] {
        let rhs: Vec<_> = sample.rhs.iter().map(|value| factor * value).collect();
        let (rhs, mut x) = (systems.upload(&rhs).unwrap(), systems.zeros().unwrap());
        if factor == 1.0 {
            systems.factor_and_solve(&rhs, &mut x).unwrap();
            systems.factor().unwrap();
        } else {
            systems.solve(&rhs, &mut x).unwrap();
        }
        let mut answer = vec![f64::NAN; sample.rhs.len()];
        x.download_into(&mut answer).unwrap();
        answer.iter_mut().for_each(|value| *value /= factor);
        assert!(sample.is_solved_by(&answer, precision), "{columns}, {order:?}, {factor}");
    }
}

proptest! {
    #![proptest_config(seeded(usual_or_thorough(2, 10)))]

    #[test]
    fn any_systems_are_solved_whatever_the_units_of_their_rows(
        levels in prop_oneof![2..6_usize, 6..300_usize],
        cells in 1..300_usize,
        precision in prop::sample::select(&PRECISIONS[..]),
        order in prop::sample::select(&ORDERS[..]),
    ) {
        let mut sample = TridiagonalSample::new(levels, cells, order);
        let most = if precision == Precision::Single { 28.0 } else { 250.0 };
        for band in [&mut sample.lower, &mut sample.diagonal, &mut sample.upper, &mut sample.rhs] {
            // The same unit over a stretch of rows, so that neighbours are both huge or both tiny.
            (0..).zip(band).for_each(|(i, value)| *value *= 10_f64.powf(most * f64::from(i / 7 % 3 - 1)));
        }
        assert_solves(&columns(&GPUS, levels, cells, precision), precision, order, &sample);
    }
}

#[test]
fn default_limits_hold_the_longest_columns_and_many_chunks() {
    needs!(Thorough);
    let gpus = cramped();
    for order in ORDERS {
        let sample = TridiagonalSample::new(1024, 23, order);
        assert_solves(
            &columns(&gpus, 1024, 23, Precision::Double),
            Precision::Double,
            order,
            &sample,
        );
    }
}

#[test]
fn a_bad_pivot_names_the_first_column_that_has_one() {
    let (gpus, levels, cells) = (cramped(), 6, 3000);
    for (order, precision) in
        ORDERS.into_iter().flat_map(|order| PRECISIONS.map(|precision| (order, precision)))
    {
        let columns = columns(&gpus, levels, cells, precision).solve_range(10..cells).unwrap();
        let at = |column: usize, k: usize| {
            if order == Order::LevelFastest { column * levels + k } else { k * cells + column }
        };
        for (level, bad) in [(0, 0.0), (2, f64::NAN), (3, f64::INFINITY), (5, 49.0)] {
            let mut sample = TridiagonalSample::new(levels, cells, order);
            for column in [3, 2500, 2501, 2900] {
                // Diffusion between insulated ends, which is singular if the last diagonal is 49.
                for k in 0..levels {
                    (sample.lower[at(column, k)], sample.upper[at(column, k)]) = (-49.0, -49.0);
                    sample.diagonal[at(column, k)] = if k == 0 { 49.0 } else { 98.0 };
                }
                sample.diagonal[at(column, level)] = bad;
            }
            let mut systems = systems(&columns, order, &sample);
            let (rhs, mut x) = (systems.upload(&sample.rhs).unwrap(), systems.zeros().unwrap());
            for failed in [systems.factor(), systems.factor_and_solve(&rhs, &mut x)] {
                let is_named = matches!(failed, Err(Error::BadPivot { column: 2500, level: named, .. }) if named == level);
                assert!(is_named, "{order:?}, {precision}, {bad}: {failed:?}");
            }
            assert_invalid(systems.solve(&rhs, &mut x), "not factored");

            let mut answer = vec![-7.0; levels * cells];
            x.download_into(&mut answer).unwrap();
            assert_eq!(answer[at(9, 1)], -7.0);
            assert!((answer[at(2502, 1)] - sample.solution[at(2502, 1)]).abs() < 1e-5);
            systems.set_matrix(&sample.lower, &vec![200.0; levels * cells], &sample.upper).unwrap();
            systems.factor().unwrap();
        }
    }
}

#[test]
fn a_zero_diagonal_is_fine_if_its_pivot_is_not_zero() {
    for order in ORDERS {
        let mut systems =
            Tridiagonal::new(&columns(&GPUS, 3, 1, Precision::Double), order).unwrap();
        let (rhs, mut x) = (systems.upload(&[4.0, 4.0, 11.0]).unwrap(), systems.zeros().unwrap());
        assert_invalid(systems.factor_and_solve(&rhs, &mut x), "no matrix");
        assert_invalid(systems.set_matrix(&[1.0; 3], &[1.0; 4], &[1.0; 3]), "`diagonal` needs");
        systems.set_matrix(&[1.0_f32; 3], &[2.0, 0.0, 3.0], &[1.0; 3]).unwrap();
        systems.factor_and_solve(&rhs, &mut x).unwrap();
        let mut answer = [0.0_f32; 3];
        x.download_into(&mut answer).unwrap();
        assert_eq!(answer, [1.0, 2.0, 3.0]);
    }
}

#[test]
fn the_product_with_the_solution_is_the_right_hand_side() {
    for (precision, order) in PRECISIONS.into_iter().flat_map(|it| ORDERS.map(|order| (it, order)))
    {
        let (columns, sample) =
            (columns(&GPUS, 37, 131, precision), TridiagonalSample::new(37, 131, order));
        let mut systems = systems(&columns, order, &sample);
        let (x, mut product) =
            (systems.upload(&sample.solution).unwrap(), systems.zeros().unwrap());
        systems.multiply(&x, &mut product).unwrap();
        let mut answer = vec![f64::NAN; sample.rhs.len()];
        product.download_into(&mut answer).unwrap();
        crate::command::assert_close(&answer, &sample.rhs, 8.0 * precision.epsilon());
    }
}
