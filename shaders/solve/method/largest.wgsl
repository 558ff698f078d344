#import common/publish
#expects THREADS

// The largest magnitudes in a correction and in the solution.

@group(0) @binding(8) var<storage, read> correction: array<Stored>;
@group(0) @binding(9) var<storage, read> solution: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var most = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let change = widen(correction[i]);
        most[0] = larger(most[0], magnitude(change));
        most[1] = larger(most[1], magnitude(widen(solution[i])));
        // A maximum can pass over NaN.
        if !is_finite(change) {
            most[2] = real(1.0);
        }
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
