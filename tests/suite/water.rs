//! Shallow water against a CPU twin, and against the figures of an independent numpy model.

#[path = "../../src/bin/halocline/bench/water/twin.rs"]
mod twin;

use std::f64::consts::TAU;

use halocline::stencil::{Edge, Scheme, ShallowWater, Simulator};
use halocline::{Axis, Effort, Gpus, Grid, Precision, Sides, Tuner};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::{needs, usual_or_thorough};
use crate::{GPUS, TWO_GPUS, noise, seeded};
use twin::Twin;

const SCHEMES: [Scheme; 2] = [Scheme::Kp07, Scheme::Hll];
const NAMES: [&str; 3] = ["h", "hu", "hv"];

fn started(model: ShallowWater, grid: &Grid, state: &[[f64; 3]]) -> Simulator {
    let mut water = model.stencil().unwrap().tuner(Tuner::new(Effort::Off)).build(grid).unwrap();
    for (v, name) in NAMES.into_iter().enumerate() {
        water.write(name, &state.iter().map(|q| q[v]).collect::<Vec<_>>()).unwrap();
    }
    water
}

pub fn state_of(water: &Simulator) -> Vec<f64> {
    let [h, hu, hv] = NAMES.map(|name| water.download(name).unwrap());
    (0..h.len()).flat_map(|i| [h[i], hu[i], hv[i]]).collect()
}

/// `value` at the centres of n x n cells on the unit square.
fn sampled(n: usize, value: impl Fn(f64, f64) -> [f64; 3]) -> Vec<[f64; 3]> {
    let centre = |index: usize| (index as f64 + 0.5) / n as f64;
    (0..n * n).map(|i| value(centre(i % n), centre(i / n))).collect()
}

#[test]
fn the_twin_has_the_known_fluxes() {
    let (left, right) = ([2.0, 1.0, 0.5], [1.0, -0.5, 0.25]);
    assert_close(&twin::central_upwind(left, right), &[2.521164, 16.76189, 0.630291], 5e-7);
    assert_close(&twin::hll(left, right), &[2.244063, 15.69730, 0.561016], 5e-7);
}

fn ends() -> impl Strategy<Value = [Edge; 2]> {
    let edge =
        || prop::sample::select(&[Edge::Wall, Edge::Open, Edge::Fixed([0.7, 0.2, -0.4])][..]);
    prop_oneof![1 => Just([Edge::Periodic; 2]), 3 => [edge(), edge()]]
}

#[test]
fn emulated_doubles_match_the_twin_beside_dry_cells() {
    let (cells, spacing, edges) = ([19, 6], [0.3, 0.2], Sides::all(Edge::Wall));
    let grid = Grid::new(&GPUS, cells).unwrap().spacing(spacing).precision(Precision::Emulated);
    let state: Vec<_> = noise(1, 3 * 114)
        .chunks(3)
        .map(|q| [1.0, q[1] - 0.5, q[2] - 0.5].map(|it| it * (q[0] - 0.2).max(0.0)))
        .collect();
    for scheme in crate::needs::first_or_all(1, SCHEMES) {
        let (twin, mut water) = (
            Twin { scheme, cells, spacing, edges },
            started(ShallowWater::new(scheme), &grid, &state),
        );
        water.run(3).unwrap();
        let expected = (0..3).fold(state.clone(), |state, _| twin.step(&state, twin.dt(&state)));
        assert_close(&state_of(&water), expected.as_flattened(), 1e-12);
    }
}

#[test]
fn rough_water_with_dry_cells_matches_the_twin() {
    let schemes = prop::sample::select(&SCHEMES[..]);
    let shapes = ([17..30_usize, 4..12_usize], [ends(), ends()], [1..4_usize, 1..3_usize]);
    proptest!(seeded(usual_or_thorough(6, 24)), |(scheme in schemes, (cells, [x_ends, y_ends], split) in shapes, seed in 0..1000_u64)| {
        let edges = Sides::all(x_ends[0]).high(Axis::X, x_ends[1]).low(Axis::Y, y_ends[0]).high(Axis::Y, y_ends[1]);
        let twin = Twin { scheme, cells, spacing: [0.3, 0.2], edges };
        let grid = Grid::new(&TWO_GPUS, cells)?.spacing(twin.spacing).subdomains(split)?;
        // Dry, damp and deep cells, some of them far faster than their waves.
        let cell = |x: &[f64]| {
            let h = [0.0, 7e-7 * x[1], 0.01 + 0.1 * x[1], 1.0 + x[1], 1.0 + x[1]][(5.0 * x[0]) as usize];
            [h, 6.0 * h * (x[2] - 0.5), 6.0 * h * (x[3] - 0.5)]
        };
        let mut state: Vec<_> = noise(seed, 4 * grid.cells()).chunks(4).map(cell).collect();
        let mut water = started(ShallowWater::new(scheme).sides(edges), &grid, &state);
        for _ in 0..3 {
            assert_close(&[water.dt_limit()?], &[twin.dt(&state)], 1e-9);
            state = twin.step(&state, water.dt_limit()?);
            water.run(1)?;
            assert_close(&state_of(&water), state.as_flattened(), 1e-12);
        }
    });
}

fn smooth(scheme: Scheme, n: usize) -> Simulator {
    let grid =
        Grid::new(&GPUS, [n, n]).unwrap().spacing([1.0 / n as f64; 2]).subdomains([2, 1]).unwrap();
    let state = sampled(n, |x, y| {
        let (sine, cosine) = (0.1 * (TAU * x).sin(), (TAU * y).cos());
        [1.0 + sine * cosine, 0.2 + 0.1 * cosine, sine - 0.1]
    });
    let mut water =
        started(ShallowWater::new(scheme).sides(Sides::all(Edge::Periodic)), &grid, &state);
    water.run_until(0.05).unwrap();
    water
}

#[test]
fn smooth_water_converges_at_each_scheme_s_order() {
    needs!(Thorough);
    for (scheme, errors, order, cell) in [
        (Scheme::Kp07, [2.599e-4, 5.990e-5, 1.378e-5], 2.0, [1.0022672, 0.1972588, 0.1759239]),
        (Scheme::Hll, [2.222e-4, 1.262e-4, 6.655e-5], 0.8, [1.0017212, 0.1978624, 0.1381661]),
    ] {
        let runs = [32, 64, 128, 256].map(|n| (n, smooth(scheme, n)));
        assert_eq!(runs[0].1.steps(), 13);
        assert_close(&state_of(&runs[0].1)[3 * (5 + 32 * 7)..][..3], &cell, 1e-7);
        let distance = |pair: &[(usize, Simulator)]| {
            let (n, [coarse, fine]) =
                (pair[0].0, [0, 1].map(|run| pair[run].1.download("h").unwrap()));
            let mean = |i: usize| {
                let corner = 2 * (i % n) + 4 * n * (i / n);
                [0, 1, 2 * n, 2 * n + 1].map(|offset| fine[corner + offset]).iter().sum::<f64>()
                    / 4.0
            };
            (0..n * n).map(|i| (coarse[i] - mean(i)).abs()).sum::<f64>() / (n * n) as f64
        };
        let got: Vec<_> = runs.windows(2).map(distance).collect();
        got.iter().zip(errors).for_each(|(&got, expected)| assert_close(&[got], &[expected], 1e-3));
        assert!(got.windows(2).all(|pair| (pair[0] / pair[1]).log2() >= order), "{got:?}");
    }
}

/// A round pool that is let go in a dry basin, in single precision.
pub fn basin(gpus: &Gpus, scheme: Scheme, split: [usize; 2]) -> (Simulator, f64) {
    let grid = Grid::new(gpus, [100, 100]).unwrap().spacing([0.1; 2]).precision(Precision::Single);
    let state =
        sampled(100, |x, y| [if (x - 0.5).hypot(y - 0.5) < 0.2 { 0.005 } else { 0.0 }, 0.0, 0.0]);
    let water = started(ShallowWater::new(scheme), &grid.subdomains(split).unwrap(), &state);
    let mass = water.download("h").unwrap().iter().sum();
    (water, mass)
}

#[test]
fn a_closed_basin_keeps_its_water() {
    for (scheme, steps) in SCHEMES.into_iter().zip([228, 201]) {
        let (mut water, mass) = basin(&GPUS, scheme, [1, 1]);
        water.run_until(30.0).and_then(|()| water.check()).unwrap();
        assert!(water.steps().abs_diff(steps) <= 1, "{} steps", water.steps());
        assert_close(&[water.download("h").unwrap().iter().sum()], &[mass], 1e-7);
    }
}

pub fn assert_split_water_has_the_same_bits(gpus: &Gpus, split: [usize; 2]) {
    for scheme in SCHEMES {
        let [parted, whole] = [(gpus, split), (&*GPUS, [1, 1])].map(|(gpus, split)| {
            let (mut water, _) = basin(gpus, scheme, split);
            water.run_until(12.0).unwrap();
            let bits: Vec<_> = state_of(&water).into_iter().map(f64::to_bits).collect();
            (water.steps(), water.variant(), bits)
        });
        assert!(
            parted.0 > 64 && (parted.0, parted.2) == (whole.0, whole.2),
            "{} and {}",
            parted.1,
            whole.1
        );
    }
}

#[test]
fn any_split_gives_the_same_bits() {
    assert_split_water_has_the_same_bits(&GPUS, [7, 3]);
    assert_split_water_has_the_same_bits(&TWO_GPUS, [2, 3]);
}

#[test]
fn a_dry_basin_stays_dry_and_bad_models_are_refused() {
    let (grid, model) = (Grid::new(&GPUS, [20, 4]).unwrap(), ShallowWater::new(Scheme::Kp07));
    let mut water = started(model, &grid, &[[0.0; 3]; 80]);
    water.run_until(5.0).unwrap();
    assert_eq!((water.steps(), state_of(&water)), (1, vec![0.0; 240]));

    assert_invalid(model.theta(2.5).stencil(), "theta must be from 1.0 to 2.0");
    assert_invalid(model.gravity(f64::NAN).stencil(), "gravity");
    assert_invalid(model.dry_depth(0.0).stencil(), "the dry depth");
    assert_invalid(model.sides(Sides::all(Edge::Fixed([-1.0; 3]))).stencil(), "a fixed edge's h");
    let one_end = Sides::all(Edge::Wall).low(Axis::X, Edge::Periodic);
    assert_invalid(model.sides(one_end).stencil().unwrap().build(&grid), "both ends of x");
    assert_invalid(model.stencil().unwrap().build(&Grid::new(&GPUS, [9]).unwrap()), "each axis");
}

fn single_grid(cells: [usize; 2], spacing: f64) -> Grid {
    Grid::new(&GPUS, cells).unwrap().spacing([spacing; 2]).precision(Precision::Single)
}

#[test]
fn water_that_enters_a_dry_channel_limits_the_step() {
    let sides =
        Sides::all(Edge::Wall).low(Axis::X, Edge::Fixed([1.0, 0.5, 0.0])).high(Axis::X, Edge::Open);
    for (scheme, depth) in [(Scheme::Kp07, 0.0), (Scheme::Hll, 0.0), (Scheme::Kp07, 0.01)] {
        let [adaptive, fine] = [None, Some(2e-3)].map(|dt| {
            let model = ShallowWater::new(scheme).sides(sides);
            let mut water = started(model, &single_grid([100, 2], 0.1), &[[depth, 0.0, 0.0]; 200]);
            assert_close(&[water.dt_limit().unwrap()], &[0.045 / (0.5 + 9.81_f64.sqrt())], 1e-6);
            water
                .set_dt(dt)
                .and_then(|()| water.run_until(1.0))
                .and_then(|()| water.check())
                .unwrap();
            water.download("h").unwrap()
        });
        assert_close(&adaptive, &fine, 0.05);
    }
}

#[test]
fn a_dam_breaks_alike_in_a_channel_of_one_row() {
    let [one, three] = [1, 3].map(|rows| {
        let state: Vec<_> = (0..100 * rows).map(|i| [f64::from(i % 100 < 50), 0.0, 0.0]).collect();
        let mut water =
            started(ShallowWater::new(Scheme::Kp07), &single_grid([100, rows], 0.1), &state);
        water.run_until(0.7).unwrap();
        water.download("h").unwrap()
    });
    assert_close(&one, &three[..100], 1e-5);
    assert_close(&[one[49].midpoint(one[50])], &[4.0 / 9.0], 0.03);
}

#[test]
fn kp07_keeps_its_depth_and_mass_for_every_theta() {
    let grid = single_grid([41, 41], 1.0);
    let puddle: Vec<_> =
        (0..41 * 41).map(|i| [if i == 20 * 42 { 5.0 } else { 0.0 }, 0.0, 0.0]).collect();
    // Dry, thin and deep cells, with currents of up to ten times their waves.
    let cell = |x: &[f64]| {
        let h = if x[0] < 0.3 { 0.0 } else { 1e-8_f64.powf(x[1]) };
        [h, 60.0 * h.powf(1.5) * (x[2] - 0.5), 60.0 * h.powf(1.5) * (x[3] - 0.5)]
    };
    let spray: Vec<_> = noise(4, 4 * 41 * 41).chunks(4).map(cell).collect();
    for (theta, state) in
        [1.0, 1.3, 2.0].into_iter().flat_map(|theta| [(theta, &puddle), (theta, &spray)])
    {
        let mut water = started(ShallowWater::new(Scheme::Kp07).theta(theta), &grid, state);
        while water.time() < 10.0 {
            water.run(1).and_then(|()| water.check()).unwrap();
            assert!(water.steps() < 500, "θ = {theta}: dt has fallen to {:?}", water.dt_limit());
        }
        assert_close(
            &[water.download("h").unwrap().iter().sum()],
            &[state.iter().map(|q| q[0]).sum()],
            1e-6,
        );
    }
}
