//! What a user's text can know of the grid.

use bytemuck::{Pod, Zeroable};

use super::{FrontEnd, reader};
use crate::gpu::{Number, Shader, Shared, mirrors};
use crate::grid::Bind;
use crate::{Error, Grid, Result};

/// Mirrors `Geometry` in shaders/kernel/outline.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Geometry {
    cells: [i32; 4],
    first_centre: [f32; 4],
    spacing: [Number; 4],
}
mirrors!(Geometry, "Geometry" in "kernel/outline": cells, first_centre, dx = spacing + 0, dy = spacing + 8,
    dz = spacing + 16);

/// What shaders/kernel/geometry.wgsl reads.
#[derive(Debug)]
pub(crate) struct Positions {
    geometry: Shared,
    /// The widths and centres of uneven cells.
    table: Option<Shared>,
}

impl Positions {
    /// Each axis is as the first of `grids` that has it.
    pub fn new(grids: &[&Grid]) -> Result<Self> {
        let own = grids[0];
        let sources =
            [0, 1, 2].map(|axis| *grids.iter().find(|it| axis < it.axes()).unwrap_or(&own));
        let mut geometry = Geometry::zeroed();
        for (axis, grid) in sources.into_iter().enumerate() {
            let too_long =
                |_| Error::Invalid(format!("an axis can have {} cells, not {grid}", i32::MAX));
            // A surface's columns are counted in cells, whichever input comes first.
            let surplus = usize::from(axis >= own.axes() && grid.is_staggered(axis));
            geometry.cells[axis] = (grid.extent()[axis] - surplus).try_into().map_err(too_long)?;
            geometry.first_centre[axis] = own.first_face(axis) as f32 + 0.5;
            geometry.spacing[axis] =
                grid.number_type().finite("the spacing", grid.checked_spacing()?[axis])?;
        }
        let table = || {
            let row =
                |row| [0, 1, 2].map(|axis| sources[axis].entry(axis, row, own.is_staggered(axis)));
            let rows = 0..=geometry.cells.into_iter().fold(0, i32::max) as usize;
            let values: Vec<_> = rows.flat_map(row).flatten().collect();
            let least = values.iter().step_by(2).copied().fold(f64::MAX, f64::min);
            own.number_type().normal("the least width", least)?;
            own.number_type()
                .finite("the grid's length", values.iter().copied().fold(0.0, f64::max))?;
            own.table("the widths", &values)
        };
        let table = Self::are_uneven(grids).then(table).transpose()?;
        Ok(Self { geometry: own.gpus().shared_of(&geometry)?, table })
    }

    /// Whether any grid has uneven cells, whose table takes a storage binding.
    pub fn are_uneven(grids: &[&Grid]) -> bool {
        grids.iter().any(|grid| grid.is_uneven())
    }

    pub fn added_to(shader: Shader, grids: &[&Grid]) -> Shader {
        shader.import(if Self::are_uneven(grids) { "kernel/uneven" } else { "kernel/even" })
    }

    /// Declares `spacing_at`, with an argument for each of `axes`.
    pub fn offer_to(text: &mut FrontEnd<'_>, axes: usize) {
        text.offer("spacing_at", &reader("spacing_at", axes, "vec3<Real>", "spacing_beside("));
    }

    pub fn bindings(&self) -> [(&'static str, Bind<'_>); 2] {
        let table = self.table.as_ref().unwrap_or(&self.geometry);
        [("geometry", (&self.geometry).into()), ("extents", table.into())]
    }
}
