#import common/hash
#import solve/operator/discretisation
#expects THREADS

// A right-hand side of about 1 that sums to something over nearly any region, even once its mean is taken out.
// In a flow it is 1, whose answer is the most that any residual of that size can do.

@group(0) @binding(8) var<storage, read_write> residual: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    let cells = vec3<f32>(vec3(axes[0].cells, axes[1].cells, axes[2].cells));
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let ramp = dot(vec3<f32>(cell) / cells, vec3(1.0, 0.7, 0.4));
        let value = select(ramp * ramp + hashed(key_of(cell)) - 0.5, 1.0, ADVECTS);
        residual[i] = narrow(real(select(value, 0.0, is_held(i))));
        i += tiles.pitch;
    }
}
