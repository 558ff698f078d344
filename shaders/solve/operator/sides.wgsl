#import solve/operator/planes

// The grid's sides, and the numbers that lie along them. Mirrors src/solve/operator/sides.rs.

const NEUMANN = 0;
const DIRICHLET = 1;
const PERIODIC = 2;
const ROBIN = 3;

struct Side {
    kind: i32,
    // Where the side's values start in `side_values`, or -1 if they are all zero.
    values: i32,
    // Where its faces' conductivities start, if those were given and this is a high side.
    conductivities: i32,
    // Where its faces' velocities start, likewise.
    velocities: i32,
    // Where a Robin side's transfer coefficients start.
    transfers: i32,
    unused: i32,
    unused_too: vec2<i32>,
}

struct Along {
    ends: array<Side, 2>,
    // The mean of the widths.
    @size(8) spacing: Stored,
    // The product of these two is one over the squared spacing, which may itself be out of range.
    // The first is a power of two.
    @size(8) per_spacing: Stored,
    @size(8) per_spacing_again: Stored,
    cells: i32,
    unused: i32,
}

@group(0) @binding(6) var<uniform> axes: array<Along, 3>;
@group(0) @binding(7) var<storage, read_write> side_values: array<Stored>;

// Whether the cell's low (0) or high (1) face is on a side that is not periodic.
fn is_outer(cell: vec3<i32>, axis: i32, end: i32) -> bool {
    return cell[axis] == end * (axes[axis].cells - 1) && axes[axis].ends[end].kind != PERIODIC;
}

// Counts the cells along a side, with the lower of its two axes fastest.
fn place_on_side(cell: vec3<i32>, axis: i32) -> i32 {
    let fast = i32(axis == 0);
    return cell[fast] + axes[fast].cells * cell[3 - axis - fast];
}

// The cell's number among those of a side, which are at `start`.
fn along_side(start: i32, cell: vec3<i32>, axis: i32) -> Real {
    if start < 0 {
        return Real();
    }
    return widen(side_values[start + place_on_side(cell, axis)]);
}

fn value_on_side(cell: vec3<i32>, axis: i32, end: i32) -> Real {
    return along_side(axes[axis].ends[end].values, cell, axis);
}
