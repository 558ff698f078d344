//! Tridiagonal systems along a grid's axes.

use halocline::column::{ColumnSolver, Order, Tridiagonal};
use halocline::{Axis, Error, Gpus, Grid, Precision, copy};

use crate::columns::columns;
use crate::command::assert_close;
use crate::copies::{cells_of, index_in};
use crate::fields::assert_invalid;
use crate::needs::first_or_all;
use crate::{GPUS, TWO_GPUS, noise};

/// Dominant bands, a right-hand side, and the answer that it was made from.
fn systems(extent: [usize; 3], axis: usize, is_cyclic: bool) -> [Vec<f64>; 5] {
    let [lower, excess, upper, answer] =
        [1, 2, 3, 4].map(|seed| noise(seed, extent.iter().product()));
    let diagonal: Vec<_> = excess.iter().map(|x| 2.5 + x).collect();
    let row = |cell: [usize; 3]| {
        let neighbour = |step: isize| {
            let (mut other, level) = (cell, cell[axis] as isize + step);
            other[axis] = level.rem_euclid(extent[axis] as isize) as usize;
            answer[index_in(extent, other)] * f64::from(is_cyclic || other[axis] as isize == level)
        };
        let i = index_in(extent, cell);
        lower[i] * neighbour(-1) + diagonal[i] * answer[i] + upper[i] * neighbour(1)
    };
    let rhs = cells_of(extent).map(row).collect();
    [lower, diagonal, upper, rhs, answer]
}

#[test]
fn columns_along_any_axis_are_solved_in_place() {
    let cases = [
        (&[37, 5, 6][..], 0, true, Precision::Double),
        (&[70, 13, 3], 1, false, Precision::Single),
        (&[9, 7, 11], 2, true, Precision::Emulated),
        (&[9, 2], 1, true, Precision::Double),
        (&[9, 1], 1, true, Precision::Double),
        (&[16_384], 0, false, Precision::Double),
        (&[1, 9], 0, false, Precision::Single),
        (&[3, 3], 0, true, Precision::Single),
        (&[5, 4, 2000], 2, true, Precision::Double),
        (&[21, 130], 0, false, Precision::Emulated),
    ];
    for (cells, axis, is_cyclic, precision) in first_or_all(6, cases) {
        let split: Vec<_> = (0..cells.len()).map(|other| 1 + usize::from(other != axis)).collect();
        let grid = Grid::with_extent(&TWO_GPUS, cells)
            .unwrap()
            .precision(precision)
            .subdomains(split)
            .unwrap();
        let [mut lower, diagonal, mut upper, rhs, answer] = systems(grid.extent(), axis, is_cyclic);
        // The entries beyond the ends play no part.
        for (i, cell) in cells_of(grid.extent()).enumerate().filter(|_| !is_cyclic) {
            lower[i] = if cell[axis] == 0 { f64::NAN } else { lower[i] };
            upper[i] = if cell[axis] + 1 == cells[axis] { f64::NAN } else { upper[i] };
        }
        let (matrix, mut values) = (
            [lower, diagonal, upper].map(|it| grid.upload(&it).unwrap()),
            grid.upload(&rhs).unwrap(),
        );
        let make = if is_cyclic { ColumnSolver::cyclic } else { ColumnSolver::new };
        make(&grid, Axis::ALL[axis]).unwrap().solve(matrix.each_ref(), &mut values).unwrap();
        assert_close(&values.download().unwrap(), &answer, 16.0 * precision.epsilon());
    }
}

/// Two rings of diffusion have no shift, and so are singular but for rounding.
pub fn assert_a_singular_column_is_named(gpus: &Gpus) {
    let extent = [6, 23, 4];
    let grid = Grid::new(gpus, extent).unwrap().subdomains([3, 1, 2]).unwrap();
    let k = noise(1, 23);
    let band = |entry: &dyn Fn([usize; 3]) -> f64| {
        grid.upload(&cells_of(extent).map(entry).collect::<Vec<_>>()).unwrap()
    };
    let (lower, upper) = (band(&|[_, y, _]| -k[y]), band(&|[_, y, _]| -k[(y + 1) % 23]));
    let mut solver = ColumnSolver::cyclic(&grid, Axis::Y).unwrap();
    let mut solve = |singular: &[[usize; 2]]| {
        let diagonal = band(&|[x, y, z]| {
            k[y] + k[(y + 1) % 23] + if singular.contains(&[x, z]) { 0.0 } else { 1e-6 }
        });
        let mut values = band(&|_| 1e-6);
        solver.solve([&lower, &diagonal, &upper], &mut values).and_then(|()| values.download())
    };
    let result = solve(&[[1, 3], [5, 2]]);
    assert!(matches!(result, Err(Error::BadPivot { column: 17, level: 22, .. })), "{result:?}");
    assert_close(&solve(&[]).unwrap(), &[1.0; 552], 1e-8);
}

#[test]
fn a_singular_ring_is_an_error() {
    assert_a_singular_column_is_named(&TWO_GPUS);
}

#[test]
fn a_batch_of_systems_takes_its_matrix_and_values_from_fields() {
    let grid = Grid::new(&GPUS, [7, 12, 5]).unwrap().subdomains([2, 2, 1]).unwrap();
    let [lower, diagonal, upper, mut field, answer] =
        systems(grid.extent(), 1, false).map(|it| grid.upload(&it).unwrap());
    for order in [Order::LevelFastest, Order::ColumnFastest] {
        let mut batch =
            Tridiagonal::new(&columns(&TWO_GPUS, 12, 35, Precision::Double), order).unwrap();
        for (band, view) in [&lower, &diagonal, &upper].into_iter().zip(batch.matrix_mut()) {
            copy(band, view.along(&grid, Axis::Y).unwrap()).unwrap();
        }
        let [mut values, mut product] = [(); 2].map(|()| batch.zeros().unwrap());
        copy(&field, product.view_mut().along(&grid, Axis::Y).unwrap()).unwrap();
        batch.factor_and_solve(&product, &mut values).unwrap();
        copy(values.view().along(&grid, Axis::Y).unwrap(), &mut field).unwrap();
        assert_close(&field.download().unwrap(), &answer.download().unwrap(), 1e-14);
        copy(product.view().along(&grid, Axis::Y).unwrap(), &mut field).unwrap();
    }
}

#[test]
fn cut_or_endless_columns_are_refused() {
    let grid = Grid::new(&GPUS, [4, 6]).unwrap().subdomains([1, 2]).unwrap();
    assert_invalid(ColumnSolver::new(&grid, Axis::Y), "`subdomains([0, 1])`");
    assert_invalid(ColumnSolver::new(&grid, Axis::Z), "z");
    assert_invalid(
        ColumnSolver::new(&Grid::new(&GPUS, [16_385]).unwrap(), Axis::X),
        "16,384 levels",
    );
}
