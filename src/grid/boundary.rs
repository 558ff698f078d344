//! What lies beyond a grid's sides.

use super::{Axis, Grid};
use crate::Result;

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
    /// This value in the ghost cells, whose centres are half a cell beyond the side. For a value on the side itself,
    /// as [`Condition::Dirichlet`](crate::Condition::Dirichlet) sets it, use [`Boundary::FaceValue`].
    Dirichlet(T),
    /// The nearest cell's value, which makes the gradient zero.
    Neumann,
    /// Whatever the ghost cells held before.
    Untouched,
    /// This value V on the side itself: a ghost holds 2V less its mirror image. It needs floating point.
    FaceValue(T),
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
            Self::FaceValue(value) => Boundary::FaceValue(convert(value)),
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
    /// `value` on every side.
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

    /// Sets the side where the index along `axis` is greatest.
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

impl<T: Copy> From<Boundary<T>> for Sides<Boundary<T>> {
    fn from(boundary: Boundary<T>) -> Self {
        Self::all(boundary)
    }
}

impl<T: Copy> Sides<Boundary<T>> {
    /// Refuses what a halo exchange would put in the wrong place on a grid of faces.
    pub(crate) fn check_for_cells(&self, grid: &Grid) -> Result<()> {
        let is_anywhere = |side: &Boundary<T>| {
            matches!(side, Boundary::Dirichlet(_) | Boundary::Neumann | Boundary::Untouched)
        };
        let mut axes = Axis::ALL.into_iter().filter(|&axis| !self.of(axis).iter().all(is_anywhere));
        axes.try_for_each(|axis| grid.check_unstaggered(axis, "a periodic or mirrored side"))
    }
}

impl Sides<Boundary<f64>> {
    /// Refuses a value that the grid's precision cannot hold, on a side of the array `name`.
    pub(crate) fn check_values(&self, grid: &Grid, name: &str) -> Result<()> {
        self.0[..grid.axes()].iter().flatten().try_for_each(|boundary| {
            let [_, fixed] = boundary.ghost();
            grid.number_type().finite(&format!("the fixed value of `{name}`"), fixed).map(drop)
        })
    }
}

impl Boundary<f64> {
    /// A factor and an offset: a ghost is the factor times its source cell, plus the offset. An untouched one is zero.
    pub(crate) fn ghost(self) -> [f64; 2] {
        match self {
            Self::Dirichlet(value) => [0.0, value],
            Self::Untouched => [0.0, 0.0],
            Self::FaceValue(value) => [-1.0, 2.0 * value],
            Self::NegatedReflective => [-1.0, 0.0],
            Self::Reflective | Self::Neumann | Self::Periodic => [1.0, 0.0],
        }
    }
}
