#import common/sweep
#import solve/control_read
#import solve/vector/stored | solve/vector/single
#expects PLANE, THREADS

// u += step * p, for the direction that has not been added to u when CG ends.

@group(0) @binding(8) var<storage, read> direction: array<Entry>;
@group(0) @binding(10) var<storage, read_write> solution: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let p = value_of(direction[i + PLANE * tiles.plane]);
        solution[i] = narrow(mul_add(widen(control.step), p, widen(solution[i])));
        i += tiles.pitch;
    }
}
