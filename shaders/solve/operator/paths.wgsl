#import solve/operator/discretisation
#expects AXES, THREADS

// Where each cell's u goes, as the bits that src/solve/operator/paths.rs names.

@group(0) @binding(8) var<storage, read_write> paths: array<u32>;

const LEAKS = 64u;
const IS_TIED = 128u;
const MOVES = 256u;
// A divergence under this share of the speeds is the rounding of a flow that has none.
const ROUNDING = 1e-6;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let is_anchored = is_held(i) || is_positive(widen(weights[i + SHIFT_PLANE * tiles.plane]));
        var bits = select(0u, LEAKS | IS_TIED, is_anchored);
        var divergence = Real();
        var speeds = Real();
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) {
                let outward = outward_velocity(i, axis, end);
                let gives = is_positive(outflow_weight(i, axis, end));
                divergence = add(divergence, outward);
                speeds = add(speeds, magnitude(outward));
                if is_outer(cell, axis, end) {
                    bits |= select(0u, LEAKS, gives || (is_open_side(cell, axis, end) && is_positive(neg(outward))));
                    bits |= select(0u, IS_TIED, is_positive(inflow_weight(cell, i, axis, end)));
                } else {
                    bits |= u32(gives) << u32(2 * axis + end);
                }
            }
        }
        bits |= select(IS_TIED, 0u, at_most(magnitude(divergence), mul(real(ROUNDING), speeds)));
        paths[i] = bits | select(0u, MOVES, is_positive(speeds));
        i += tiles.pitch;
    }
}
