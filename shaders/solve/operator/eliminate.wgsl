#import common/publish
#import solve/operator/discretisation
#expects AXES, THREADS

// The matrix of the cells that are not held. A face to a held cell joins the shift, and so does an inflow through an
// open side. A held cell's row is zero. Its maxima are those of `eliminate` in src/solve/operator/held.rs.

@group(0) @binding(8) var<storage, read_write> new_weights: array<Stored>;
@group(0) @binding(9) var<storage, read_write> new_velocities: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var seen = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let is_last = is_last_of(walk, y);
        var shift = widen(weights[i + SHIFT_PLANE * tiles.plane]);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) {
                let outward = outward_velocity(i, axis, end);
                let is_inflow = is_open_side(cell, axis, end) && is_positive(neg(outward));
                let meets_held = is_held(index_beyond(i, axis, end));
                if meets_held || is_inflow {
                    shift = add(shift, choose(outward, outflow_weight(i, axis, end), meets_held));
                }
                let meets_itself = axes[axis].cells == 1 && !is_outer(cell, axis, end);
                if (end == 0 || is_last[axis]) && !(is_held(i) || meets_held || meets_itself) {
                    let face = face_index(i, axis, end);
                    new_weights[face] = weights[face];
                    if ADVECTS && !is_inflow {
                        new_velocities[face] = narrow(choose(neg(outward), outward, end == 1));
                    }
                }
            }
        }
        if is_held(i) {
            seen[0] = real(1.0);
            seen[1] = larger(seen[1], magnitude(held_value(i)));
            seen[2] = choose(real(1.0), seen[2], is_finite(held_value(i)));
        } else {
            new_weights[i + SHIFT_PLANE * tiles.plane] = narrow(shift);
        }
        i += tiles.pitch;
    }
    publish(tile, thread, seen);
}
