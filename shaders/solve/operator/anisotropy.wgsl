#import common/publish
#expects AXES, THREADS

// For each axis: the sum of log2 of the open faces' weights between cells, and their count.

// A factor that brings the weights into f32's range.
@group(0) @binding(2) var<uniform> scale: Stored;
@group(0) @binding(3) var<storage, read> weights: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            let weight = widen(weights[i + axis * tiles.plane]);
            if cell_of(walk, y)[axis] > 0 && is_positive(weight) {
                let logarithm = log2(clamp(single(mul(weight, widen(scale))), 1e-30, 1e30));
                sums[2 * axis] = add(sums[2 * axis], real(logarithm));
                sums[2 * axis + 1] = add(sums[2 * axis + 1], real(1.0));
            }
        }
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
