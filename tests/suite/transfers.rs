//! Arrays that are large enough to move in several pieces, on several threads.

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::transpose::Pencils;
use halocline::{Axis, Diffusion, Error, Gpus, Grid, HaloArray, Precision};

use crate::devices::open;
use crate::fields::assert_invalid;
use crate::{TWO_GPUS, noise};

/// Whole numbers that f32 holds, with a prime period.
fn labels(count: usize) -> Vec<f64> {
    (0..count).map(|cell| (1 + cell % 1_000_003) as f64).collect()
}

fn on_threads(threads: usize) -> Gpus {
    let gpus = open().and(&open()).unwrap();
    gpus.limit_threads(threads.try_into().unwrap());
    gpus
}

#[test]
fn fields_come_back_whole_on_any_split_and_number_of_threads() {
    let cases = [
        (1, &[1301, 1203][..], &[1, 2][..], Precision::Double),
        (5, &[1301, 1203], &[3, 2], Precision::Double),
        (3, &[131, 127, 149], &[2, 1, 1], Precision::Single),
        (4, &[2_500_001], &[2], Precision::Double),
    ];
    for (threads, extent, split, precision) in cases {
        let grid = Grid::with_extent(&on_threads(threads), extent).unwrap();
        let grid = grid.subdomains(split).unwrap().precision(precision);
        let (values, mut field) = (labels(grid.cells()), grid.zeros().unwrap());
        let mut narrow = vec![0.0_f32; values.len()];
        // Once its buffers have been shown, a field is never mapped.
        for factor in [1.0, -2.0] {
            let sent: Vec<_> = values.iter().map(|value| factor * value).collect();
            field.write(&sent).unwrap();
            field.download_into(&mut narrow).unwrap();
            assert!(
                narrow.iter().map(|&value| f64::from(value)).eq(sent.iter().copied()),
                "{extent:?}"
            );
            field.write_from(&narrow).unwrap();
            assert!(field.download().unwrap() == sent, "{extent:?}");
            field.buffers();
        }
    }
}

#[test]
fn a_row_longer_than_a_piece_is_asked_for_once() {
    let grid = Grid::new(&TWO_GPUS, [1_100_000, 2]).unwrap().subdomains([1, 2]).unwrap();
    let (mut field, mut asked) = (grid.zeros().unwrap(), Vec::new());
    let values = labels(grid.cells());
    let fill = |first: [usize; 3], row: &mut [f64]| {
        asked.push(first);
        row.copy_from_slice(&values[first[1] * 1_100_000..][..1_100_000]);
    };
    field.write_rows(fill).unwrap();
    assert_eq!(asked, [[0; 3], [0, 1, 0]]);
    assert!(field.download().unwrap() == values);
}

#[test]
fn pencils_halo_arrays_and_columns_come_back_whole() {
    let (gpus, extent) = (on_threads(3), [130, 127, 101]);
    let values = labels(extent.iter().product());
    let mut pencils = Pencils::<f64>::new(&gpus, extent).build().unwrap().zeros(Axis::Z).unwrap();
    pencils.scatter(&values).unwrap();
    assert!(pencils.gather().unwrap().unwrap() == values);
    pencils.write_with(|[x, y, z]| -values[x + 130 * (y + 127 * z)]).unwrap();
    assert!(
        pencils.gather().unwrap().unwrap().iter().zip(&values).all(|(got, value)| *got == -value)
    );

    let grid = Grid::new(&gpus, extent).unwrap().subdomains([1, 1, 2]).unwrap();
    let mut array = HaloArray::<f64>::new(&grid, [0; 3]).unwrap();
    array.scatter(&values).unwrap();
    assert!([0, 1].map(|part| array.padded(part).unwrap()).concat() == values);

    for order in [Order::LevelFastest, Order::ColumnFastest] {
        let (columns, mut back) =
            (Columns::new(&gpus, 127, 130 * 101).unwrap(), vec![0.0; values.len()]);
        Tridiagonal::new(&columns, order)
            .unwrap()
            .upload(&values)
            .unwrap()
            .download_into(&mut back)
            .unwrap();
        assert!(back == values);
    }
}

#[test]
fn a_uniform_coefficient_is_never_uploaded() {
    let (gpus, cells) = (open(), 200 * 150);
    let grid = Grid::new(&gpus, [200, 150]).unwrap().precision(Precision::Single);
    Diffusion::new(&grid)
        .conductivity(2.0)
        .conductivity_along(Axis::Y, 3.0)
        .shift(1.0)
        .build()
        .unwrap();
    assert!(gpus.usage().uploaded_bytes < cells, "{:?}", gpus.usage());
}

#[test]
fn a_bad_face_is_named_wherever_it_lies() {
    let grid = Grid::new(&TWO_GPUS, [9, 8]).unwrap();
    for (face, name) in [(0, "(0, 0)"), (57, "(7, 5)"), (79, "(9, 7)")] {
        for bad in [-1e-300, f64::NAN, f64::INFINITY] {
            let mut k = noise(1, 80);
            k[face] = bad;
            assert_invalid(
                Diffusion::new(&grid).face_conductivity_along(Axis::X, &k).build(),
                name,
            );
        }
    }
}

#[test]
fn a_device_that_is_lost_fails_every_thread_of_a_transfer() {
    let gpus = on_threads(4);
    let grid = Grid::new(&gpus, [1500, 1500]).unwrap();
    let (values, mut fields) = (labels(grid.cells()), [(); 2].map(|()| grid.zeros().unwrap()));
    fields[1].buffers();
    gpus.wait().unwrap();
    gpus.devices()[1].0.destroy();
    for field in &mut fields {
        assert!(matches!(field.write(&values), Err(Error::Device(_))));
        assert!(matches!(field.download(), Err(Error::Device(_))));
    }
}
