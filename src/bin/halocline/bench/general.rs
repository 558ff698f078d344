//! The general problem on the host, where an answer can be verified.

use halocline::{Axis, Condition, Diffusion, Grid, Precision, Sides};

use crate::failure::Failure;
use crate::solve::problem::{Along, Outline};
use crate::solve::source::Source;

/// That of `halocline solve`.
pub const TOLERANCE: f64 = 1e-10;

/// One number, or one for each cell or face.
pub struct Values(pub Vec<f64>);

impl Values {
    fn at(&self, index: usize) -> f64 {
        self.0[index.min(self.0.len() - 1)]
    }

    fn coefficient(&self) -> halocline::Coefficient<'_> {
        if let [value] = self.0[..] { value.into() } else { (&self.0).into() }
    }
}

pub struct General {
    pub cells: Vec<usize>,
    pub spacing: Vec<f64>,
    pub k: Values,
    /// In place of `k`: along each axis its values, and whether those are on faces.
    pub along: Vec<Option<(Values, bool)>>,
    pub shift: Values,
    pub rhs: Vec<f64>,
    pub sides: Sides<Condition<'static>>,
}

impl General {
    pub fn read(
        source: &mut Source<'_>,
        outline: Outline,
        sides: Sides<Condition<'static>>,
    ) -> Result<Self, Failure> {
        let mut values = |name: &str, uniform: Option<f64>| {
            uniform.map_or_else(|| source.whole(name), |value| Ok(vec![value])).map(Values)
        };
        let along = Axis::ALL.into_iter().zip(outline.along).map(|(axis, along)| {
            let read = |along: Along| {
                let uniform = if let Along::Uniform(k) = along { Some(k) } else { None };
                Ok((values(&along.key(axis), uniform)?, matches!(along, Along::Faces)))
            };
            along.map(read).transpose()
        });
        Ok(Self {
            along: along.collect::<Result<_, Failure>>()?,
            k: values("k", outline.k)?,
            shift: values("shift", outline.shift)?,
            rhs: values("rhs", None)?.0,
            cells: outline.cells,
            spacing: outline.spacing,
            sides,
        })
    }

    pub fn operator(&self, grid: &Grid) -> halocline::Result<Diffusion> {
        let mut builder = Diffusion::new(grid).conductivity(self.k.coefficient());
        for (axis, along) in Axis::ALL.into_iter().zip(&self.along) {
            builder = match along {
                Some((k, true)) => builder.face_conductivity_along(axis, &k.0),
                Some((k, false)) => builder.conductivity_along(axis, k.coefficient()),
                None => builder,
            };
        }
        builder.shift(self.shift.coefficient()).sides(self.sides).build()
    }

    /// The weight of cell `i`'s low or high face along `axis`, the value beyond it, and the source that it adds.
    fn face(&self, u: &[f64], i: usize, axis: usize, end: usize) -> (f64, f64, f64) {
        let (n, h) = (self.cells[axis], self.spacing[axis]);
        let stride: usize = self.cells[..axis].iter().product();
        let (at, side) = (i / stride % n, self.sides.of(Axis::ALL[axis])[end]);
        let is_outer = at == end * (n - 1) && side != Condition::Periodic;
        let j = if is_outer { i } else { i - at * stride + (at + n + 2 * end - 1) % n * stride };
        let k = match self.along[axis]
            .as_ref()
            .map_or((&self.k, false), |(k, on_faces)| (k, *on_faces))
        {
            (k, true) => k.at(i + (i / stride / n + end) * stride),
            (k, false) => 2.0 / (k.at(i).recip() + k.at(j).recip()),
        };
        match side {
            Condition::Dirichlet(value) if is_outer => {
                (2.0 * k / (h * h), 0.0, 2.0 * k / (h * h) * value)
            }
            Condition::Neumann(flux) if is_outer => {
                (0.0, 0.0, if k > 0.0 { flux / h } else { 0.0 })
            }
            _ => (k / (h * h), u[j], 0.0),
        }
    }

    /// Whether `u` meets the tolerance or is at the rounding floor, by the host's own arithmetic.
    pub fn is_solved_by(&self, u: &[f64], precision: Precision) -> bool {
        let (mut residual, mut load, mut terms, mut imbalance) = (0.0, 0.0, 0.0, 0.0);
        let mut is_anchored = false;
        for (i, &f) in self.rhs.iter().enumerate() {
            let own = self.shift.at(i) * u[i];
            let (mut b, mut product, mut size) = (f, own, own.abs());
            for side in 0..2 * self.cells.len() {
                let (weight, beyond, source) = self.face(u, i, side / 2, side % 2);
                b += source;
                product += weight * (u[i] - beyond);
                size += weight * (u[i].abs() + beyond.abs());
            }
            (residual, imbalance) = (residual + (b - product).powi(2), imbalance + (b - product));
            (load, terms) = (load + b * b, terms + (size + b.abs()).powi(2));
            is_anchored |= self.shift.at(i) > 0.0;
        }
        let sides = Axis::ALL[..self.cells.len()].iter().flat_map(|&axis| self.sides.of(axis));
        is_anchored |= sides.into_iter().any(|side| matches!(side, Condition::Dirichlet(_)));
        // A closed box's solver has dropped the mean.
        let dropped = if is_anchored { 0.0 } else { imbalance * imbalance / u.len() as f64 };
        let allowed = 10.0 * TOLERANCE * load.sqrt() + 100.0 * precision.epsilon() * terms.sqrt();
        residual - dropped <= allowed * allowed + 1e-6 * dropped
    }
}
