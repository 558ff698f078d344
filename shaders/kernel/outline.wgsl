// The grid's size, and its mean spacing.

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
