#import common/sweep
#import solve/control_read
#import solve/multigrid/row
#expects AXES, THREADS

// A Jacobi step on the finest level's own system, with x in the grid's precision and times the output's scale.

@group(0) @binding(2) var<uniform> finest: Patch;
@group(0) @binding(6) var<uniform> omega: vec4<f32>;
@group(0) @binding(8) var<storage, read> rhs: array<f32>;
@group(0) @binding(9) var<storage, read> x_in: array<Stored>;
@group(0) @binding(10) var<storage, read_write> x_out: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let here = index_in(finest, cell);
        let row = load_row(finest, cell, here);
        let x = widen(x_in[i]);
        var residual = mul_add(real(-row.shift), x, mul(real(rhs[here]), widen(scales.output)));
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            residual = mul_add(real(row.low[axis]), sub(widen(x_in[i - stride_along(axis)]), x), residual);
            residual = mul_add(real(row.high[axis]), sub(widen(x_in[i + stride_along(axis)]), x), residual);
        }
        let diagonal = row.shift + dot(row.low + row.high, vec3(1.0));
        x_out[i] = narrow(mul_add(real(select(0.0, omega.x / diagonal, diagonal > 0.0)), residual, x));
        i += tiles.pitch;
    }
}
