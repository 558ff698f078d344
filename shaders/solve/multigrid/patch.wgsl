#expects PERIODIC

// A level's cells, and the box of them that one buffer holds. Mirrors `PatchRecord` in
// src/solve/multigrid/patches.rs.
//
// Cells keep the level's own indices. An axis that is not periodic has one layer more than it has cells,
// for the faces on its high side.
struct Patch {
    first: vec3<i32>,
    // The distance between the planes of `weights`: the low faces along each axis, and then the shift.
    plane: i32,
    held: vec3<i32>,
    strides: vec3<i32>,
    cells: vec3<i32>,
    // 1 along the axes whose cells the next level merges in pairs.
    merged: vec3<i32>,
    // A cell's width, in cells of the finest level. The last cell of an axis may be narrower than the others.
    width: vec3<f32>,
    last_width: vec3<f32>,
}

// Mirrors `Scales` in src/solve/multigrid/structured.rs.
struct Scales {
    // From the operator's weights to those of the levels, which suit f32's range.
    @size(8) weight: Stored,
    // From the finest level's correction to the output.
    @size(8) output: Stored,
    // A finest cell's shift, unless SHIFT_FIELD.
    shift: f32,
    // A bit for each Robin side, low x first.
    robin_sides: u32,
    unused: vec2<f32>,
}

@group(0) @binding(13) var<uniform> scales: Scales;

// The elements before a plane's first cell. They are zero, and stand for every cell that is not held.
const LEAD = 8;
const NOWHERE = -0x28000000;

fn wrapped(cell: vec3<i32>, cells: vec3<i32>) -> vec3<i32> {
    if !(PERIODIC.x || PERIODIC.y || PERIODIC.z) {
        return cell;
    }
    // Drivers differ on the remainder of a negative number.
    let is_below = cell < vec3(0);
    let rest = vec3<i32>(vec3<u32>(select(cell, -1 - cell, is_below)) % vec3<u32>(cells));
    return select(cell, select(rest, cells - 1 - rest, is_below), PERIODIC);
}

fn index_in(p: Patch, cell: vec3<i32>) -> i32 {
    let at = wrapped(cell - p.first, p.cells);
    let offsets = select(vec3(NOWHERE), at * p.strides, vec3<u32>(at) < vec3<u32>(p.held));
    return max(LEAD + offsets.x + offsets.y + offsets.z, 0);
}

// Counts x fastest, and goes on past the level's last cell.
fn nth_cell(p: Patch, n: i32) -> vec3<i32> {
    let row = n / p.cells.x;
    return vec3(n % p.cells.x, row % p.cells.y, row / p.cells.y);
}

fn unit_along(axis: i32) -> vec3<i32> {
    return vec3<i32>(vec3(axis) == vec3(0, 1, 2));
}

fn widths(p: Patch, cell: vec3<i32>) -> vec3<f32> {
    return select(p.width, p.last_width, cell == p.cells - 1);
}

fn uniform_shift_of(p: Patch, cell: vec3<i32>) -> f32 {
    let sides = widths(p, cell);
    return scales.shift * sides.x * sides.y * sides.z;
}
