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
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) { // unrolled
                if is_outer(cell, axis, end) {
                    let value = value_on_side(cell, axis, end);
                    if axes[axis].ends[end].kind == DIRICHLET {
                        sum = mul_add(widen(weights[face_index(i, axis, end)]), value, sum);
                    } else {
                        sum = add(sum, div(value, widen(axes[axis].spacing)));
                    }
                }
            }
        }
        load[i] = narrow(sum);
        i += tiles.pitch;
    }
}
