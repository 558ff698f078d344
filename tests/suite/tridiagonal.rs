//! Batched tridiagonal systems, made from known solutions.

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::{Error, Precision};
use proptest::prelude::*;

use crate::column_twin::TridiagonalSample;
use crate::columns::{PRECISIONS, columns, cramped};
use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, needs, usual_or_thorough};
use crate::{GPUS, noise, seeded};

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
        assert_close(&answer, &sample.rhs, 8.0 * precision.epsilon());
    }
}

/// Diffusion between closed ends on uneven levels, with `shift` times each diagonal added in all columns but the
/// second. Each row is divided by its level's thickness, which comes last.
fn closed(levels: usize, order: Order, shift: f64, seed: u64) -> [Vec<f64>; 4] {
    let (random, at) = (noise(seed, 2 * levels), |column, k| index(order, levels, column, k));
    let face = |k: usize| if k.is_multiple_of(levels) { 0.0 } else { 0.1 + random[k] };
    let mut bands = [(); 4].map(|()| vec![0.0; 3 * levels]);
    for (column, k) in (0..3).flat_map(|column| (0..levels).map(move |k| (column, k))) {
        let thickness = 0.5 + random[levels + k];
        let (a, c) = (-face(k) / thickness, -face(k + 1) / thickness);
        let b = -(a + c) * if column == 1 { 1.0 } else { 1.0 + shift };
        bands
            .iter_mut()
            .zip([a, b, c, thickness])
            .for_each(|(band, value)| band[at(column, k)] = value);
    }
    bands
}

fn index(order: Order, levels: usize, column: usize, k: usize) -> usize {
    if order == Order::LevelFastest { column * levels + k } else { 3 * k + column }
}

fn closed_cases() -> impl Iterator<Item = (usize, Order, Precision)> {
    let usual = [(128, ORDERS[0], Precision::Double), (40, ORDERS[1], Precision::Single)];
    let precisions = [Precision::Double, Precision::Single, Precision::Emulated];
    let all = [2, 3, 1024].into_iter().flat_map(move |levels| {
        ORDERS
            .into_iter()
            .flat_map(move |order| precisions.map(|precision| (levels, order, precision)))
    });
    first_or_all(2, usual.into_iter().chain(all))
}

#[test]
fn a_column_that_is_singular_to_rounding_is_refused_and_a_small_shift_is_not() {
    for (levels, order, precision) in closed_cases() {
        let mut systems = Tridiagonal::new(&columns(&GPUS, levels, 3, precision), order).unwrap();
        let shift = 200.0 * precision.epsilon();
        for seed in 0..30 {
            let [a, b, c, _] = closed(levels, order, shift, seed);
            systems.set_matrix(&a, &b, &c).unwrap();
            let rhs: Vec<_> = b.iter().map(|b| b * shift).collect();
            let (rhs, mut x) = (systems.upload(&rhs).unwrap(), systems.zeros().unwrap());
            for failed in [systems.factor_and_solve(&rhs, &mut x), systems.factor()] {
                let is_named = matches!(failed, Err(Error::BadPivot { column: 1, level, .. }) if level == levels - 1);
                assert!(is_named, "{levels}, {order:?}, {precision}, {seed}: {failed:?}");
            }
            let mut answer = vec![0.0; 3 * levels];
            x.download_into(&mut answer).unwrap();
            let shifted: Vec<_> = (0..levels).map(|k| answer[index(order, levels, 2, k)]).collect();
            assert_close(&shifted, &vec![1.0; levels], 0.02);
        }
    }
}

#[test]
fn closed_columns_can_be_solved_to_zero_mean() {
    for (levels, order, precision) in closed_cases() {
        let ([mut a, b, mut c, thickness], at) =
            (closed(levels, order, 0.5, 1), |column, k| index(order, levels, column, k));
        let mut exact = noise(2, 3 * levels);
        let weighted = |values: &[f64]| {
            (0..levels).map(|k| thickness[at(1, k)] * values[at(1, k)]).sum::<f64>()
        };
        let mean = weighted(&exact) / weighted(&vec![1.0; 3 * levels]);
        exact.iter_mut().for_each(|x| *x -= mean);
        let mut rhs = vec![0.0; 3 * levels];
        for (column, k) in (0..3).flat_map(|column| (0..levels).map(move |k| (column, k))) {
            let [below, i, above] =
                [k.max(1) - 1, k, (k + 1).min(levels - 1)].map(|k| at(column, k));
            let imbalance = if column == 1 { 0.25 } else { 0.0 };
            rhs[i] = a[i] * exact[below] + b[i] * exact[i] + c[i] * exact[above] + imbalance;
        }
        (0..3).for_each(|column| (a[at(column, 0)], c[at(column, levels - 1)]) = (f64::NAN, 1.0));

        let mut systems = Tridiagonal::new(&columns(&GPUS, levels, 3, precision), order)
            .unwrap()
            .with_zero_mean();
        systems.set_matrix(&a, &b, &c).unwrap();
        let (rhs, mut answer) = (systems.upload(&rhs).unwrap(), vec![0.0; 3 * levels]);
        let [mut at_once, mut factored] = [(); 2].map(|()| systems.zeros().unwrap());
        systems.factor_and_solve(&rhs, &mut at_once).unwrap();
        systems.factor().unwrap();
        systems.solve(&rhs, &mut factored).unwrap();
        for x in [at_once, factored] {
            x.download_into(&mut answer).unwrap();
            assert_close(&answer, &exact, 4.0 * (levels as f64).powi(2) * precision.epsilon());
        }

        // Singular, but not closed: its null vector alternates.
        systems.set_matrix(&a, &b.iter().map(|b| -b).collect::<Vec<_>>(), &c).unwrap();
        assert!(matches!(systems.factor(), Err(Error::BadPivot { column: 1, .. })));
    }
}

#[test]
fn a_pivot_too_small_to_invert_fails_beside_closed_columns() {
    for order in [Order::LevelFastest, Order::ColumnFastest] {
        let columns = columns(&GPUS, 3, 1, Precision::Single);
        let mut systems = Tridiagonal::new(&columns, order).unwrap().with_zero_mean();
        systems.set_matrix(&[0.0, 1.0, 1.0], &[1.0, 1e-25, 1e-25], &[0.0; 3]).unwrap();
        let (rhs, mut x) = (systems.upload(&[0.0, 0.0, 1e-25]).unwrap(), systems.zeros().unwrap());
        let (solved, mut answer) = (systems.factor_and_solve(&rhs, &mut x), [0.0; 3]);
        x.download_into(&mut answer).unwrap();
        match solved {
            Ok(()) => assert_close(&answer, &[0.0, 0.0, 1.0], 1e-6),
            Err(error) => assert!(matches!(error, Error::BadPivot { column: 0, .. }), "{error}"),
        }
    }
}
