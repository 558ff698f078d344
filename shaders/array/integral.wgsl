#import common/publish
#import grid/volumes
#expects THREADS

// The sum of a field, with each cell weighted by its volume over the mean.

@group(0) @binding(8) var<storage, read> x: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        sums[0] = add(sums[0], times_volume(widen(x[i]), cell_of(walk, y)));
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
