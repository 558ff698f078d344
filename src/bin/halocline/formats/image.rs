//! A field as the file formats take it.

/// A field on the host, x fastest. The lists have an entry for each of its axes.
pub struct Image<'a> {
    pub name: &'a str,
    pub values: &'a [f64],
    /// The cells' widths, if they are even.
    pub spacing: &'a [f64],
    /// The coordinates of the faces.
    pub edges: Vec<Vec<f64>>,
}

impl Image<'_> {
    pub(super) fn cells(&self) -> Vec<usize> {
        self.edges.iter().map(|edges| edges.len() - 1).collect()
    }
}

/// One value for each of x, y and z.
pub(super) fn padded<T: Copy>(values: &[T], absent: T) -> [T; 3] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(absent))
}
