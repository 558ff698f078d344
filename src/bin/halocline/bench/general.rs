//! The general problem on the host, where an answer can be verified.

use std::collections::BTreeMap;

use halocline::{Advection, Axis, Condition, Diffusion, Field, Grid, Precision, Sides};

use crate::common::keys::{Arrays, Key, TOLERANCE};
use crate::common::shapes::Mesh;
use crate::failure::Failure;
use crate::solve::problem::Outline;
use crate::solve::source::Source;

pub struct General {
    pub mesh: Mesh,
    /// Each has one number, or one for each cell or face. Only the lead needs the latter.
    pub arrays: BTreeMap<Key, Vec<f64>>,
    pub sides: Sides<Condition<'static>>,
    pub advection: Advection,
}

/// The flux out through a face is `own` times the cell's u, less `other` times the u `beyond`, less `source`.
struct Face {
    own: f64,
    other: f64,
    beyond: Option<usize>,
    source: f64,
}

impl General {
    pub fn read(
        source: &mut Source<'_>,
        outline: Outline,
        sides: Sides<Condition<'static>>,
        advection: Advection,
    ) -> Result<Self, Failure> {
        let read = |(key, number): (Key, Option<f64>)| {
            Ok((key, number.map_or_else(|| source.on_lead(key), |number| Ok(vec![number]))?))
        };
        let arrays = outline.given.into_iter().map(read).collect::<Result<_, Failure>>()?;
        Ok(Self { mesh: outline.mesh, arrays, sides, advection })
    }

    /// The operator and the right-hand side.
    pub fn upload(&self, grid: &Grid) -> halocline::Result<(Diffusion, Field)> {
        let given =
            self.arrays.iter().map(|(&key, values)| (key, (values.len() == 1).then(|| values[0])));
        let mut arrays = Arrays::new(grid, given, |key, grid| self.scattered(key, grid))?;
        let operator = arrays.describe(grid).sides(self.sides).advection(self.advection).build()?;
        Ok((operator, arrays.take(Key::Rhs, grid)?))
    }

    pub fn scattered(&self, key: Key, grid: &Grid) -> halocline::Result<Field> {
        let mut field = grid.zeros()?;
        field.scatter(&self.arrays[&key]).map(|()| field)
    }

    fn at(&self, key: Key, index: usize) -> Option<f64> {
        self.arrays.get(&key).map(|values| values[index.min(values.len() - 1)])
    }

    fn held_value(&self, cell: usize) -> Option<f64> {
        let is_held = self.at(Key::Held, cell)? != 0.0;
        is_held.then(|| self.at(Key::HeldValue, cell).unwrap_or_default())
    }

    /// Cell `i`'s low or high face along `axis`, where it is the cell `at`.
    fn face(&self, i: usize, axis: usize, at: usize, end: usize) -> Face {
        let (n, side) = (self.mesh.cells[axis], self.sides.of(Axis::ALL[axis])[end]);
        let stride: usize = self.mesh.cells[..axis].iter().product();
        let (face, next) = (i + (i / stride / n + end) * stride, (at + n + 2 * end - 1) % n);
        let beyond = (at != end * (n - 1) || side == Condition::Periodic)
            .then(|| i - at * stride + next * stride);
        let resistance = |cell, at| {
            let k = self.at(Key::FaceK(axis), face).or_else(|| self.at(Key::KAlong(axis), cell));
            0.5 * self.mesh.width(axis, at) / k.or_else(|| self.at(Key::K, cell)).unwrap_or(1.0)
        };
        let g = (resistance(i, at) + beyond.map_or(0.0, |j| resistance(j, next))).recip();
        let v = self.at(Key::Velocity(axis), face).unwrap_or_default() * (2.0 * end as f64 - 1.0);
        let w = match self.advection {
            Advection::Exponential if v != 0.0 && g > 0.0 => v.abs() / (v.abs() / g).exp_m1(),
            _ => g,
        };
        let (own, other) = (w + v.max(0.0), w + (-v).max(0.0));
        let (own, source) = match side {
            _ if beyond.is_some() => (own, 0.0),
            Condition::Dirichlet(value) => (own, other * value),
            Condition::Robin { transfer, ambient } => {
                let series = (g.recip() + transfer.recip()).recip();
                (v + series, series * ambient)
            }
            Condition::Neumann(flux) if g > 0.0 => (v, flux),
            _ => (v, 0.0),
        };
        Face { own, other, beyond, source }
    }

    /// Whether `u` meets the tolerance or is at the rounding floor, by the host's own arithmetic.
    pub fn is_solved_by(&self, u: &[f64], precision: Precision) -> bool {
        let (cells, axes) = (&self.mesh.cells, 0..self.mesh.cells.len());
        let (mut residual, mut load, mut terms) = (0.0, 0.0, 0.0);
        // For a closed box: the residual's product with the volumes, and theirs with themselves.
        let (mut imbalance, mut volumes, mut is_anchored) = (0.0, 0.0, false);
        for (i, &own) in u.iter().enumerate() {
            if let Some(value) = self.held_value(i) {
                is_anchored = true;
                if (own - value).abs() <= precision.epsilon() * value.abs() {
                    continue;
                }
                return false;
            }
            let place = |axis: usize| i / cells[..axis].iter().product::<usize>() % cells[axis];
            let width = |axis| self.mesh.width(axis, place(axis));
            let volume: f64 =
                axes.clone().map(|axis| width(axis) / self.mesh.spacing[axis]).product();
            let shift = self.at(Key::Shift, i).unwrap_or_default();
            let (mut b, mut product) = (self.at(Key::Rhs, i).unwrap_or_default(), shift * own);
            let mut size = product.abs();
            for (axis, end) in axes.clone().flat_map(|axis| [(axis, 0), (axis, 1)]) {
                let (face, h) = (self.face(i, axis, place(axis), end), width(axis));
                let [out, back] = [face.own * own, face.beyond.map_or(0.0, |j| face.other * u[j])];
                let held =
                    if face.beyond.and_then(|j| self.held_value(j)).is_some() { back } else { 0.0 };
                b += (face.source + held) / h;
                product += (out - (back - held)) / h;
                size += (out.abs() + back.abs()) / h;
                is_anchored |= face.beyond.is_none() && face.own != 0.0;
            }
            let (left, size) = (volume * (b - product), volume * (size + b.abs()));
            (residual, imbalance) = (residual + left * left, imbalance + left * volume);
            (load, terms, volumes) =
                (load + (volume * b).powi(2), terms + size * size, volumes + volume * volume);
            is_anchored |= shift > 0.0;
        }
        // A closed box's solver has dropped the mean.
        let dropped = if is_anchored { 0.0 } else { imbalance * imbalance / volumes };
        let allowed = 10.0 * TOLERANCE * load.sqrt() + 100.0 * precision.epsilon() * terms.sqrt();
        residual - dropped <= allowed * allowed + 1e-6 * dropped
    }
}
