//! The models among the examples.

#![expect(dead_code, reason = "the examples' own mains")]
#![expect(clippy::duplicate_mod, reason = "each example that draws includes the same file")]

#[path = "../../examples/cavity.rs"]
mod cavity;
#[path = "../../examples/chip.rs"]
mod chip;
#[path = "../../examples/ocean.rs"]
mod ocean;
#[path = "../../examples/plume.rs"]
mod plume;

use halocline::{Gpus, Grid, Precision};

use crate::command::assert_close;
use crate::needs::{first_or_all, needs, usual_or_thorough};
use crate::{GPUS, TWO_GPUS, devices};
use cavity::Cavity;
use ocean::Ocean;

/// The height in 128ths, and u on the centre line: table I of Ghia, Ghia and Shin (1982), at Re = 100.
const GHIA: [(f64, f64); 15] = [
    (7.0, -0.03717),
    (8.0, -0.04192),
    (9.0, -0.04775),
    (13.0, -0.06434),
    (22.0, -0.10150),
    (36.0, -0.15662),
    (58.0, -0.21090),
    (64.0, -0.20581),
    (79.0, -0.13641),
    (94.0, 0.00332),
    (109.0, 0.23151),
    (122.0, 0.68717),
    (123.0, 0.73722),
    (124.0, 0.78871),
    (125.0, 0.84123),
];

fn crossed(gpus: &Gpus) -> u64 {
    gpus.usage().uploaded_bytes + gpus.usage().downloaded_bytes
}

#[test]
fn the_cavity_settles_to_the_published_flow() {
    needs!(LongKernels);
    let cases =
        [(Precision::Double, [1, 1]), (Precision::Single, [2, 3]), (Precision::Emulated, [1, 1])];
    for (precision, split) in first_or_all(1, cases) {
        let gpus = devices::open();
        let mut cavity = Cavity::new(
            Grid::new(&gpus, [32; 2]).unwrap().precision(precision).subdomains(split).unwrap(),
        )
        .unwrap();
        cavity.step().unwrap();
        let (before, steps) = (crossed(&gpus), cavity.settle().unwrap());
        let bytes = (crossed(&gpus) - before) / steps as u64;
        assert!(bytes < 32 * 32 * 4, "{bytes} bytes cross in a step");

        let line = cavity.centre_line().unwrap();
        for (height, published) in GHIA {
            let at = height / 4.0 - 0.5;
            let u = line[at as usize] + at.fract() * (line[at as usize + 1] - line[at as usize]);
            assert!(
                (u - published).abs() < 0.01,
                "{precision}: u is {u} at {height}, not {published}"
            );
        }
    }
}

#[test]
fn the_cavity_is_the_same_on_two_devices() {
    needs!(LongKernels);
    let [whole, parted] = [(&*GPUS, [1, 1]), (&*TWO_GPUS, [2, 2])].map(|(gpus, split)| {
        let mut cavity =
            Cavity::new(Grid::new(gpus, [32; 2]).unwrap().subdomains(split).unwrap()).unwrap();
        (0..10).for_each(|_| cavity.step().unwrap());
        cavity.velocity.map(|field| field.download().unwrap()).concat()
    });
    assert_close(&parted, &whole, 1e-5);
}

#[test]
fn the_ocean_keeps_its_heat_and_volume_on_one_device_or_two() {
    needs!(LongKernels);
    let (cells, steps) = ([40, 30, 6], usual_or_thorough(12, 200));
    let [one, two] = [devices::open(), TWO_GPUS.clone()].map(|gpus| {
        let mut ocean = Ocean::new(&gpus, cells).unwrap();
        let (totals, start) = (ocean.totals().unwrap(), ocean.temperature[0].download().unwrap());
        ocean.step().unwrap();
        let before = crossed(&gpus);
        (0..steps).for_each(|_| ocean.step().unwrap());
        let bytes = (crossed(&gpus) - before) / steps;
        assert!(gpus.adapters().len() == 2 || bytes < 40 * 30 * 8, "{bytes} bytes cross in a step");

        let kept = ocean.totals().unwrap();
        assert_close(&[kept[0] / totals[0], kept[1] / totals[1]], &[1.0; 2], 1e-14);
        let state = [&ocean.temperature[0], &ocean.elevation[0], &ocean.velocity[0][1]]
            .map(|field| field.download().unwrap());
        let changes = state[0].iter().zip(&start).map(|(now, then)| (now - then).abs());
        let wet = ocean.wet.download().unwrap().into_iter().cycle();
        let on = |is_wet| {
            changes
                .clone()
                .zip(wet.clone())
                .filter(move |&(_, wet)| wet == is_wet)
                .map(|it| it.0)
                .reduce(f64::max)
                .unwrap()
        };
        assert!(
            on(1.0) > 0.1 && on(1.0) > 5.0 * on(0.0),
            "the sea changes by {}, and the land by {}",
            on(1.0),
            on(0.0)
        );
        // Upwinding and implicit mixing make no new extremes.
        let [least, most] =
            [f64::min, f64::max].map(|pick| start.iter().copied().reduce(pick).unwrap());
        assert!(state[0].iter().all(|t| (least - 1e-12..most + 1e-12).contains(t)));
        state
    });
    one.iter().zip(two).for_each(|(one, two)| assert_close(&two, one, 1e-9));
}

#[test]
fn the_chip_settles_on_the_device_and_its_heat_balances() {
    let gpus = devices::open();
    let mut chip = chip::Chip::new(&gpus, 20, 1).unwrap();
    let (rounds, flow) = chip.settle().unwrap();
    assert!((3..12).contains(&rounds), "{rounds} rounds");
    assert_close(&[flow.total(), chip.source.integral().unwrap()], &[90.0; 2], 1e-6);
    assert!(flow.high(halocline::Axis::Z) > flow.held && flow.held > 0.0, "{flow:?}");
    assert!((340.0..370.0).contains(&chip.temperature.max().unwrap()));

    let before = gpus.usage().downloaded_bytes;
    assert_eq!(chip.settle().unwrap().0, 1);
    let bytes = gpus.usage().downloaded_bytes - before;
    assert!(bytes < 20 * 20 * 16 * 4, "{bytes} bytes come back in a round");
}

#[test]
fn the_plume_is_positive_and_all_of_it_leaves() {
    let (smoke, report, flow) = plume::plume(&GPUS, [60, 30]).unwrap();
    assert!(report.iterations <= 30 && smoke.min().unwrap() > -1e-9 * smoke.max().unwrap());
    assert_close(&[flow.total()], &[1.0], 1e-8);
    assert!(flow.low(halocline::Axis::Y) > 0.0 && flow.high(halocline::Axis::X) > 0.9, "{flow:?}");
}
