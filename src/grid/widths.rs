//! The widths of the cells along an axis where they vary.

/// The cells along one axis. A grid of faces keeps those of its cells.
#[derive(Debug, PartialEq)]
pub(super) struct Widths {
    pub each: Vec<f64>,
    /// The faces' coordinates, from 0.
    pub edges: Vec<f64>,
    pub is_even: bool,
}

impl Widths {
    pub fn new(each: &[f64]) -> Self {
        // Compensated, so that the far end of a long axis keeps its digits.
        let sums = each.iter().scan((0.0, 0.0), |(sum, compensation), width| {
            let (step, before) = (width + *compensation, *sum);
            *sum += step;
            *compensation = step - (*sum - before);
            Some(*sum)
        });
        let is_even = each.iter().all(|&width| width == each[0]);
        Self { edges: [0.0].into_iter().chain(sums).collect(), each: each.to_vec(), is_even }
    }

    pub fn mean(&self) -> f64 {
        if self.is_even {
            self.each[0]
        } else {
            self.edges[self.each.len()] / self.each.len() as f64
        }
    }
}
