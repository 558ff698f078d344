#import solve/multigrid/row
#expects AXES, PERIODIC

// The finest level's matrix, behind the interface of sparse.wgsl. A face on a Dirichlet side is part of the
// row's sum, and its entry has no weight.

@group(0) @binding(4) var<uniform> finest: Patch;

struct MatrixRow {
    cell: vec3<i32>,
    entries: u32,
    low: vec3<f32>,
    sum: f32,
    high: vec3<f32>,
    diagonal: f32,
}

struct Entry {
    column: u32,
    weight: f32,
}

fn matrix_row(i: u32) -> MatrixRow {
    let strides = vec3<u32>(finest.strides);
    let at = i - u32(LEAD);
    let cell = finest.first + vec3<i32>(vec3(at % strides.y, at % strides.z / strides.y, at / strides.z));
    let faces = load_row(finest, cell, i32(i));
    let low = select(faces.low, vec3(0.0), !PERIODIC & (cell == vec3(0)));
    let high = select(faces.high, vec3(0.0), !PERIODIC & (cell + 1 == finest.cells));
    let sum = faces.shift + dot(select(faces.low, vec3(0.0), low > vec3(0.0)) + select(faces.high, vec3(0.0), high > vec3(0.0)), vec3(1.0));
    return MatrixRow(cell, u32(2 * AXES), low, sum, high, sum + dot(low + high, vec3(1.0)));
}

fn entry_of(row: MatrixRow, k: u32) -> Entry {
    let is_high = k % 2u == 1u;
    let along = unit_along(i32(k / 2u));
    let column = index_in(finest, row.cell + select(-along, along, is_high));
    return Entry(u32(column), dot(select(row.low, row.high, is_high), vec3<f32>(along)));
}
