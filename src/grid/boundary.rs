//! What lies beyond a grid's sides.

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

/// What the ghost cells beyond one side of the whole grid hold, for an array A of N cells.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// A\[i mod N\]. Both ends of the axis must be periodic.
    Periodic,
    /// The mirror image: A\[−1 − i\] below, and A\[2N − 1 − i\] above. In a halo deeper than N, those are
    /// ghosts of the other side.
    Reflective,
    /// The mirror image with its sign changed, for the velocity into a wall. It needs floating point.
    NegatedReflective,
    /// This value.
    Dirichlet(T),
    /// The nearest cell's value, which makes the gradient zero.
    Neumann,
    /// Whatever they held before.
    Untouched,
}

impl<T> Boundary<T> {
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Boundary<U> {
        match self {
            Self::Periodic => Boundary::Periodic,
            Self::Reflective => Boundary::Reflective,
            Self::NegatedReflective => Boundary::NegatedReflective,
            Self::Dirichlet(value) => Boundary::Dirichlet(convert(value)),
            Self::Neumann => Boundary::Neumann,
            Self::Untouched => Boundary::Untouched,
        }
    }
}

/// A value for each side of a grid, such as a [`Boundary`]. Those of axes that it lacks are ignored.
///
/// ```
/// use halocline::{Axis, Boundary, Sides};
///
/// let channel = Sides::all(Boundary::Reflective)
///     .low(Axis::X, Boundary::Dirichlet(1.0))
///     .high(Axis::X, Boundary::Neumann);
/// assert_eq!(channel.of(Axis::Y), [Boundary::Reflective; 2]);
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Sides<B>(pub(crate) [[B; 2]; 3]);

impl<B: Copy> Sides<B> {
    /// The same on every side.
    pub fn all(value: B) -> Self {
        Self([[value; 2]; 3])
    }

    /// Sets both ends of `axis`.
    pub fn both(self, axis: Axis, value: B) -> Self {
        self.low(axis, value).high(axis, value)
    }

    /// Sets the side where the index along `axis` is 0.
    pub fn low(mut self, axis: Axis, value: B) -> Self {
        self.0[axis as usize][0] = value;
        self
    }

    /// Sets the side opposite to that.
    pub fn high(mut self, axis: Axis, value: B) -> Self {
        self.0[axis as usize][1] = value;
        self
    }

    /// The low and the high side of `axis`.
    pub fn of(&self, axis: Axis) -> [B; 2] {
        self.0[axis as usize]
    }

    /// What `convert` makes of each side's value, given its axis.
    pub fn map<C>(self, convert: impl Fn(Axis, B) -> C) -> Sides<C> {
        Sides(Axis::ALL.map(|axis| self.of(axis).map(|value| convert(axis, value))))
    }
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
