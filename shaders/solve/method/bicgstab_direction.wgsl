#import common/sweep
#import solve/control_read
#import solve/method/no_rounding | solve/multigrid/round_residual
#expects THREADS

// p = r + beta (p - omega v)

@group(0) @binding(8) var<storage, read> residual: array<Stored>;
@group(0) @binding(9) var<storage, read> product: array<Stored>;
@group(0) @binding(10) var<storage, read_write> direction: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let kept = mul_add(neg(widen(control.omega)), widen(product[i]), widen(direction[i]));
        let p = mul_add(widen(control.beta), kept, widen(residual[i]));
        direction[i] = narrow(p);
        round_residual(walk, y, p);
        i += tiles.pitch;
    }
}
