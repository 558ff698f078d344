//! Where a subdomain's cells lie in its buffer.

use glam::U64Vec3;

/// Cell (x, y, z) is element `origin + x + y * pitch + z * slice`, and a layer of ghost cells
/// surrounds the rest. A row's low ghost is in the padding of the row before, which keeps every
/// row's first cell aligned. Ghosts and padding are zero, and element 0 is always padding.
///
/// Sizes saturate, so that a grid far too large can still be described and refused.
#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    pub extent: U64Vec3,
    pub origin: u128,
    pub pitch: u128,
    pub slice: u128,
    pub len: u128,
}

impl Layout {
    pub fn new(extent: U64Vec3, axes: usize) -> Self {
        let [nx, ny, nz] = extent.to_array().map(u128::from);
        // Wide rows start on a cache line; narrow ones would be mostly padding.
        let alignment = if nx >= 128 { 16 } else { 4 };
        let pitch = (nx + 2).next_multiple_of(alignment);
        let slice = pitch.saturating_mul(ny + 2);
        let ghost_slices = u128::from(axes == 3);
        let origin = slice.saturating_mul(ghost_slices).saturating_add(alignment + pitch);
        // One row more, so that a ghost cell's own neighbours can be read.
        let len = slice.saturating_mul(nz + 2 * ghost_slices).saturating_add(alignment + pitch);
        Self { extent, origin, pitch, slice, len }
    }

    /// The element where row `row` starts, counting rows through y and then z.
    pub fn row_start(&self, row: u64) -> usize {
        let (y, z) = (u128::from(row % self.extent.y), u128::from(row / self.extent.y));
        (self.origin + y * self.pitch + z * self.slice) as usize
    }

    pub fn rows(&self) -> u64 {
        self.extent.y * self.extent.z
    }
}
