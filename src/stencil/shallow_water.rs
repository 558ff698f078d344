//! Shallow water on a flat bed, with dry cells. It uses only what any user of [`Stencil`] can.

use super::Stencil;
use crate::gpu::Kernel;
use crate::{Axis, Boundary, Corners, Error, Precision, Result, Sides};

const SHARED: Kernel = Kernel("stencil/shallow_water");

/// How the shallow-water equations are discretised.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// Kurganov and Petrova's central-upwind scheme of 2007. It is second order.
    #[default]
    Kp07,
    /// Harten, Lax and van Leer's flux, swept along x and then y. It is first order.
    Hll,
}

/// What the water meets at one side of the grid.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Edge {
    /// The water is reflected.
    Wall,
    /// The water comes back at the opposite side, which must be periodic too.
    Periodic,
    /// Water with this h, hu and hv.
    Fixed([f64; 3]),
    /// More of the same water, so that waves leave.
    Open,
}

/// The shallow-water equations in two dimensions, for the depth `h` and the discharges `hu` and `hv`.
///
/// ```
/// use halocline::stencil::{Scheme, ShallowWater};
/// use halocline::{Gpus, Grid, Precision};
///
/// let grid = Grid::new(&Gpus::all()?, [100, 4])?.spacing([0.1, 0.1]).precision(Precision::Single);
/// let mut water = ShallowWater::new(Scheme::Kp07).stencil()?.build(&grid)?;
/// water.write_rows("h", |[first, ..], row| {
///     (first..).zip(row).for_each(|(x, h)| *h = if x < 50 { 1.0 } else { 0.0 });
/// })?;
/// water.run_until(0.5)?;
/// water.check()?;
/// // The depth at a broken dam is four ninths of the reservoir's.
/// assert!((water.download("h")?[50] - 4.0 / 9.0).abs() < 0.02);
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct ShallowWater {
    scheme: Scheme,
    edges: Sides<Edge>,
    gravity: f64,
    theta: f64,
    dry_depth: f64,
}

impl ShallowWater {
    /// Between walls, in metres and seconds on Earth.
    pub fn new(scheme: Scheme) -> Self {
        Self { scheme, edges: Sides::all(Edge::Wall), gravity: 9.81, theta: 1.3, dry_depth: 1e-6 }
    }

    /// Sets what is at each side.
    pub fn sides(self, edges: Sides<Edge>) -> Self {
        Self { edges, ..self }
    }

    /// The acceleration of gravity, which is 9.81 by default.
    pub fn gravity(self, gravity: f64) -> Self {
        Self { gravity, ..self }
    }

    /// KP07's slope limiter, from 1 to 2, and 1.3 by default. More is sharper.
    pub fn theta(self, theta: f64) -> Self {
        Self { theta, ..self }
    }

    /// The depth below which a cell counts as dry, and its velocity is damped. It is 1e-6 by default.
    pub fn dry_depth(self, dry_depth: f64) -> Self {
        Self { dry_depth, ..self }
    }

    /// The model, ready for [`Stencil::build`].
    ///
    /// # Errors
    /// [`Error::Invalid`] for a setting out of its range.
    pub fn stencil(&self) -> Result<Stencil> {
        self.check()?;
        let (scheme, depth) = match self.scheme {
            Scheme::Kp07 => ("stencil/kp07", 2),
            Scheme::Hll => ("stencil/hll", 1),
        };
        let text =
            |unrolls| SHARED.shader(Precision::Double).import(scheme).unrolling(unrolls).body();
        let plain = Stencil::new(&text(true));
        Ok(Stencil { compact_wgsl: Some(text(false)), needs_even_cells: true, ..plain }
            .variable("h", self.boundaries(0, None))
            .variable("hu", self.boundaries(1, Some(Axis::X)))
            .variable("hv", self.boundaries(2, Some(Axis::Y)))
            .non_negative("h")
            .parameter("gravity", self.gravity)
            .parameter("theta", self.theta)
            .parameter("dry_depth", self.dry_depth)
            .halo_depth([depth; 2])
            .corners(Corners::Untouched)
            .substeps(2))
    }

    fn check(&self) -> Result<()> {
        let edges = [Axis::X, Axis::Y].into_iter().flat_map(|axis| self.edges.of(axis));
        let fixed_depths = edges.filter_map(|edge| match edge {
            Edge::Fixed([h, ..]) => Some(("a fixed edge's h", h, 0.0..=1e30)),
            _ => None,
        });
        let settings = [
            ("gravity", self.gravity, 1e-30..=1e30),
            ("theta", self.theta, 1.0..=2.0),
            ("the dry depth", self.dry_depth, 1e-30..=1e30),
        ];
        match settings
            .into_iter()
            .chain(fixed_depths)
            .find(|(_, value, range)| !range.contains(value))
        {
            Some((what, value, range)) => {
                let (least, most) = range.into_inner();
                Err(Error::Invalid(format!(
                    "{what} must be from {least:?} to {most:?}, not {value:?}"
                )))
            }
            None => Ok(()),
        }
    }

    /// The boundaries of the variable at `index`, which flows along `direction`.
    fn boundaries(&self, index: usize, direction: Option<Axis>) -> Sides<Boundary<f64>> {
        self.edges.map(|axis, edge| match edge {
            Edge::Wall if direction == Some(axis) => Boundary::NegatedReflective,
            Edge::Wall => Boundary::Reflective,
            Edge::Periodic => Boundary::Periodic,
            Edge::Fixed(state) => Boundary::Dirichlet(state[index]),
            Edge::Open => Boundary::Neumann,
        })
    }
}
