#import common/publish
#import solve/vector/stored | solve/vector/single
#expects THREADS

// The extremes of a field and of the solution, in the order of `Extremes` in src/solve/estimate/bound.rs.

@group(0) @binding(8) var<storage, read> field: array<Entry>;
@group(0) @binding(9) var<storage, read> solution: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var most = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let value = value_of(field[i]);
        most[0] = larger(most[0], value);
        most[1] = larger(most[1], neg(value));
        most[2] = larger(most[2], magnitude(widen(solution[i])));
        // A maximum can pass over NaN.
        if !is_finite(value) {
            most[3] = real(1.0);
        }
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
