// Cells' widths over their axis's mean, as `Volumes` in src/grid/volumes.rs lays them out.

const UNEVEN = true;

@group(0) @binding(15) var<storage, read> relative_widths: array<Stored>;

// An axis wraps round, by one cell.
fn relative_width(axis: i32, index: i32) -> Real {
    return widen(relative_widths[3 * index + 3 + axis]);
}
