//! The states beyond sides with a fixed value, which limit dt as a cell's does.

use bytemuck::{Pod, Zeroable};

use super::Stencil;
use crate::gpu::{Number, Shared, mirrors};
use crate::{Axis, Boundary, Grid, Result};

/// Mirrors `Ghost` in shaders/stencil/findings.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ghost {
    factor: Number,
    fixed: Number,
}
mirrors!(Ghost, "Ghost" in "stencil/findings": factor, fixed);

impl Stencil {
    /// The variables' boundaries on each of six sides, low x first.
    fn sides(&self) -> impl Iterator<Item = impl Iterator<Item = Boundary<f64>>> {
        (0..6).map(|side| {
            self.variables.iter().map(move |(_, sides)| sides.of(Axis::ALL[side / 2])[side % 2])
        })
    }

    /// A bit for each side of `grid` on which some variable is fixed.
    pub(super) fn fixed_sides(&self, grid: &Grid) -> u32 {
        let is_fixed =
            |boundary| matches!(boundary, Boundary::Dirichlet(_) | Boundary::FaceValue(_));
        let sides = self.sides().take(2 * grid.axes()).enumerate();
        sides.map(|(side, mut boundaries)| u32::from(boundaries.any(is_fixed)) << side).sum()
    }

    pub(super) fn ghosts(&self, grid: &Grid) -> Result<Shared> {
        let ghost = |boundary: Boundary<f64>| {
            let [factor, fixed] = boundary.ghost().map(|value| grid.number_type().number(value));
            Ghost { factor, fixed }
        };
        let ghosts: Vec<_> = self.sides().flatten().map(ghost).collect();
        let shared = grid.gpus().shared(size_of_val(&ghosts[..]) as u64)?;
        shared.write(bytemuck::cast_slice(&ghosts)).map(|()| shared)
    }
}
