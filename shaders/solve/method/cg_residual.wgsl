#import common/publish
#import solve/control_read
#import solve/operator/no_operand
#import solve/precondition/none | solve/precondition/diagonal | solve/precondition/block
#import solve/method/no_rounding | solve/multigrid/round_residual
#expects RUN, SUMS, THREADS

// CG's second sweep: r -= alpha w, z = M^-1 r, r . z and, unless that is the same, r . r.

@group(0) @binding(8) var<storage, read> product: array<Stored>;
@group(0) @binding(9) var<storage, read_write> residual: array<Stored>;
@group(0) @binding(10) var<storage, read_write> preconditioned: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    // Backwards, so that each sweep starts on what the other left in the cache.
    let tile = tiles.count - 1u - tile_of(group);
    let walk = walk_of(tile, thread);
    let minus_alpha = neg(widen(control.alpha));
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y += RUN) {
        let count = walk.end - y;
        var r = Strip();
        for (var k = 0; k < RUN; k++) {
            if k < count {
                let j = i + k * tiles.pitch;
                r[k] = mul_add(minus_alpha, widen(product[j]), widen(residual[j]));
            }
        }
        var z = precondition(r, i, count);
        for (var k = 0; k < RUN; k++) {
            if k < count {
                let j = i + k * tiles.pitch;
                residual[j] = narrow(r[k]);
                round_residual(walk, y + k, r[k]);
                sums[0] = mul_add(r[k], z[k], sums[0]);
                if PRECONDITIONED {
                    preconditioned[j] = narrow(z[k]);
                    sums[SUMS - 1] = mul_add(r[k], r[k], sums[SUMS - 1]);
                }
            }
        }
        i += RUN * tiles.pitch;
    }
    publish(tile, thread, sums);
}
