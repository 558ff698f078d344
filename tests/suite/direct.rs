//! An independent answer: the matrix written out as a band, and solved by elimination.

pub struct Matrix {
    /// Each row's sum, kept apart from the rest so that elimination never subtracts.
    shift: Vec<f64>,
    /// `coupling[i][d - 1]` is minus the entry (i, i + d).
    coupling: Vec<Vec<f64>>,
}

impl Matrix {
    /// `weight(a, b, axis)` is that of the face between two cells.
    pub fn new(nx: usize, shift: Vec<f64>, weight: impl Fn(usize, usize, usize) -> f64) -> Self {
        let cells = shift.len();
        let across = (0..cells).filter(|i| i % nx + 1 < nx).map(|i| (i, i + 1, 0));
        let faces = across.chain((nx..cells).map(|i| (i - nx, i, 1)));
        let links: Vec<_> = faces.map(|(a, b, axis)| (a, b, weight(a, b, axis))).collect();
        Self::of_links(shift, &links)
    }

    /// Each link has two cells and its weight.
    pub fn of_links(shift: Vec<f64>, links: &[(usize, usize, f64)]) -> Self {
        let band = links.iter().map(|&(a, b, _)| a.abs_diff(b)).max().unwrap_or(0);
        let mut coupling = vec![vec![0.0; band]; shift.len()];
        for &(a, b, weight) in links.iter().filter(|(a, b, _)| a != b) {
            coupling[a.min(b)][a.abs_diff(b) - 1] += weight;
        }
        Self { shift, coupling }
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

    /// As [`Matrix::solve`], for a right-hand side that is the sum of `terms` in each cell. Terms of both signs
    /// lose digits even so, and a correction from the exact residual restores them.
    pub fn solve_exactly(&self, mut terms: Vec<Vec<f64>>) -> Vec<f64> {
        let solve = |terms: &mut Vec<Vec<f64>>| {
            for _ in 0..2 {
                let sums: Vec<_> = terms.iter().map(|cell| exact_sum(cell)).collect();
                let means = self.means(&sums);
                terms.iter_mut().zip(means).for_each(|(cell, mean)| cell.push(-mean));
            }
            self.solve(&terms.iter().map(|cell| exact_sum(cell)).collect::<Vec<_>>())
        };
        let size = |terms: &[Vec<f64>]| terms.iter().map(|cell| exact_sum(cell).abs()).sum::<f64>();
        let (first_size, u) = (size(&terms), solve(&mut terms));
        for (i, row) in self.coupling.iter().enumerate() {
            terms[i].push(-self.shift[i] * u[i]);
            for (j, weight) in (i + 1..u.len()).zip(row).filter(|(_, weight)| **weight > 0.0) {
                terms[i].push(weight * (u[j] - u[i]));
                terms[j].push(weight * (u[i] - u[j]));
            }
        }
        // Rounding u may leave a larger residual than b was, and its correction would lose more.
        if size(&terms) > first_size {
            return u;
        }
        u.iter().zip(solve(&mut terms)).map(|(u, correction)| u + correction).collect()
    }

    /// The connected sets of cells that have no shift.
    fn singular_pieces(&self) -> Vec<Vec<usize>> {
        let mut labels: Vec<_> = (0..self.shift.len()).collect();
        // Each label leads towards the first cell of its piece.
        let root = |labels: &mut [usize], mut cell: usize| {
            while labels[cell] != cell {
                labels[cell] = labels[labels[cell]];
                cell = labels[cell];
            }
            cell
        };
        for (i, row) in self.coupling.iter().enumerate() {
            for (j, _) in (i + 1..).zip(row).filter(|(_, weight)| **weight > 0.0) {
                let (a, b) = (root(&mut labels, i), root(&mut labels, j));
                labels[a.max(b)] = a.min(b);
            }
        }
        let mut pieces = vec![Vec::new(); labels.len()];
        (0..labels.len()).for_each(|cell| pieces[root(&mut labels, cell)].push(cell));
        pieces.retain(|cells| cells.iter().all(|&cell| self.shift[cell] == 0.0));
        pieces
    }

    /// What gives `values` a mean of zero on each singular piece when it is subtracted.
    pub fn means(&self, values: &[f64]) -> Vec<f64> {
        let mut means = vec![0.0; values.len()];
        for cells in if self.shift.contains(&0.0) { self.singular_pieces() } else { Vec::new() } {
            let own: Vec<_> = cells.iter().map(|&cell| values[cell]).collect();
            let mean = exact_sum(&own) / cells.len() as f64;
            cells.into_iter().for_each(|cell| means[cell] = mean);
        }
        means
    }

    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let (mut shift, mut coupling, mut u) =
            (self.shift.clone(), self.coupling.clone(), b.to_vec());
        let mut pivots = Vec::new();
        for i in 0..u.len() {
            let row = coupling[i].clone();
            let pivot = shift[i] + row.iter().sum::<f64>();
            for d in (1..=row.len()).filter(|d| row[d - 1] != 0.0) {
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
            // The last cell of a singular piece is free.
            u[i] = if pivots[i] == 0.0 { 0.0 } else { (u[i] + above) / pivots[i] };
        }
        u.iter().zip(self.means(&u)).map(|(u, mean)| u - mean).collect()
    }
}

/// With the roundings carried beside it.
fn exact_sum(terms: &[f64]) -> f64 {
    let (sum, lost) = terms.iter().fold((0.0, 0.0), |(sum, lost), term| {
        let next = sum + term;
        (next, lost + ((sum - (next - (next - sum))) + (term - (next - sum))))
    });
    sum + lost
}
