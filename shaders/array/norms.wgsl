#import array/factor
#import common/publish
#expects THREADS

// The sums of the magnitudes and of the squares of a field, once it is multiplied by a.

@group(0) @binding(8) var<storage, read> x: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let value = mul(widen(factor.a), widen(x[i]));
        sums[0] = add(sums[0], magnitude(value));
        sums[1] = mul_add(value, value, sums[1]);
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
