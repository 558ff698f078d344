#import solve/operator/diffusion
#import solve/operator/no_operand
#import solve/operator/sides
#expects AXES, THREADS

// What each cell is joined to, as the bits that src/solve/operator/pieces.rs names.

@group(0) @binding(8) var<storage, read_write> links: array<u32>;

const ANCHORED = 8u;
const VOID = 16u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let row = load_row(i);
        var bits = select(0u, ANCHORED, is_positive(shift_of(row))) | select(VOID, 0u, is_positive(diagonal(row)));
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) { // unrolled
                if is_positive(widen(weights[face_index(i, axis, end)])) {
                    bits |= select(u32(1 - end) << u32(axis), ANCHORED, is_outer(cell, axis, end));
                }
            }
        }
        links[i] = bits;
        i += tiles.pitch;
    }
}
