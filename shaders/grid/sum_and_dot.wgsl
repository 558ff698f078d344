#import common/sweep
#import common/publish
#expects THREADS

// The sum of one field, and its inner product with another.

@group(0) @binding(8) var<storage, read> left: array<Stored>;
@group(0) @binding(9) var<storage, read> right: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        sums[0] = add(sums[0], widen(left[i]));
        sums[1] = mul_add(widen(left[i]), widen(right[i]), sums[1]);
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
