//! What a user's text can know of the grid.

use bytemuck::{Pod, Zeroable};

use crate::gpu::{Number, Shared, mirrors};
use crate::{Error, Grid, Result};

/// Mirrors `Geometry` in shaders/kernel/geometry.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Geometry {
    cells: [i32; 4],
    first_centre: [f32; 4],
    spacing: [Number; 4],
}
mirrors!(Geometry, "Geometry" in "kernel/geometry": cells, first_centre, dx = spacing + 0, dy = spacing + 8,
    dz = spacing + 16);

/// The uniform `geometry`. Each axis is as the first of `grids` that has it.
pub(crate) fn geometry(grids: &[&Grid]) -> Result<Shared> {
    let mut geometry = Geometry::zeroed();
    for axis in 0..3 {
        let grid = grids.iter().find(|grid| axis < grid.axes()).unwrap_or(&grids[0]);
        let too_long =
            |_| Error::Invalid(format!("an axis can have {} cells, not {grid}", i32::MAX));
        // A surface's columns are counted in cells, whichever input comes first.
        let surplus = usize::from(axis >= grids[0].axes() && grid.is_staggered(axis));
        geometry.cells[axis] = (grid.extent()[axis] - surplus).try_into().map_err(too_long)?;
        geometry.first_centre[axis] = grids[0].first_face(axis) as f32 + 0.5;
        geometry.spacing[axis] =
            grid.number_type().finite("the spacing", grid.checked_spacing()?[axis])?;
    }
    grids[0].gpus().shared_of(&geometry)
}
