#import common/publish
#expects THREADS

// The greatest of a field's values that are not zero, and of their negatives; whether any is zero; and whether any is
// not finite.

@group(0) @binding(8) var<storage, read> x: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var most = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let value = widen(x[i]);
        most[0] = combine(most[0], value);
        most[1] = combine(most[1], neg(value));
        most[2] = choose(real(1.0), most[2], is_positive(magnitude(value)));
        most[3] = choose(real(1.0), most[3], is_finite(value));
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
