#import solve/operator/outflow
#expects AXIS, ON_FACES, THREADS

// k du/dx - v u, or the same along AXIS, on each cell's low and high face. If ON_FACES, `low` is a field of faces
// and takes both.

// The strides of that field, and its origin.
@group(0) @binding(2) var<uniform> faces: vec4<i32>;
@group(0) @binding(9) var<storage, read_write> low: array<Stored>;
@group(0) @binding(10) var<storage, read_write> high: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let face = select(i, dot(vec4(walk.x, y, walk.z, 1), faces), ON_FACES);
        low[face] = narrow(outward_flux(cell, i, AXIS, 0));
        if !ON_FACES {
            high[i] = narrow(neg(outward_flux(cell, i, AXIS, 1)));
        } else if cell[AXIS] == axes[AXIS].cells - 1 {
            low[face + faces[AXIS]] = narrow(neg(outward_flux(cell, i, AXIS, 1)));
        }
        i += tiles.pitch;
    }
}
