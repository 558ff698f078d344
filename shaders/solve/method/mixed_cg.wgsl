#import common/publish
#import solve/control_read
#import solve/multigrid/round_residual
#import solve/operator/diffusion
#expects THREADS

// The sweep of CG with directions in f32: p = z + beta p, r -= alpha A p, and r . r.
//
// The new p is formed on the fly at each point of the stencil. It is rounded before it is used, so r and u change by
// the same p, and neither loses a digit.

@group(0) @binding(8) var<storage, read> preconditioned: array<f32>;
@group(0) @binding(9) var<storage, read> previous: array<f32>;
@group(0) @binding(10) var<storage, read_write> direction: array<f32>;
@group(0) @binding(11) var<storage, read_write> residual: array<Stored>;
@group(0) @binding(12) var<storage, read_write> solution: array<Stored>;

var<private> beta: f32;

fn new_direction(i: i32) -> f32 {
    return fma(beta, previous[i], preconditioned[i]);
}

fn operand(i: i32) -> Real {
    return real(new_direction(i));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    beta = single(widen(control.beta));
    // Backwards, so that this sweep starts on what mixed_cg_dots left in the cache.
    let tile = tiles.count - 1u - tile_of(group);
    let walk = walk_of(tile, thread);
    // Every second sweep brings u up to date, as it has both directions in hand.
    let moves_u = control.iteration % 2u == 0u;
    var sums = Sums();
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y++) {
        star = next_star(star, i);
        let r = mul_add(neg(widen(control.alpha)), apply(load_row(i), star), widen(residual[i]));
        let p = new_direction(i);
        if moves_u {
            let u = mul_add(widen(control.previous_step), real(previous[i]), widen(solution[i]));
            solution[i] = narrow(mul_add(widen(control.step), star.centre, u));
        }
        direction[i] = p;
        residual[i] = narrow(r);
        round_residual(walk, y, r);
        sums[0] = mul_add(r, r, sums[0]);
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
