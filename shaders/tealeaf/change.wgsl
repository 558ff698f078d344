#import common/publish
#expects THREADS

// The largest change in a step, and the largest value after it.

@group(0) @binding(8) var<storage, read> before: array<Stored>;
@group(0) @binding(9) var<storage, read> after: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var most = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        most[0] = larger(most[0], magnitude(sub(widen(after[i]), widen(before[i]))));
        most[1] = larger(most[1], magnitude(widen(after[i])));
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
