#import common/publish
#import solve/multigrid/rounding
#expects AXES, PERIODIC, SHIFT_FIELD, THREADS

// The largest factor by which a weight has grown since the finest level took it, and the same for shrinking.

@group(0) @binding(8) var<storage, read> taken: array<f32>;

// Stands for a face that has opened or closed.
const BOUNDLESS = 1e30;

fn factors(now: f32, before: f32) -> vec2<f32> {
    if now > 0.0 && before > 0.0 {
        return min(vec2(now / before, before / now), vec2(BOUNDLESS));
    }
    return vec2(select(0.0, BOUNDLESS, now != before));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var most = vec2(0.0);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let here = index_in(finest, cell);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            let face = i + axis * tiles.plane;
            let low = here + axis * finest.plane;
            most = max(most, factors(scaled_weight(face), taken[low]));
            if !PERIODIC[axis] && cell[axis] + 1 == finest.cells[axis] {
                most = max(most, factors(scaled_weight(face + stride_along(axis)), taken[low + finest.strides[axis]]));
            }
        }
        if SHIFT_FIELD {
            most = max(most, factors(scaled_weight(i + AXES * tiles.plane), taken[here + AXES * finest.plane]));
        }
        i += tiles.pitch;
    }
    publish(tile, thread, Sums(real(most.x), real(most.y)));
}
