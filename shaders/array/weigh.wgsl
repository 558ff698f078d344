#import common/sweep
#import grid/volumes
#expects DIVIDES, THREADS

// Multiplies each cell by its volume over the mean, or divides it by that.

@group(0) @binding(8) var<storage, read_write> x: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let volume = relative_volume(cell_of(walk, y));
        if DIVIDES {
            x[i] = narrow(div(widen(x[i]), volume));
        } else {
            x[i] = narrow(mul(widen(x[i]), volume));
        }
        i += tiles.pitch;
    }
}
