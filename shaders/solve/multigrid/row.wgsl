#import solve/multigrid/patch
#expects AXES, SHIFT_FIELD

// One row of a level's matrix.

@group(0) @binding(3) var<storage, read> weights: array<f32>;

struct Row {
    low: vec3<f32>,
    shift: f32,
    high: vec3<f32>,
}

fn load_row(p: Patch, cell: vec3<i32>, i: i32) -> Row {
    var row = Row();
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        row.low[axis] = weights[i + axis * p.plane];
        row.high[axis] = weights[index_in(p, cell + unit_along(axis)) + axis * p.plane];
    }
    if SHIFT_FIELD {
        row.shift = weights[i + AXES * p.plane];
    } else {
        row.shift = uniform_shift_of(p, wrapped(cell, p.cells));
    }
    return row;
}
