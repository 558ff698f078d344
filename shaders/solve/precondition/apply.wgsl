#import common/sweep
#import solve/operator/diffusion | solve/operator/custom
#import solve/operator/no_operand
#import solve/precondition/none | solve/precondition/diagonal | solve/precondition/block
#expects RUN, THREADS

// output = M^-1 input

@group(0) @binding(8) var<storage, read> input: array<Stored>;
@group(0) @binding(9) var<storage, read_write> output: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y += RUN) {
        let count = walk.end - y;
        var r = Strip();
        for (var k = 0; k < min(RUN, count); k++) {
            r[k] = widen(input[i + k * tiles.pitch]);
        }
        var z = precondition(r, i, count);
        for (var k = 0; k < min(RUN, count); k++) {
            output[i + k * tiles.pitch] = narrow(z[k]);
        }
        i += RUN * tiles.pitch;
    }
}
