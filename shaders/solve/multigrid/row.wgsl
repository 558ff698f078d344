#import solve/multigrid/patch
#expects AXES, SHIFT_FIELD, SYMMETRIC

// One row of a level's matrix. Unless it is SYMMETRIC, each cell's high faces have planes of their own, after the
// shift's. That then holds the row's sum, apart from its faces on the sides.

@group(0) @binding(3) var<storage, read> weights: array<f32>;

struct Row {
    low: vec3<f32>,
    shift: f32,
    high: vec3<f32>,
}

// `above` is the next cell along `axis`.
fn high_face(p: Patch, i: i32, above: i32, axis: i32) -> i32 {
    return select(i + (AXES + 1 + axis) * p.plane, above + axis * p.plane, SYMMETRIC);
}

fn shift_at(p: Patch, cell: vec3<i32>, i: i32) -> f32 {
    if SHIFT_FIELD {
        return weights[i + AXES * p.plane];
    }
    return uniform_shift_of(p, wrapped(cell, p.cells));
}

fn load_row(p: Patch, cell: vec3<i32>, i: i32) -> Row {
    var row = Row();
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        row.low[axis] = weights[i + axis * p.plane];
        row.high[axis] = weights[high_face(p, i, index_in(p, cell + unit_along(axis)), axis)];
    }
    row.shift = shift_at(p, cell, i);
    return row;
}
