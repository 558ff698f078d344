//! Where a subdomain's cells lie in its buffer.

use glam::USizeVec3;

/// Cell (x, y, z) is element `origin + x + y * pitch + z * slice`, and `halo` layers of ghost cells
/// surround the rest. A row's low ghosts are in the padding of the row before, which keeps every
/// row's first cell aligned. Element 0 is always padding, and padding is zero.
///
/// Sizes saturate, so that a grid far too large can still be described and refused.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    pub extent: USizeVec3,
    pub origin: u128,
    pub pitch: u128,
    pub slice: u128,
    pub len: u128,
}

impl Layout {
    pub fn new(extent: USizeVec3, halo: USizeVec3) -> Self {
        let [nx, ny, nz] = extent.to_array().map(|cells| cells as u128);
        let [hx, hy, hz] = halo.to_array().map(|cells| cells as u128);
        // Wide rows start on a cache line; narrow ones would be mostly padding.
        let alignment = if nx >= 128 { 16 } else { 4 };
        let lead = (hx + 1).next_multiple_of(alignment);
        let pitch = (nx + 2 * hx).next_multiple_of(alignment);
        let slice = pitch.saturating_mul(ny + 2 * hy);
        let origin = slice.saturating_mul(hz).saturating_add(pitch.saturating_mul(hy));
        // One row more, so that a ghost row's own neighbours can be read.
        let extra_row = if hy > 0 { pitch } else { 0 };
        let len = slice.saturating_mul(nz + 2 * hz).saturating_add(lead + extra_row);
        Self { extent, origin: origin.saturating_add(lead), pitch, slice, len }
    }

    /// No ghosts and no padding but at the end, which makes whole vectors and keeps a buffer from being empty.
    pub fn dense(extent: USizeVec3) -> Self {
        let [nx, ny, nz] = extent.to_array().map(|cells| cells as u128);
        let cells = (nx * ny).saturating_mul(nz).max(1);
        let len = cells.checked_next_multiple_of(4).unwrap_or(cells);
        Self { extent, origin: 0, pitch: nx, slice: nx * ny, len }
    }

    /// The element that holds `cell`, which may be a ghost. The buffer must have been allocated.
    pub fn index(&self, [x, y, z]: [isize; 3]) -> usize {
        (self.origin as isize + x + y * self.pitch as isize + z * self.slice as isize) as usize
    }

    /// The element where row `row` starts, counting rows through y and then z.
    pub fn row_start(&self, row: usize) -> usize {
        self.index([0, row % self.extent.y, row / self.extent.y].map(|at| at as isize))
    }

    pub fn rows(&self) -> usize {
        self.extent.y * self.extent.z
    }
}
