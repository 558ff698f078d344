//! The algebraic set-up and cycle in plain f64, which the tests compare the device's with.

use std::collections::BTreeMap;

use super::cycle::LOWER_BOUND;
use super::prolongation::{ROUNDS, STRONG};
use crate::solve::multigrid::bottom::gauss_jordan;
use crate::solve::multigrid::levels::Smoother;

/// A sparse row's entries, by column.
pub(super) type Row = BTreeMap<usize, f64>;

/// (A·x)ᵢ = sᵢ·xᵢ + Σ wᵢⱼ·(xᵢ − xⱼ)
#[derive(Debug, Clone)]
pub(super) struct Twin {
    pub weights: Vec<Row>,
    pub sums: Vec<f64>,
}

fn scrambled(number: u32) -> u32 {
    let bits = (number ^ (number >> 16)).wrapping_mul(0x7feb_352d);
    let bits = (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b);
    bits ^ (bits >> 16)
}

pub(super) fn prolonged(p: &[Row], x: &[f64]) -> Vec<f64> {
    p.iter().map(|row| row.iter().map(|(&j, weight)| weight * x[j]).sum()).collect()
}

fn restricted(p: &[Row], r: &[f64], points: usize) -> Vec<f64> {
    let mut sums = vec![0.0; points];
    p.iter().zip(r).for_each(|(row, r)| row.iter().for_each(|(&j, weight)| sums[j] += weight * r));
    sums
}

impl Twin {
    pub fn apply(&self, x: &[f64]) -> Vec<f64> {
        let row = |i: usize| self.weights[i].iter().map(|(&j, w)| w * (x[i] - x[j])).sum::<f64>();
        (0..x.len()).map(|i| self.sums[i] * x[i] + row(i)).collect()
    }

    fn threshold(&self, i: usize) -> f64 {
        let weights = || self.weights[i].values().copied();
        let largest = weights().fold(0.0, f64::max);
        let depends = largest > 0.0 && self.sums[i] < 10.0 * weights().map(f64::abs).sum::<f64>();
        if depends { f64::from(STRONG) * largest } else { f64::INFINITY }
    }

    /// The points that `i` depends on.
    fn strong(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        let threshold = self.threshold(i);
        self.weights[i].iter().map(|(&j, &w)| (j, w)).filter(move |&(_, w)| w >= threshold)
    }

    /// Each coarse point's number, by PMIS.
    pub fn split(&self) -> Vec<Option<usize>> {
        const COARSE: u32 = u32::MAX;
        let points = 0..self.sums.len();
        let dependants = |i: usize| {
            self.weights[i].iter().filter(|&(&j, &w)| w >= self.threshold(j)).map(|(&j, _)| j)
        };
        let measure = |i: usize| match dependants(i).count() as u32 {
            0 => 0,
            count => (count.min(254) << 24) | (scrambled(i as u32) >> 8),
        };
        let mut states: Vec<_> = points.clone().map(measure).collect();
        for _ in 0..ROUNDS {
            let decided = |i: usize| {
                let mut rivals = self.strong(i).map(|(j, _)| j).chain(dependants(i));
                match states[i] {
                    state @ (0 | COARSE) => state,
                    _ if self.strong(i).any(|(j, _)| states[j] == COARSE) => 0,
                    state if rivals.any(|j| states[j] > state && states[j] != COARSE) => state,
                    _ => COARSE,
                }
            };
            states = points.clone().map(decided).collect();
        }
        let mut numbers = 0..;
        states.into_iter().map(|state| if state == 0 { None } else { numbers.next() }).collect()
    }

    /// Extended interpolation, before it is cut to a few entries.
    pub fn interpolation(&self, numbers: &[Option<usize>]) -> Vec<Row> {
        let unit =
            |number: &Option<usize>| number.iter().map(|&number| (number, 1.0)).collect::<Row>();
        let pass = |rows: &[Row], extends: bool| -> Vec<Row> {
            let mean = |i: usize| {
                let (mut row, mut whole) =
                    (Row::new(), if extends { self.sums[i].max(0.0) } else { 0.0 });
                for (j, w) in self.strong(i).filter(|&(j, _)| !rows[j].is_empty()) {
                    rows[j].iter().for_each(|(&k, share)| *row.entry(k).or_default() += w * share);
                    whole += w;
                }
                row.into_iter().map(|(k, sum)| (k, sum / whole)).collect()
            };
            (0..rows.len())
                .map(|i| if numbers[i].is_some() { unit(&numbers[i]) } else { mean(i) })
                .collect()
        };
        pass(&pass(&numbers.iter().map(unit).collect::<Vec<_>>(), false), true)
    }

    /// Pᵀ·A·P
    pub fn galerkin(&self, p: &[Row], points: usize) -> Self {
        let mut weights = vec![Row::new(); points];
        for (i, row) in self.weights.iter().enumerate() {
            let diagonal = self.sums[i] + row.values().sum::<f64>();
            for (j, w) in row.iter().map(|(&j, &w)| (j, w)).chain([(i, -diagonal)]) {
                for (&from, left) in &p[i] {
                    for (&to, right) in p[j].iter().filter(|&(&to, _)| to != from) {
                        *weights[from].entry(to).or_default() += left * w * right;
                    }
                }
            }
        }
        Self {
            weights,
            sums: restricted(p, &self.apply(&prolonged(p, &vec![1.0; points])), points),
        }
    }

    fn smoothed(&self, b: &[f64], mut x: Vec<f64>) -> Vec<f64> {
        for omega in Smoother::Chebyshev(LOWER_BOUND).omegas(2) {
            for (i, product) in self.apply(&x).into_iter().enumerate() {
                let positive: f64 = self.weights[i].values().map(|w| w.max(0.0)).sum();
                x[i] +=
                    omega * (b[i] - product) / (positive + self.sums[i].max(0.5 * self.sums[i]));
            }
        }
        x
    }

    /// One V-cycle. Each of the `coarser` levels comes with the prolongation from it.
    pub fn cycle(&self, coarser: &[(Vec<Row>, Self)], b: &[f64]) -> Vec<f64> {
        let [(p, coarse), rest @ ..] = coarser else { return gauss_jordan(|x| self.apply(x), b) };
        let x = self.smoothed(b, vec![0.0; b.len()]);
        let r: Vec<_> = b.iter().zip(self.apply(&x)).map(|(b, product)| b - product).collect();
        let correction = prolonged(p, &coarse.cycle(rest, &restricted(p, &r, coarse.sums.len())));
        self.smoothed(b, x.iter().zip(correction).map(|(x, more)| x + more).collect())
    }
}
