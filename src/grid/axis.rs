//! The names of a grid's axes.

/// One of a grid's axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    /// The fastest in memory.
    X,
    /// The second.
    Y,
    /// The slowest in memory.
    Z,
}

impl Axis {
    /// x, y and z.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

impl std::fmt::Display for Axis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["x", "y", "z"][*self as usize])
    }
}
