#import common/sweep
#import solve/control_read
#import solve/operator/diffusion | solve/operator/custom
#import solve/precondition/none | solve/precondition/diagonal | solve/precondition/block
#import solve/method/chebyshev_common
#expects RUN, THREADS

// One Chebyshev step, with any preconditioner.

fn operand(i: i32) -> Real {
    return widen(x_in[source(i)]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let walk = walk_of(tile_of(group), thread);
    let keep = widen(block.steps[0].keep);
    let gain = widen(block.steps[0].gain);
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y += RUN) {
        let count = walk.end - y;
        var x = Strip();
        var r = Strip();
        for (var k = 0; k < RUN; k++) {
            if k < count {
                let j = i + k * tiles.pitch;
                star = next_star(star, j);
                x[k] = star.centre;
                r[k] = sub(widen(rhs[j]), apply(load_row(j), star));
            }
        }
        var z = precondition(r, i, count);
        for (var k = 0; k < RUN; k++) {
            if k < count {
                let j = i + k * tiles.pitch;
                let d = mul_add(gain, z[k], mul(keep, widen(d_in[source(j)])));
                d_out[j] = narrow(d);
                x_out[j] = narrow(add(x[k], d));
            }
        }
        i += RUN * tiles.pitch;
    }
}
