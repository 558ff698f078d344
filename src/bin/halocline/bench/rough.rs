//! Made-up rough materials in the unit box, held at 0 on their last side.

use halocline::{Advection, Axis, Condition, Sides};

use super::general::General;
use crate::common::keys::Key;
use crate::common::shapes::Mesh;

/// Scattered numbers in [0, 1).
fn random(index: usize, stream: u64) -> f64 {
    let mut bits =
        (index as u64 ^ (stream << 56)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    for shift in [30, 27] {
        bits = (bits ^ (bits >> shift)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    }
    (bits >> 11) as f64 / (1_u64 << 53) as f64
}

/// `k` gets a cell's index and its centre. Only the lead has the arrays.
fn sample(cells: &[usize], is_lead: bool, k: impl Fn(usize, [f64; 3]) -> f64) -> General {
    let (count, last) =
        (if is_lead { cells.iter().product() } else { 0 }, Axis::ALL[cells.len() - 1]);
    let centre = |i: usize| {
        std::array::from_fn(|axis| match cells.get(axis) {
            Some(&n) => ((i / cells[..axis].iter().product::<usize>() % n) as f64 + 0.5) / n as f64,
            None => 0.0,
        })
    };
    let spacing = cells.iter().map(|&n| 1.0 / n as f64).collect();
    General {
        mesh: Mesh { cells: cells.to_vec(), spacing, widths: Default::default() },
        arrays: [
            (Key::K, (0..count).map(|i| k(i, centre(i))).collect()),
            (Key::Rhs, (0..count).map(|i| random(i, 0) - 0.5).collect()),
        ]
        .into(),
        advection: Advection::default(),
        sides: Sides::all(Condition::Neumann(0.0)).high(last, Condition::Dirichlet(0.0)),
    }
}

/// Whether `point` is in a ball. Each box of a lattice with `across` boxes a side holds one, of its own size and place.
fn is_in_ball(point: &[f64], across: usize) -> bool {
    let scaled = point.iter().map(|x| x.rem_euclid(1.0) * across as f64);
    let ball = scaled.clone().fold(0, |index, x| index * across + x as usize);
    let radius = 0.2 + 0.2 * random(ball, 1);
    let offset = |(x, stream): (f64, u64)| {
        x.fract() - 0.5 - (0.9 - 2.0 * radius) * (random(ball, stream) - 0.5)
    };
    scaled.zip(2..).map(|axis| offset(axis).powi(2)).sum::<f64>() < radius * radius
}

/// Copper-like grains that conduct 1e6 times better than the resin round them.
pub fn grains(cells: &[usize], is_lead: bool) -> General {
    sample(
        cells,
        is_lead,
        |_, centre| if is_in_ball(&centre[..cells.len()], 16) { 1e6 } else { 1.0 },
    )
}

/// Layers whose k spans six decades, with two more from cell to cell.
pub fn rock(cells: &[usize], is_lead: bool) -> General {
    sample(cells, is_lead, |i, [x, y, z]| {
        let layer = (40.0 * (y + z + 0.1 * (6.0 * x).sin() + 1.0)) as usize;
        10.0_f64.powf(6.0 * random(layer, 5) + 2.0 * random(i, 6))
    })
}

/// Gas in a liquid, with k = 1/density. The bubbles have risen by half a cell at each `step`.
pub fn bubbles(cells: &[usize], step: usize, is_lead: bool) -> General {
    let last = cells.len() - 1;
    sample(cells, is_lead, |_, mut centre| {
        centre[last] -= 0.5 * step as f64 / cells[last] as f64;
        if is_in_ball(&centre[..=last], 6) { 1000.0 } else { 1.0 }
    })
}
