#import solve/operator/sides
#expects AXIS, THREADS

// k du/dx, or the same along AXIS, on each cell's low and high face.

@group(0) @binding(3) var<storage, read> weights: array<Stored>;
@group(0) @binding(8) var<storage, read> solution: array<Stored>;
@group(0) @binding(9) var<storage, read_write> low: array<Stored>;
@group(0) @binding(10) var<storage, read_write> high: array<Stored>;

fn outward_flux(cell: vec3<i32>, i: i32, end: i32) -> Real {
    var beyond = widen(solution[i + (2 * end - 1) * stride_along(AXIS)]);
    if is_outer(cell, AXIS, end) {
        beyond = value_on_side(cell, AXIS, end);
        if axes[AXIS].ends[end].kind == NEUMANN {
            return beyond;
        }
    }
    let conductance = mul(widen(weights[face_index(i, AXIS, end)]), widen(axes[AXIS].spacing));
    return mul(conductance, sub(beyond, widen(solution[i])));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        low[i] = narrow(neg(outward_flux(cell_of(walk, y), i, 0)));
        high[i] = narrow(outward_flux(cell_of(walk, y), i, 1));
        i += tiles.pitch;
    }
}
