//! Dam breaks against the exact solutions of SWASHES, with the errors of an independent numpy model.

use std::path::Path;

use halocline::stencil::{Scheme, ShallowWater};
use halocline::{Gpus, Grid, Precision};
use libtest_mimic::Trial;

use crate::command::assert_close;
use crate::needs::{Need, first_or_all};
use crate::trial;

const CELLS: [usize; 5] = [128, 256, 512, 1024, 2048];
/// The file's number, the depth beyond the dam, and for each size L1(h), L1(hu) and the steps.
type Expected = (u32, f64, Scheme, [(f64, f64, u64); 5]);
#[rustfmt::skip]
const EXPECTED: [Expected; 4] = [
    (1, 0.001, Scheme::Kp07, [(1.783e-5, 2.920e-6, 48), (9.041e-6, 1.472e-6, 97), (4.666e-6, 8.528e-7, 194), (2.167e-6, 3.621e-7, 389), (1.086e-6, 1.811e-7, 778)]),
    (1, 0.001, Scheme::Hll, [(4.406e-5, 7.159e-6, 48), (2.579e-5, 4.166e-6, 96), (1.510e-5, 2.554e-6, 194), (8.451e-6, 1.388e-6, 388), (4.808e-6, 7.891e-7, 777)]),
    (2, 0.0, Scheme::Kp07, [(1.623e-5, 2.613e-6, 67), (8.288e-6, 1.359e-6, 142), (4.197e-6, 6.977e-7, 289), (2.268e-6, 4.131e-7, 579), (1.395e-6, 3.113e-7, 1158)]),
    (2, 0.0, Scheme::Hll, [(4.033e-5, 6.852e-6, 55), (2.586e-5, 4.655e-6, 117), (1.618e-5, 3.003e-6, 246), (9.906e-6, 1.857e-6, 514), (5.926e-6, 1.118e-6, 1064)]),
];

pub fn trials(folder: &Path) -> Vec<Trial> {
    let precisions = [Precision::Double, Precision::Single];
    let trials = precisions.into_iter().flat_map(|precision| {
        EXPECTED.map(|expected| {
            let (folder, name) =
                (folder.to_owned(), format!("swashes_{} {:?} {precision}", expected.0, expected.2));
            let needs =
                if precision == Precision::Double { &[Need::F64, Need::Thorough][..] } else { &[] };
            trial(name, needs, move || dam_breaks(&folder, expected, precision))
        })
    });
    trials.collect()
}

fn dam_breaks(folder: &Path, (number, beyond, scheme, errors): Expected, precision: Precision) {
    let gpus = Gpus::best().unwrap();
    for (n, (h_error, hu_error, steps)) in first_or_all(2, CELLS.into_iter().zip(errors)) {
        let grid =
            Grid::new(&gpus, [n, 2]).unwrap().spacing([10.0 / n as f64; 2]).precision(precision);
        let mut water = ShallowWater::new(scheme).stencil().unwrap().build(&grid).unwrap();
        let start: Vec<_> =
            (0..2 * n).map(|i| if i % n < n / 2 { 0.005 } else { beyond }).collect();
        water.write("h", &start).unwrap();
        water.run_until(6.0).and_then(|()| water.check()).unwrap();
        assert!(water.steps().abs_diff(steps) <= 1, "{} steps on {n} cells", water.steps());

        let text =
            std::fs::read_to_string(folder.join(format!("swashes_{number}_nx={n}.csv"))).unwrap();
        let rows = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
        let exact: Vec<Vec<_>> = rows.map(|row| row.split_whitespace().collect()).collect();
        assert_eq!(exact.len(), n);
        for (name, column, expected) in [("h", 1, h_error), ("hu", 4, hu_error)] {
            let exact = exact.iter().cycle().map(|row| row[column].parse::<f64>().unwrap());
            let got = water.download(name).unwrap().into_iter().zip(exact);
            let error = got.map(|(got, exact)| (got - exact).abs()).sum::<f64>() / (2 * n) as f64;
            assert_close(&[error], &[expected], 0.01);
        }
        let mass = |h: &[f64]| [h.iter().sum::<f64>()];
        let drift = if precision == Precision::Double { 1e-13 } else { 1e-6 };
        assert_close(&mass(&water.download("h").unwrap()), &mass(&start), drift);
    }
}
