#import common/publish
#import solve/control_read
#import solve/operator/no_operand
#import solve/precondition/diagonal | solve/precondition/block
#expects RUN, THREADS

// z = M^-1 r and q = M^-1 w, with the sums of merged_cg_scalars.wgsl.

@group(0) @binding(8) var<storage, read_write> preconditioned: array<Stored>;
// `next` holds q and then p.
@group(0) @binding(10) var<storage, read_write> next: array<Stored>;
@group(0) @binding(11) var<storage, read> product: array<Stored>;
@group(0) @binding(13) var<storage, read> residual: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y += RUN) {
        let count = walk.end - y;
        var r = Strip();
        var w = Strip();
        for (var k = 0; k < RUN; k++) {
            if k < count {
                r[k] = widen(residual[i + k * tiles.pitch]);
                w[k] = widen(product[i + k * tiles.pitch]);
            }
        }
        var z = precondition(r, i, count);
        var q = precondition(w, i, count);
        for (var k = 0; k < RUN; k++) {
            if k < count {
                let j = i + k * tiles.pitch;
                preconditioned[j] = narrow(z[k]);
                next[j] = narrow(q[k]);
                sums[0] = mul_add(widen(next[j + tiles.plane]), w[k], sums[0]);
                sums[1] = mul_add(r[k], z[k], sums[1]);
                sums[2] = mul_add(z[k], w[k], sums[2]);
                sums[3] = mul_add(q[k], w[k], sums[3]);
                sums[4] = mul_add(r[k], r[k], sums[4]);
            }
        }
        i += RUN * tiles.pitch;
    }
    publish(tile, thread, sums);
}
