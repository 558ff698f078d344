#import solve/operator/discretisation
#expects AXES, THREADS

// The right-hand side of the matrix: f times the volume, and what the sides and the held cells add to it.

@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read_write> load: array<Stored>;

fn term_of(cell: vec3<i32>, i: i32, axis: i32, end: i32) -> Real {
    var value = held_value(index_beyond(i, axis, end));
    if is_outer(cell, axis, end) {
        value = value_on_side(cell, axis, end);
        if axes[axis].ends[end].kind == NEUMANN {
            return div(times_area(value, cell, axis), widen(axes[axis].spacing));
        }
    }
    return mul(value, inflow_weight(cell, i, axis, end));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        var sum = times_volume(widen(rhs[i]), cell);
        var size = magnitude(sum);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) { // unrolled
                if is_outer(cell, axis, end) || is_held(index_beyond(i, axis, end)) {
                    let term = term_of(cell, i, axis, end);
                    sum = add(sum, term);
                    size = add(size, magnitude(term));
                }
            }
        }
        // Where f takes up a side's flux, the rounding that is left must not count as an imbalance.
        let cancels = is_finite(sum) && at_most(magnitude(sum), mul(real(8.0 * EPSILON), size));
        load[i] = narrow(choose(sum, Real(), cancels || is_held(i)));
        i += tiles.pitch;
    }
}
