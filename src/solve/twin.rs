//! The solver kernels' plain f64 twins, by which variants are verified. Nothing falls back on them.

use super::Preconditioner;
use super::spectrum::Bounds;

/// The diffusion operator with harmonic face means and spacing 1, and its preconditioner.
pub(super) struct Twin {
    nx: usize,
    run: Option<usize>,
    shift: Vec<f64>,
    /// The weight of the face on each cell's low x side, and on its low y side.
    west: Vec<f64>,
    south: Vec<f64>,
    diagonal: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// a·x + b·y
fn combine(a: f64, x: &[f64], b: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| a * x + b * y).collect()
}

impl Twin {
    pub fn new(nx: usize, k: &[f64], shift: Vec<f64>, preconditioner: Preconditioner) -> Self {
        let mean = |a: f64, b: f64| if a + b > 0.0 { 2.0 * a * b / (a + b) } else { 0.0 };
        let cells = 0..k.len();
        let west: Vec<_> =
            cells.clone().map(|i| if i % nx > 0 { mean(k[i - 1], k[i]) } else { 0.0 }).collect();
        let south: Vec<_> =
            cells.clone().map(|i| if i >= nx { mean(k[i - nx], k[i]) } else { 0.0 }).collect();
        let beyond = |faces: &[f64], i: usize| faces.get(i).copied().unwrap_or_default();
        let diagonal = cells
            .map(|i| shift[i] + west[i] + beyond(&west, i + 1) + south[i] + beyond(&south, i + nx))
            .collect();
        let run = (preconditioner != Preconditioner::None).then(|| preconditioner.run() as usize);
        Self { nx, run, shift, west, south, diagonal }
    }

    fn apply(&self, u: &[f64]) -> Vec<f64> {
        let mut product: Vec<_> = self.shift.iter().zip(u).map(|(s, u)| s * u).collect();
        for (faces, stride) in [(&self.west, 1), (&self.south, self.nx)] {
            for i in stride..u.len() {
                let flux = faces[i] * (u[i] - u[i - stride]);
                product[i] += flux;
                product[i - stride] -= flux;
            }
        }
        product
    }

    fn precondition(&self, r: &[f64]) -> Vec<f64> {
        let (nx, mut z) = (self.nx, r.to_vec());
        let Some(run) = self.run else { return z };
        let joins_row_below = |i: usize| i < r.len() && !(i / nx).is_multiple_of(run);
        let mut pivots = self.diagonal.clone();
        for i in (0..r.len()).filter(|&i| joins_row_below(i)) {
            let factor = self.south[i] / pivots[i - nx];
            pivots[i] -= factor * self.south[i];
            z[i] += factor * z[i - nx];
        }
        for i in (0..r.len()).rev() {
            let above = if joins_row_below(i + nx) { self.south[i + nx] * z[i + nx] } else { 0.0 };
            z[i] = (z[i] + above) / pivots[i];
        }
        z
    }

    /// M⁻¹(b − A·x)
    fn preconditioned_residual(&self, b: &[f64], x: &[f64]) -> Vec<f64> {
        self.precondition(&combine(1.0, b, -1.0, &self.apply(x)))
    }

    /// Each of these starts from zero.
    pub fn jacobi(&self, b: &[f64], iterations: u32) -> Vec<f64> {
        (0..iterations).fold(vec![0.0; b.len()], |u, _| {
            combine(1.0, &u, 1.0, &self.preconditioned_residual(b, &u))
        })
    }

    pub fn cg(&self, b: &[f64], iterations: u32) -> Vec<f64> {
        let (mut u, mut r, mut p) = (vec![0.0; b.len()], b.to_vec(), self.precondition(b));
        let mut rz = dot(&r, &p);
        for _ in 0..iterations {
            let w = self.apply(&p);
            let alpha = rz / dot(&p, &w);
            u = combine(1.0, &u, alpha, &p);
            r = combine(1.0, &r, -alpha, &w);
            let z = self.precondition(&r);
            let before = std::mem::replace(&mut rz, dot(&r, &z));
            p = combine(1.0, &z, rz / before, &p);
        }
        u
    }

    pub fn chebyshev(&self, b: &[f64], bounds: Bounds, steps: u32) -> Vec<f64> {
        let (mut x, mut d) = (vec![0.0; b.len()], vec![0.0; b.len()]);
        let mut recurrence = bounds.recurrence();
        for _ in 0..steps {
            let (keep, gain) = recurrence.next_step();
            d = combine(keep, &d, gain, &self.preconditioned_residual(b, &x));
            x = combine(1.0, &x, 1.0, &d);
        }
        x
    }
}
