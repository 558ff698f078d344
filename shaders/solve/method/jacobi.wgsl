#import common/publish
#import solve/control_read
#import solve/operator/diffusion | solve/operator/advection
#import solve/precondition/diagonal
#expects THREADS

// One Jacobi iteration, u += (b - A u) / D, with the sums of |change|, of its rounding floor and of r^2.

@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read> input: array<Stored>;
@group(0) @binding(10) var<storage, read_write> output: array<Stored>;

fn operand(i: i32) -> Real {
    return widen(input[i]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let scale = widen(control.scale);
    var sums = Sums();
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y++) {
        star = next_star(star, i);
        let r = sub(widen(rhs[i]), apply(load_row(i), star));
        let change = mul(r, reciprocal_pivot(i));
        output[i] = narrow(add(star.centre, change));
        // A change too small to alter u is none: that is how a tight rule is ever met.
        let kept = sub(widen(output[i]), star.centre);
        sums[0] = mul_add(scale, magnitude(kept), sums[0]);
        sums[1] = mul_add(real(EPSILON), mul(scale, magnitude(star.centre)), sums[1]);
        sums[2] = mul_add(mul(scale, r), mul(scale, r), sums[2]);
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
