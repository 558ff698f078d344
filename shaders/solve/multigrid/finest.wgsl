#import common/sweep
#import solve/control_read
#import solve/multigrid/rounding
#import solve/multigrid/round_residual
#expects AXES, PERIODIC, SHIFT_FIELD, THREADS

// Carries the operator's weights, or a residual, from the grid's fields to the finest level.

@group(0) @binding(8) var<storage, read> input: array<Stored>;
@group(0) @binding(9) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn take_weights(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let here = index_in(finest, cell);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            let face = i + axis * tiles.plane;
            output[here + axis * finest.plane] = scaled_weight(face);
            if !PERIODIC[axis] && cell[axis] + 1 == finest.cells[axis] {
                output[here + finest.strides[axis] + axis * finest.plane] = scaled_weight(face + stride_along(axis));
            }
        }
        if SHIFT_FIELD {
            output[here + AXES * finest.plane] = scaled_weight(i + AXES * tiles.plane);
        }
        i += tiles.pitch;
    }
}

@compute @workgroup_size(THREADS)
fn take_residual(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        round_residual(walk, y, widen(input[i]));
        i += tiles.pitch;
    }
}
