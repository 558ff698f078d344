#import common/publish
#import solve/method/bicgstab_shadow
#import solve/method/no_rounding | solve/multigrid/round_residual
#expects SUMS, THREADS

// x += step z, r -= step w, r . r and, if SUMS is 2, shadow . r.

@group(0) @binding(8) var<storage, read> preconditioned: array<Stored>;
@group(0) @binding(9) var<storage, read> product: array<Stored>;
@group(0) @binding(10) var<storage, read_write> correction: array<Stored>;
@group(0) @binding(11) var<storage, read_write> residual: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let step_size = widen(control.step);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        correction[i] = narrow(mul_add(step_size, widen(preconditioned[i]), widen(correction[i])));
        let r = mul_add(neg(step_size), widen(product[i]), widen(residual[i]));
        residual[i] = narrow(r);
        round_residual(walk, y, r);
        sums[0] = mul_add(r, r, sums[0]);
        if SUMS > 1 {
            sums[SUMS - 1] = mul_add(shadow(cell_of(walk, y)), r, sums[SUMS - 1]);
        }
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
