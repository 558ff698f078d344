#import common/publish
#import solve/control_read
#import solve/operator/diffusion | solve/operator/custom
#expects PENDING, SUMS, THREADS

// CG's first sweep: p = z + beta p, w = A p, p . w and, if SUMS is 2, r . p.
//
// The new p is formed on the fly at each point of the stencil. The sweep also adds the last PENDING
// directions to u, since it has them in hand: the one before last is what it overwrites.

@group(0) @binding(8) var<storage, read> preconditioned: array<Stored>;
@group(0) @binding(9) var<storage, read> previous: array<Stored>;
@group(0) @binding(10) var<storage, read_write> direction: array<Stored>;
@group(0) @binding(11) var<storage, read_write> product: array<Stored>;
@group(0) @binding(12) var<storage, read_write> solution: array<Stored>;
@group(0) @binding(13) var<storage, read> residual: array<Stored>;

fn operand(i: i32) -> Real {
    return mul_add(widen(control.beta), widen(previous[i]), widen(preconditioned[i]));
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
        if PENDING > 0 {
            var u = widen(solution[i]);
            if PENDING > 1 {
                u = mul_add(widen(control.previous_step), widen(direction[i]), u);
            }
            solution[i] = narrow(mul_add(widen(control.step), widen(previous[i]), u));
        }
        direction[i] = narrow(star.centre);
        product[i] = narrow(w);
        sums[0] = mul_add(star.centre, w, sums[0]);
        if SUMS > 1 {
            sums[SUMS - 1] = mul_add(star.centre, widen(residual[i]), sums[SUMS - 1]);
        }
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
