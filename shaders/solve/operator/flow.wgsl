#import common/publish
#import solve/operator/outflow
#expects AXES, THREADS

// The flux out through each side, low x first, weighted by area over the mean cell's. Then the flux into the held
// cells, weighted by area over the mean cell's volume.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) { // unrolled
                let is_on_side = cell[axis] == end * (axes[axis].cells - 1);
                let bounds_held = is_held(i) && !is_held(index_beyond(i, axis, end));
                if is_on_side || bounds_held {
                    let flow = times_area(outward_flux(cell, i, axis, end), cell, axis);
                    sums[2 * axis + end] = add(sums[2 * axis + end], choose(Real(), flow, is_on_side));
                    if HOLDS && bounds_held {
                        sums[6] = sub(sums[6], div(flow, widen(axes[axis].spacing)));
                    }
                }
            }
        }
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
