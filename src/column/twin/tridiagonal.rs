//! Diagonally dominant systems, as vertical mixing gives, made from a known solution.

use halocline::Precision;
use halocline::column::Order;

use super::noise::noise_at;

/// Entries that are never read hold NaN. `benches/peers/cusparse_gtsv.py` makes systems of the same kind.
#[derive(Debug, Clone)]
pub struct TridiagonalSample {
    pub lower: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub upper: Vec<f64>,
    pub rhs: Vec<f64>,
    pub solution: Vec<f64>,
}

impl TridiagonalSample {
    pub fn new(levels: usize, cells: usize, order: Order) -> Self {
        let count = levels * cells;
        let (level_of, stride): (&dyn Fn(usize) -> usize, _) = match order {
            Order::LevelFastest => (&|index| index % levels, 1),
            Order::ColumnFastest => (&|index| index / cells, cells),
        };
        let band = |stream, unread_level| -> Vec<f64> {
            let entry =
                |i| if level_of(i) == unread_level { f64::NAN } else { noise_at(stream, i) - 1.0 };
            (0..count).map(entry).collect()
        };
        let (lower, upper) = (band(1, 0), band(2, levels - 1));
        let solution: Vec<_> = (0..count).map(|i| noise_at(3, i)).collect();
        let row = |i: usize| {
            let neighbours = [(lower[i], i.wrapping_sub(stride)), (upper[i], i + stride)];
            let coupled = neighbours.into_iter().filter(|(entry, _)| !entry.is_nan());
            coupled.fold((1.0, solution[i]), |(diagonal, rhs), (entry, j)| {
                (diagonal - entry, rhs + entry * (solution[j] - solution[i]))
            })
        };
        let (diagonal, rhs) = (0..count).map(row).unzip();
        Self { lower, diagonal, upper, rhs, solution }
    }

    /// The condition number is under 9, and the solution's entries are under 1.
    pub fn is_solved_by(&self, answer: &[f64], precision: Precision) -> bool {
        let is_close =
            |(got, exact): (&f64, &f64)| (got - exact).abs() <= 32.0 * precision.epsilon();
        answer.len() == self.solution.len() && answer.iter().zip(&self.solution).all(is_close)
    }
}
