#import common/sweep
#import common/publish
#expects THREADS

// The sum of one field, and its inner product with another.

@group(0) @binding(8) var<storage, read> x: array<Stored>;
@group(0) @binding(9) var<storage, read> y: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var row = walk.first; row < walk.end; row++) {
        sums[0] = add(sums[0], widen(x[i]));
        sums[1] = mul_add(widen(x[i]), widen(y[i]), sums[1]);
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
