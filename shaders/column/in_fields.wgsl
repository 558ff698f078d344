#import column/pivots
#import common/sweep
#expects AXIS, BATCH, CYCLIC, LEVELS, REPEATS_FIRST, THREADS

// Thomas's algorithm along one axis of a grid, in place, with a thread for each column. Elimination leaves
//
//     x_k + gamma_k x_(k+1) + sigma_k x_last = y_k
//
// where sigma is zero unless the systems are CYCLIC. Their last row is eliminated along with the others.

@group(0) @binding(2) var<uniform> part: vec4<u32>;
@group(0) @binding(3) var<storage, read> lower: array<Stored>;
@group(0) @binding(4) var<storage, read> diagonal: array<Stored>;
@group(0) @binding(5) var<storage, read> upper: array<Stored>;
@group(0) @binding(6) var<storage, read_write> values: array<Stored>;
// As planes: gamma, sigma if CYCLIC, and y if the columns lie along x.
@group(0) @binding(7) var<storage, read_write> factors: array<Stored>;
// For each subdomain, zero or the complement of the first bad pivot's column * LEVELS + level.
@group(0) @binding(8) var<storage, read_write> faults: array<atomic<u32>>;

const LAST = LEVELS - 1;
const Y_PLANE = 1 + i32(CYCLIC);

struct Row {
    a: Real,
    b: Real,
    c: Real,
    d: Real,
}

fn load(i: i32) -> Row {
    return Row(widen(lower[i]), widen(diagonal[i]), widen(upper[i]), widen(values[i]));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    if walk.first == walk.end {
        return;
    }
    let stride = stride_along(AXIS);
    let column = walk.x + tiles.extent.x * (walk.first + tiles.extent.y * walk.z);
    // In `factors`, neighbouring threads' entries are neighbours along any axis.
    let columns = tiles.extent.x * tiles.extent.y * tiles.slices;
    var bad_level = LEVELS;
    var gamma = Real();
    var sigma = real(-f32(CYCLIC));
    var y = Real();
    var doubt = Real();

    // The last row. Its `c` moves along it as the levels are eliminated.
    var last = load(walk.index + LAST * stride);
    last.a = choose(Real(), last.a, CYCLIC || LAST > 0);
    last.c = choose(Real(), last.c, CYCLIC);
    // The rounding of its `b`, and that of sigma or its `c` over their size.
    var rounding = mul(real(EPSILON), magnitude(last.b));
    var drift = Real();

    for (var start = 0; start < LAST; start += BATCH) {
        var rows: array<Row, BATCH>;
        for (var n = 0; n < BATCH; n++) { // unrolled
            rows[n] = load(walk.index + min(start + n, LAST) * stride);
        }
        for (var n = 0; n < BATCH; n++) { // unrolled
            if start + n < LAST {
                let i = column + (start + n) * columns;
                let a = choose(Real(), rows[n].a, CYCLIC || start + n > 0);
                let pivot = mul_add(neg(a), gamma, rows[n].b);
                let alpha = div(real(1.0), pivot);
                doubt = next_doubt(doubt, mul(a, gamma), rows[n].b, alpha);
                bad_level = select(min(bad_level, start + n), bad_level, is_sound(pivot, doubt));
                gamma = mul(rows[n].c, alpha);
                y = mul(alpha, mul_add(neg(a), y, rows[n].d));
                factors[i] = narrow(gamma);
                if AXIS == 0 {
                    factors[i + Y_PLANE * tiles.plane] = narrow(y);
                } else {
                    values[walk.index + (start + n) * stride] = narrow(y);
                }
                if CYCLIC {
                    sigma = mul(alpha, mul(neg(a), sigma));
                    factors[i + tiles.plane] = narrow(sigma);
                    drift = add(drift, add(doubt, real(2.0 * EPSILON)));
                    last.b = mul_add(neg(last.c), sigma, last.b);
                    rounding = mul_add(magnitude(mul(last.c, sigma)), add(drift, drift), rounding);
                    last.d = mul_add(neg(last.c), y, last.d);
                    last.c = mul(neg(last.c), gamma);
                }
            }
        }
    }

    let pivot = mul_add(neg(last.a), add(gamma, sigma), add(last.b, last.c));
    let alpha = div(real(1.0), pivot);
    rounding = mul_add(add(magnitude(last.c), magnitude(mul(last.a, sigma))), drift, rounding);
    doubt = mul_add(rounding, magnitude(alpha), next_doubt(doubt, mul(last.a, gamma), Real(), alpha));
    bad_level = select(min(bad_level, LAST), bad_level, is_sound(pivot, doubt));
    if bad_level < LEVELS {
        atomicMax(&faults[part.x], ~u32(column * LEVELS + bad_level));
    }

    let x_last = mul(alpha, mul_add(neg(last.a), y, last.d));
    values[walk.index + LAST * stride] = narrow(x_last);
    var x = x_last;
    for (var start = LAST - 1; start >= 0; start -= BATCH) {
        // gamma; y less the share of the last level.
        var rows: array<array<Real, 2>, BATCH>;
        for (var n = 0; n < BATCH; n++) { // unrolled
            let i = column + max(start - n, 0) * columns;
            rows[n][0] = widen(factors[i]);
            if AXIS == 0 {
                rows[n][1] = widen(factors[i + Y_PLANE * tiles.plane]);
            } else {
                rows[n][1] = widen(values[walk.index + max(start - n, 0) * stride]);
            }
            if CYCLIC {
                rows[n][1] = mul_add(neg(widen(factors[i + tiles.plane])), x_last, rows[n][1]);
            }
        }
        for (var n = 0; n < BATCH; n++) { // unrolled
            if start >= n {
                x = mul_add(neg(rows[n][0]), x, rows[n][1]);
                values[walk.index + (start - n) * stride] = narrow(x);
            }
        }
    }
    if REPEATS_FIRST {
        values[walk.index + LEVELS * stride] = narrow(x);
    }
}
