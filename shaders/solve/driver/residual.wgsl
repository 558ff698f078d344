#import common/publish
#import solve/control_read
#import solve/operator/diffusion | solve/operator/advection | solve/operator/custom
#import solve/precondition/none | solve/precondition/diagonal | solve/precondition/block
#expects RENEW, RUN, THREADS

// Every measure of the true residual r = b - A u and of its rounding floor f = epsilon (|A| |u| + |b|),
// in the order of `Norms` in src/solve/driver/residual.rs.
//
// If RENEW, r is scaled and replaces `residual`, and the drift of what stood there is measured too.

@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read> solution: array<Stored>;
@group(0) @binding(10) var<storage, read_write> residual: array<Stored>;

fn operand(i: i32) -> Real {
    return widen(solution[i]);
}

const MOST_TERMS = 7;

// scale (b - A u), with one rounding of its own size. Each rounding of a plain sum would act as a source, and under a
// tiny shift or behind a barrier those add up to a wrong u that no residual shows.
//
// `size` is the scaled sum of the terms' magnitudes, or more. Adding a multiple of it and taking that away cuts a term into
// a coarse part and a fine one, and the coarse parts add up exactly.
fn exact_residual(b: Real, row: Row, star: Star, size: Real) -> Real {
    let scale = widen(control.scale);
    // Compilers cannot know that `one` is 1, and so cannot cancel what it multiplies.
    let one = mul(scale, widen(control.unscale));
    let large = mul(real(4.0), size);
    var terms = terms_of(row, star);
    var coarse = mul_add(mul_add(scale, b, large), one, neg(large));
    var fine = mul_add(scale, b, neg(coarse));
    for (var n = 0; n < MOST_TERMS; n++) { // unrolled
        if n < TERMS {
            // Emulation cuts off the spare bits of a product, and not alike for both signs.
            let term = widen(narrow(terms[min(n, TERMS - 1)]));
            let part = mul_add(mul_add(scale, term, large), one, neg(large));
            coarse = sub(coarse, part);
            fine = mul_add(mul_add(scale, term, neg(part)), neg(one), fine);
        }
    }
    return mul_add(coarse, one, fine);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let scale = choose(real(1.0), widen(control.scale), RENEW);
    var sums = Sums();
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y += RUN) {
        let count = walk.end - y;
        var r = Strip();
        var f = Strip();
        var drift = Strip();
        for (var k = 0; k < RUN; k++) {
            if k < count {
                let j = i + k * tiles.pitch;
                star = next_star(star, j);
                let row = load_row(j);
                let b = widen(rhs[j]);
                let size = mul(scale, add(magnitude(b), apply_magnitudes(row, star)));
                f[k] = mul(real(EPSILON), size);
                sums[6] = mul_add(mul(scale, b), mul(scale, b), sums[6]);
                if RENEW {
                    r[k] = exact_residual(b, row, star, size);
                    drift[k] = sub(r[k], widen(residual[j]));
                    residual[j] = narrow(r[k]);
                } else {
                    r[k] = sub(b, apply(row, star));
                }
            }
        }
        var solved_r = precondition(r, i, count);
        var solved_f = precondition(f, i, count);
        var solved_drift = precondition(drift, i, count);
        for (var k = 0; k < RUN; k++) {
            sums[0] = mul_add(r[k], r[k], sums[0]);
            sums[1] = mul_add(r[k], solved_r[k], sums[1]);
            sums[2] = add(sums[2], magnitude(solved_r[k]));
            sums[3] = mul_add(f[k], f[k], sums[3]);
            sums[4] = mul_add(f[k], solved_f[k], sums[4]);
            sums[5] = add(sums[5], solved_f[k]);
            sums[7] = mul_add(drift[k], solved_drift[k], sums[7]);
        }
        i += RUN * tiles.pitch;
    }
    publish(tile, thread, sums);
}
