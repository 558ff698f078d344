#import common/publish
#import solve/method/bicgstab_factor
#import solve/method/bicgstab_shadow
#import solve/operator/diffusion | solve/operator/advection | solve/operator/custom
#expects SUMS, THREADS

// w = A z. In the first half of an iteration it sums shadow . w. In the second, where SUMS is 2, it sums w . r and
// w . w, with w times `product_factor`.

@group(0) @binding(8) var<storage, read> preconditioned: array<Stored>;
@group(0) @binding(9) var<storage, read> residual: array<Stored>;
@group(0) @binding(10) var<storage, read_write> product: array<Stored>;

fn operand(i: i32) -> Real {
    return widen(preconditioned[i]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let factor = product_factor(control);
    var sums = Sums();
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y++) {
        star = next_star(star, i);
        let w = apply(load_row(i), star);
        product[i] = narrow(w);
        if SUMS > 1 {
            let scaled = mul(factor, w);
            sums[0] = mul_add(scaled, widen(residual[i]), sums[0]);
            sums[SUMS - 1] = mul_add(scaled, scaled, sums[SUMS - 1]);
        } else {
            sums[0] = mul_add(shadow(cell_of(walk, y)), w, sums[0]);
        }
        i += tiles.pitch;
    }
    publish(tile, thread, sums);
}
