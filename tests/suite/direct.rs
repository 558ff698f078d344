//! An independent answer: the matrix written out as a band, and solved by elimination.

pub struct Matrix {
    nx: usize,
    /// Each row's sum, kept apart from the rest so that elimination never subtracts.
    shift: Vec<f64>,
    /// `coupling[i][d - 1]` is minus the entry (i, i + d).
    coupling: Vec<Vec<f64>>,
}

impl Matrix {
    /// `weight(a, b, axis)` is that of the face between two cells.
    pub fn new(nx: usize, shift: Vec<f64>, weight: impl Fn(usize, usize, usize) -> f64) -> Self {
        let cells = shift.len();
        let mut coupling = vec![vec![0.0; nx]; cells];
        for (i, row) in coupling.iter_mut().enumerate() {
            if i % nx + 1 < nx {
                row[0] = weight(i, i + 1, 0);
            }
            if i + nx < cells {
                row[nx - 1] = weight(i, i + nx, 1);
            }
        }
        Self { nx, shift, coupling }
    }

    pub fn apply(&self, u: &[f64]) -> Vec<f64> {
        let mut product: Vec<f64> = u.iter().zip(&self.shift).map(|(u, s)| u * s).collect();
        for (i, row) in self.coupling.iter().enumerate() {
            for (j, weight) in (i + 1..u.len()).zip(row) {
                product[i] += weight * (u[i] - u[j]);
                product[j] += weight * (u[j] - u[i]);
            }
        }
        product
    }

    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let (mut shift, mut coupling, mut u) =
            (self.shift.clone(), self.coupling.clone(), b.to_vec());
        let mut pivots = Vec::new();
        for i in 0..u.len() {
            let row = coupling[i].clone();
            let pivot = shift[i] + row.iter().sum::<f64>();
            for d in 1..=self.nx.min(u.len() - 1 - i) {
                let factor = row[d - 1] / pivot;
                shift[i + d] += factor * shift[i];
                u[i + d] += factor * u[i];
                coupling[i + d]
                    .iter_mut()
                    .zip(&row[d..])
                    .for_each(|(own, above)| *own += factor * above);
            }
            pivots.push(pivot);
        }
        for i in (0..u.len()).rev() {
            let above: f64 =
                coupling[i].iter().zip(&u[i + 1..]).map(|(weight, u)| weight * u).sum();
            u[i] = (u[i] + above) / pivots[i];
        }
        u
    }
}
