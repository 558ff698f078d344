#import solve/operator/held
#expects THREADS

// Gives the held cells their values, bit for bit.

@group(0) @binding(8) var<storage, read_write> solution: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        if is_held(i) {
            solution[i] = held[i + tiles.plane];
        }
        i += tiles.pitch;
    }
}
