#import common/sweep
#import solve/operator/diffusion | solve/operator/advection | solve/operator/custom
#expects THREADS

// output = A input

@group(0) @binding(8) var<storage, read> input: array<Stored>;
@group(0) @binding(9) var<storage, read_write> output: array<Stored>;

fn operand(i: i32) -> Real {
    return widen(input[i]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y++) {
        star = next_star(star, i);
        output[i] = narrow(apply(load_row(i), star));
        i += tiles.pitch;
    }
}
