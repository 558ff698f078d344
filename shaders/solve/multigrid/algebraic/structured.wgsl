#import solve/multigrid/row
#expects AXES, PERIODIC, SHIFT_FIELD

// The finest level's matrix, behind the interface of sparse.wgsl. A face on a side is part of the
// row's sum, and its entry has no weight.

@group(0) @binding(4) var<uniform> finest: Patch;

const BATCH = 2 * AXES;

struct MatrixRow {
    low: vec3<f32>,
    sum: f32,
    high: vec3<f32>,
    diagonal: f32,
    // The neighbours. Beyond a side it is the point itself.
    below: vec3<i32>,
    entries: u32,
    above: vec3<i32>,
}

struct Entry {
    column: u32,
    weight: f32,
}

fn matrix_row(index: u32) -> MatrixRow {
    let i = i32(index);
    let at = index - u32(LEAD);
    let line = at / u32(finest.strides.y);
    let held = vec3(at - line * u32(finest.strides.y), line % u32(finest.held.y), line / u32(finest.held.y));
    let cell = finest.first + vec3<i32>(held);
    var row = MatrixRow();
    row.entries = u32(BATCH);
    row.sum = uniform_shift_of(finest, cell);
    if SHIFT_FIELD {
        row.sum = weights[i + AXES * finest.plane];
    }
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        var beside = i + vec2(-1, 1) * finest.strides[axis];
        if PERIODIC[axis] {
            beside = vec2(index_in(finest, cell - unit_along(axis)), index_in(finest, cell + unit_along(axis)));
        }
        let faces = vec2(weights[i + axis * finest.plane], weights[high_face(finest, i, beside.y, axis)]);
        let is_side = vec2(!PERIODIC[axis]) & (vec2(cell[axis]) == vec2(0, finest.cells[axis] - 1));
        let inner = select(faces, vec2(0.0), is_side);
        row.sum += dot(select(vec2(0.0), faces, is_side), vec2(1.0));
        beside = select(beside, vec2(i), is_side);
        row.low[axis] = inner.x;
        row.high[axis] = inner.y;
        row.below[axis] = beside.x;
        row.above[axis] = beside.y;
    }
    row.diagonal = row.sum + dot(row.low + row.high, vec3(1.0));
    return row;
}

fn entry_of(row: MatrixRow, k: u32) -> Entry {
    let columns = select(row.below, row.above, k % 2u == 1u);
    let faces = select(row.low, row.high, k % 2u == 1u);
    return Entry(
        u32(select(select(columns.x, columns.y, k >= 2u), columns.z, k >= 4u)),
        select(select(faces.x, faces.y, k >= 2u), faces.z, k >= 4u),
    );
}
