#import solve/operator/discretisation
#expects AXES, SHIFT_FIELD, THREADS

// What each cell is joined to, as the bits that src/solve/operator/runs.rs names. It is given the matrix's own
// weights and velocities. A cell in a flow counts as anchored, since paths.wgsl has shown that it is.

@group(0) @binding(8) var<storage, read_write> links: array<u32>;

const ANCHORED = 8u;
const VOID = 16u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        var bits = 0u;
        // A uniform shift is zero here.
        if SHIFT_FIELD {
            bits = select(0u, ANCHORED, is_positive(magnitude(widen(weights[i + SHIFT_PLANE * tiles.plane]))));
        }
        var is_joined = false;
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) { // unrolled
                if is_positive(weight_at(i, axis, end)) {
                    bits |= select(u32(1 - end) << u32(axis), ANCHORED, is_outer(cell, axis, end));
                    is_joined = true;
                }
                bits |= select(0u, ANCHORED, ADVECTS && is_positive(magnitude(outward_velocity(i, axis, end))));
            }
        }
        links[i] = select(VOID, bits, is_joined || bits != 0u);
        i += tiles.pitch;
    }
}
