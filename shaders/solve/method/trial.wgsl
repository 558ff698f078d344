#import solve/operator/sides
#expects THREADS

// A right-hand side of about 1 that sums to something over nearly any region, even once its mean is taken out.

@group(0) @binding(8) var<storage, read_write> residual: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    let cells = vec3<f32>(vec3(axes[0].cells, axes[1].cells, axes[2].cells));
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let ramp = dot(vec3<f32>(cell) / cells, vec3(1.0, 0.7, 0.4));
        var bits = dot(vec3<u32>(cell), vec3(0x9e3779b9u, 0x85ebca6bu, 0xc2b2ae35u));
        bits = (bits ^ (bits >> 15u)) * 0x2c1b3c6du;
        bits = (bits ^ (bits >> 12u)) * 0x297a2d39u;
        residual[i] = narrow(real(ramp * ramp + f32(bits >> 8u) * 0x1p-24 - 0.5));
        i += tiles.pitch;
    }
}
