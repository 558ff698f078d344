//! Arithmetic on fields, and what crosses to the host.

use halocline::{Field, Gpus, Grid, Precision};

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::first_or_all;
use crate::{GPUS, TWO_GPUS, devices, noise};

fn measures(field: &Field) -> [f64; 5] {
    [field.min(), field.max(), field.norm_max(), field.norm_1(), field.norm_2()].map(Result::unwrap)
}

pub fn assert_matches_the_host(gpus: &Gpus, precision: Precision) {
    let grid = Grid::new(gpus, [53, 11]).unwrap().precision(precision).subdomains([2, 3]).unwrap();
    let (values, tolerance) = (noise(1, grid.cells()), 16.0 * precision.epsilon());
    let (x, mut y) = (grid.upload(&values).unwrap(), grid.upload(&[f64::NAN; 583]).unwrap());
    // All positive, all negative and mixed, since the ghosts are zeros.
    for (a, b) in [(1.0, 0.5), (-2.0, -0.25), (3.0, -0.5)] {
        y.fill(b).and_then(|()| y.scale(4.0)).and_then(|()| y.axpy(a, &x)).unwrap();
        let expected: Vec<_> = values.iter().map(|x| a * x + 4.0 * b).collect();
        assert_close(&y.download().unwrap(), &expected, tolerance);
        let each = || expected.iter().copied();
        let [least, most] = [f64::min, f64::max].map(|pick| each().reduce(pick).unwrap());
        let norms = [each().map(f64::abs).sum(), each().map(|y| y * y).sum::<f64>().sqrt()];
        assert_close(&measures(&y)[..3], &[least, most, most.max(-least)], tolerance);
        measures(&y)[3..]
            .iter()
            .zip(norms)
            .for_each(|(&got, norm)| assert_close(&[got], &[norm], tolerance));
    }
}

#[test]
fn arithmetic_matches_the_host_on_a_split() {
    first_or_all(2, [Precision::Double, Precision::Single, Precision::Emulated])
        .for_each(|precision| assert_matches_the_host(&TWO_GPUS, precision));
}

#[test]
fn norms_hold_at_the_ends_of_the_range_and_tell_of_nan() {
    let cases =
        [(Precision::Double, 1e300), (Precision::Single, 1e35), (Precision::Emulated, 1e300)];
    for (precision, large) in first_or_all(2, cases) {
        let grid = Grid::new(&TWO_GPUS, [53, 11])
            .unwrap()
            .precision(precision)
            .subdomains([2, 3])
            .unwrap();
        let holding = |first: f64, last: f64| {
            measures(&grid.upload(&[&[first], &[0.0; 581][..], &[last]].concat()).unwrap())
        };
        for scale in [large, 1.0 / large] {
            let expected = [-4.0, 3.0, 4.0, 7.0, 5.0].map(|it| it * scale);
            assert_close(&holding(3.0 * scale, -4.0 * scale), &expected, 4.0 * precision.epsilon());
        }
        assert_eq!(holding(0.0, 0.0), [0.0; 5]);
        assert_eq!(holding(2.0, 0.0), [0.0, 2.0, 2.0, 2.0, 2.0]);
        for lost in [f64::NAN, f64::NEG_INFINITY] {
            assert!(holding(1.0, lost).iter().all(|it| it.is_nan()));
        }
    }
}

#[test]
fn later_calls_allocate_nothing_and_transfers_are_counted() {
    let gpus = devices::open();
    let grid = Grid::new(&gpus, [530, 110]).unwrap();
    let (mut x, mut y) = (grid.zeros().unwrap(), grid.zeros().unwrap());
    let work = |x: &Field, y: &mut Field| {
        y.fill(1.0).and_then(|()| y.scale(2.0)).and_then(|()| y.axpy(3.0, x)).unwrap();
        (measures(y), y.sum().unwrap(), y.dot(x).unwrap())
    };
    work(&x, &mut y);
    let before = gpus.usage();
    work(&y, &mut x);
    let after = gpus.usage();
    assert_eq!(after.buffers_created, before.buffers_created);
    assert!(
        after.uploaded_bytes + after.downloaded_bytes
            - before.uploaded_bytes
            - before.downloaded_bytes
            < 2000
    );

    let (singles, mut back) = (
        noise(1, grid.cells()).iter().map(|&it| it as f32).collect::<Vec<_>>(),
        vec![0.0_f32; grid.cells()],
    );
    x.write_from(&singles).and_then(|()| x.download_into(&mut back)).unwrap();
    assert!(back == singles);
    // Rows travel with their ghosts.
    let field = 8 * grid.cells() as u64;
    for bytes in [
        gpus.usage().uploaded_bytes - after.uploaded_bytes,
        gpus.usage().downloaded_bytes - after.downloaded_bytes,
    ] {
        assert!((field..field * 5 / 4).contains(&bytes), "{bytes}");
    }
}

#[test]
fn bad_numbers_and_fields_are_refused() {
    let grid = Grid::new(&GPUS, [5]).unwrap();
    let (other, mut field) =
        (grid.zeros().unwrap(), grid.precision(Precision::Single).zeros().unwrap());
    for number in [f64::NAN, 1e60, 1e-60] {
        assert_invalid(field.scale(number), "the number for `scale`");
    }
    assert_invalid(field.axpy(1.0, &other), "another grid");
    assert_invalid(field.download_into(&mut [0.0_f32; 4]), "5 values");
}
