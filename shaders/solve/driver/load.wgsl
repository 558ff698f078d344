#import solve/operator/sides
#expects AXES, THREADS

// The right-hand side of the matrix: f, and what the values on the sides add to it.

@group(0) @binding(3) var<storage, read> weights: array<Stored>;
@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read_write> load: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        var sum = widen(rhs[i]);
        var size = magnitude(sum);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) { // unrolled
                if is_outer(cell, axis, end) {
                    var term = value_on_side(cell, axis, end);
                    if axes[axis].ends[end].kind == DIRICHLET {
                        term = mul(term, widen(weights[face_index(i, axis, end)]));
                    } else {
                        term = div(term, widen(axes[axis].spacing));
                    }
                    sum = add(sum, term);
                    size = add(size, magnitude(term));
                }
            }
        }
        // Where f takes up a side's flux, the rounding that is left must not count as an imbalance.
        let cancels = is_finite(sum) && at_most(magnitude(sum), mul(real(8.0 * EPSILON), size));
        load[i] = narrow(choose(sum, Real(), cancels));
        i += tiles.pitch;
    }
}
