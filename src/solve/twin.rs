//! The solver kernels' plain f64 twins, by which variants are verified. Nothing falls back on them.

use super::Preconditioner;
use super::spectrum::Bounds;

/// The diffusion operator with harmonic face means and spacing 1, and its preconditioner.
pub(super) struct Twin {
    pub extent: [usize; 3],
    run: Option<usize>,
    pub shift: Vec<f64>,
    /// The weight of the face on each cell's low side, along each axis.
    pub faces: [Vec<f64>; 3],
    pub diagonal: Vec<f64>,
}

fn strides([nx, ny, _]: [usize; 3]) -> [usize; 3] {
    [1, nx, nx * ny]
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// a·x + b·y
pub(super) fn combine(a: f64, x: &[f64], b: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| a * x + b * y).collect()
}

impl Twin {
    pub fn new(
        extent: [usize; 3],
        k: &[f64],
        shift: Vec<f64>,
        preconditioner: Preconditioner,
    ) -> Self {
        let mean = |a: f64, b: f64| if a + b > 0.0 { 2.0 * a * b / (a + b) } else { 0.0 };
        let faces = [0, 1, 2].map(|axis| {
            let stride = strides(extent)[axis];
            let is_inner = |i: usize| !(i / stride).is_multiple_of(extent[axis]);
            (0..k.len())
                .map(|i| if is_inner(i) { mean(k[i - stride], k[i]) } else { 0.0 })
                .collect()
        });
        let run = (preconditioner != Preconditioner::None).then(|| preconditioner.run() as usize);
        Self { run, ..Self::of_faces(extent, faces, shift) }
    }

    pub fn of_faces(extent: [usize; 3], faces: [Vec<f64>; 3], shift: Vec<f64>) -> Self {
        let mut diagonal = shift.clone();
        for (faces, stride) in faces.iter().zip(strides(extent)) {
            for i in stride..shift.len() {
                diagonal[i] += faces[i];
                diagonal[i - stride] += faces[i];
            }
        }
        Self { extent, run: None, shift, faces, diagonal }
    }

    /// Cell `i`'s index along `axis`.
    pub fn place(&self, i: usize, axis: usize) -> usize {
        i / strides(self.extent)[axis] % self.extent[axis]
    }

    pub fn apply(&self, u: &[f64]) -> Vec<f64> {
        let mut product: Vec<_> = self.shift.iter().zip(u).map(|(s, u)| s * u).collect();
        for (faces, stride) in self.faces.iter().zip(strides(self.extent)) {
            for i in stride..u.len() {
                let flux = faces[i] * (u[i] - u[i - stride]);
                product[i] += flux;
                product[i - stride] -= flux;
            }
        }
        product
    }

    fn precondition(&self, r: &[f64]) -> Vec<f64> {
        let (nx, south, mut z) = (self.extent[0], &self.faces[1], r.to_vec());
        let Some(run) = self.run else { return z };
        let joins_row_below = |i: usize| i < r.len() && !self.place(i, 1).is_multiple_of(run);
        let mut pivots = self.diagonal.clone();
        for i in (0..r.len()).filter(|&i| joins_row_below(i)) {
            let factor = south[i] / pivots[i - nx];
            pivots[i] -= factor * south[i];
            z[i] += factor * z[i - nx];
        }
        for i in (0..r.len()).rev() {
            let above = if joins_row_below(i + nx) { south[i + nx] * z[i + nx] } else { 0.0 };
            z[i] = (z[i] + above) / pivots[i];
        }
        z
    }

    /// M⁻¹(b − A·x)
    fn preconditioned_residual(&self, b: &[f64], x: &[f64]) -> Vec<f64> {
        self.precondition(&combine(1.0, b, -1.0, &self.apply(x)))
    }

    /// Starts from zero, as `cg` and `chebyshev` do.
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
