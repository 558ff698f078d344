#import common/publish
#import solve/operator/discretisation
#expects AXES, THREADS

// The sum of the velocity's convergence, where it converges, and that of its magnitude.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        var divergence = Real();
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            divergence = add(divergence, add(outward_velocity(i, axis, 0), outward_velocity(i, axis, 1)));
            sums[1] = add(sums[1], magnitude(outward_velocity(i, axis, 0)));
        }
        sums[0] = add(sums[0], larger(neg(divergence), Real()));
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
