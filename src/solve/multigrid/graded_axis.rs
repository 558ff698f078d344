//! A geometric level's uneven cells along one axis, and their merging.

/// A pair merges only if it is within this factor of the other axes' thinnest pairs.
const OVER_THINNEST: f64 = 2.5;

#[derive(Debug)]
pub(super) struct GradedAxis {
    /// The finest level's index at which each cell starts, and the one at which the last ends.
    pub starts: Vec<usize>,
    pub widths: Vec<f64>,
    /// The next level's cell over each cell, and over the layer beyond the last.
    pub parents: Vec<i32>,
}

impl GradedAxis {
    /// The widest pair that may merge along another axis.
    pub fn limit_for_other(&self, over_mean: f64) -> f64 {
        let pairs: Vec<_> = self.widths.chunks_exact(2).map(|pair| pair[0] + pair[1]).collect();
        let mean = |pairs: &[f64]| pairs.iter().sum::<f64>() / pairs.len() as f64;
        // One thin pair by itself is smoothed well enough.
        let runs = pairs.windows(pairs.len().clamp(1, 2));
        (OVER_THINNEST * runs.map(mean).fold(f64::INFINITY, f64::min)).min(over_mean * mean(&pairs))
    }

    /// Merges the pairs of up to this `width`, and returns the next level's axis.
    pub fn merge(&mut self, width: f64) -> Self {
        let mut next = Self { starts: Vec::new(), widths: Vec::new(), parents: Vec::new() };
        for (cell, &own) in self.widths.iter().enumerate() {
            match next.widths.last_mut() {
                Some(partner) if cell % 2 == 1 && *partner + own <= width => *partner += own,
                _ => {
                    next.starts.push(self.starts[cell]);
                    next.widths.push(own);
                }
            }
            self.parents.push(next.widths.len() as i32 - 1);
        }
        self.parents.push(next.widths.len() as i32);
        next.starts.push(self.starts[self.widths.len()]);
        next
    }

    pub fn first_child(&self, coarse_cell: i32) -> usize {
        self.parents.partition_point(|&parent| parent < coarse_cell).min(self.widths.len())
    }

    /// Twice the distance between the centres on both sides of a face, or from a centre to a side.
    pub fn gap(&self, face: usize, is_periodic: bool) -> f64 {
        let cells = self.widths.len();
        let width = |cell: usize, is_inside| {
            if is_inside || is_periodic { self.widths[cell % cells] } else { 0.0 }
        };
        width(face + cells - 1, face > 0) + width(face, face < cells)
    }
}
