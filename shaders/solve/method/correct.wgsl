#import common/sweep
#import solve/control_read
#expects THREADS

// u += previous_step * earlier + step * correction. `earlier` is not read if its step is zero.

@group(0) @binding(8) var<storage, read> correction: array<Stored>;
@group(0) @binding(9) var<storage, read> earlier: array<Stored>;
@group(0) @binding(10) var<storage, read_write> solution: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    let both = is_positive(magnitude(widen(control.previous_step)));
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        var u = widen(solution[i]);
        if both {
            u = mul_add(widen(control.previous_step), widen(earlier[i]), u);
        }
        solution[i] = narrow(mul_add(widen(control.step), widen(correction[i]), u));
        i += tiles.pitch;
    }
}
