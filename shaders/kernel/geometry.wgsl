#expects Real3

// Where a cell is, as a user's text sees it.

// Mirrors `Geometry` in src/kernel/geometry.rs.
struct Geometry {
    cells: vec3<i32>,
    unused_cells: i32,
    // In cells: a half, or 0 on a grid of faces.
    first_centre: vec3<f32>,
    unused_centre: i32,
    @size(8) dx: Stored,
    @size(8) dy: Stored,
    @size(8) dz: Stored,
    unused: vec2<u32>,
}

@group(0) @binding(12) var<uniform> geometry: Geometry;

var<private> cell: vec3<i32>;
var<private> cells: vec3<i32>;
var<private> spacing: Real3;
var<private> position: Real3;

// Call it for each cell, as the user's code can write to these.
fn locate(index: vec3<i32>) {
    cell = index;
    cells = geometry.cells;
    spacing = Real3(widen(geometry.dx), widen(geometry.dy), widen(geometry.dz));
    // An f32 holds each part exactly.
    let fine = vec3<f32>(index & vec3(0xfff)) + geometry.first_centre;
    let coarse = vec3<f32>(index & vec3(~0xfff));
    for (var axis = 0; axis < 3; axis++) { // unrolled
        position[axis] = mul(add(real(coarse[axis]), real(fine[axis])), spacing[axis]);
    }
}
