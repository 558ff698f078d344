#import solve/multigrid/rounding
#import solve/operator/velocities
#expects AXES, THREADS

// Carries the weights of an operator with a velocity to the finest level, as the rows of row.wgsl.

@group(0) @binding(9) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn take_weights(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let here = index_in(finest, cell_of(walk, y));
        var divergence = Real();
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            let outward = array(outward_velocity(i, axis, 0), outward_velocity(i, axis, 1));
            for (var end = 0; end < 2; end++) { // unrolled
                let weight = add(widen(weights[face_index(i, axis, end)]), larger(neg(outward[end]), Real()));
                output[here + (end * (AXES + 1) + axis) * finest.plane] = rounded(weight);
            }
            divergence = add(divergence, add(outward[0], outward[1]));
        }
        let sum = add(widen(weights[i + AXES * tiles.plane]), divergence);
        output[here + AXES * finest.plane] = rounded(sum) - rounded(neg(sum));
        i += tiles.pitch;
    }
}
