#import common/hash
#import common/sweep
#expects THREADS

// Fills a field with scattered values in [0, 1), so that kernels are not timed on zeros.

@group(0) @binding(8) var<storage, read_write> output: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        output[i] = narrow(real(hashed(u32(i))));
        i += tiles.pitch;
    }
}
