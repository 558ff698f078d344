#import common/publish
#import solve/control_read
#expects SUMS, THREADS

// r . z if SUMS is 2, and w . z, after a preconditioner that runs on its own.

@group(0) @binding(8) var<storage, read> product: array<Stored>;
@group(0) @binding(9) var<storage, read> residual: array<Stored>;
@group(0) @binding(10) var<storage, read> preconditioned: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var sums = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let z = widen(preconditioned[i]);
        if SUMS > 1 {
            sums[0] = mul_add(widen(residual[i]), z, sums[0]);
        }
        sums[SUMS - 1] = mul_add(widen(product[i]), z, sums[SUMS - 1]);
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
