#import common/publish
#import solve/control_read
#import solve/operator/diffusion | solve/operator/custom
#expects IS_PRECONDITIONED, THREADS

// The sweep of CG with one reduction: r -= alpha w, p = (z - alpha q) + beta p and w = A p, where q = M^-1 w.
//
// The new p is formed on the fly at each point of the stencil, from the last iteration's vectors. Without a
// preconditioner z is the last r and q the last w, and the sweep forms the sums too.

@group(0) @binding(8) var<storage, read> preconditioned: array<Stored>;
// `previous` and `next` each hold q and then p.
@group(0) @binding(9) var<storage, read> previous: array<Stored>;
@group(0) @binding(10) var<storage, read_write> next: array<Stored>;
@group(0) @binding(11) var<storage, read_write> product: array<Stored>;
@group(0) @binding(12) var<storage, read_write> solution: array<Stored>;
@group(0) @binding(13) var<storage, read_write> residual: array<Stored>;

fn new_z(i: i32) -> Real {
    return mul_add(neg(widen(control.alpha)), widen(previous[i]), widen(preconditioned[i]));
}

fn operand(i: i32) -> Real {
    return mul_add(widen(control.beta), widen(previous[i + tiles.plane]), new_z(i));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y++) {
        star = next_star(star, i);
        let w = apply(load_row(i), star);
        // Every second sweep has the last two directions in hand.
        if control.iteration % 2u == 1u {
            let u = mul_add(widen(control.previous_step), widen(next[i + tiles.plane]), widen(solution[i]));
            solution[i] = narrow(mul_add(widen(control.step), widen(previous[i + tiles.plane]), u));
        }
        next[i + tiles.plane] = narrow(star.centre);
        if IS_PRECONDITIONED {
            residual[i] = narrow(mul_add(neg(widen(control.alpha)), widen(product[i]), widen(residual[i])));
            product[i] = narrow(w);
        } else {
            let r = new_z(i);
            let scaled = mul(w, widen(control.product_unit));
            residual[i] = narrow(r);
            next[i] = narrow(w);
            sums[0] = mul_add(star.centre, w, sums[0]);
            sums[1] = mul_add(r, r, sums[1]);
            sums[2] = mul_add(r, w, sums[2]);
            sums[3] = mul_add(scaled, scaled, sums[3]);
        }
        i += tiles.pitch;
    }
    if !IS_PRECONDITIONED {
        publish(tile, thread, sums);
    }
}
