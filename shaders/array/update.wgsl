#import array/factor
#import common/sweep
#expects KEEPS, READS, THREADS

// y = a, y = a y or y = a x + y, by whether it KEEPS y and READS x.

@group(0) @binding(8) var<storage, read> x: array<Stored>;
@group(0) @binding(9) var<storage, read_write> y: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var row = walk.first; row < walk.end; row++) {
        if READS {
            y[i] = narrow(mul_add(widen(factor.a), widen(x[i]), widen(y[i])));
        } else if KEEPS {
            y[i] = narrow(mul(widen(factor.a), widen(y[i])));
        } else {
            y[i + factor.plane * tiles.plane] = factor.a;
        }
        i += tiles.pitch;
    }
}
