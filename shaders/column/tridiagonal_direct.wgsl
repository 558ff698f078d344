#import column/tridiagonal
#expects FACTORS, LEVELS, SOLVES, THREADS

// Tridiagonal systems whose columns are fastest in memory: one thread for each, straight from there.

// Levels that are loaded together, so that their waits for memory overlap.
const BATCH = 4;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let column = first_column(group) + i32(thread);
    if column >= chunk.cells {
        return;
    }

    var gamma = Real();
    var carried = Real();
    for (var start = 0; start < LEVELS; start += BATCH) {
        // a; b or alpha; c; d.
        var rows: array<array<Real, 4>, BATCH>;
        for (var n = 0; n < BATCH; n++) { // unrolled
            let i = index_of(column, min(start + n, LEVELS - 1));
            rows[n][0] = choose(Real(), entry(LOWER, i), start + n > 0);
            rows[n][1] = entry(select(ALPHA, DIAGONAL, FACTORS), i);
            if FACTORS {
                rows[n][2] = choose(Real(), entry(UPPER, i), start + n < LEVELS - 1);
            }
            if SOLVES {
                rows[n][3] = widen(rhs[i]);
            }
        }
        for (var n = 0; n < BATCH; n++) { // unrolled
            if start + n < LEVELS {
                let i = index_of(column, start + n);
                var alpha = rows[n][1];
                if FACTORS {
                    alpha = div(real(1.0), mul_add(neg(rows[n][0]), gamma, rows[n][1]));
                    check_pivot(alpha, column, start + n);
                    gamma = mul(rows[n][2], alpha);
                    set_entry(GAMMA, i, gamma);
                }
                if SOLVES {
                    carried = mul(alpha, mul_add(neg(rows[n][0]), carried, rows[n][3]));
                    solution[i] = narrow(carried);
                } else {
                    set_entry(ALPHA, i, alpha);
                }
            }
        }
    }
    if !SOLVES {
        return;
    }

    for (var start = LEVELS - 2; start >= 0; start -= BATCH) {
        // gamma; y.
        var rows: array<array<Real, 2>, BATCH>;
        for (var n = 0; n < BATCH; n++) { // unrolled
            let i = index_of(column, max(start - n, 0));
            rows[n] = array(entry(GAMMA, i), widen(solution[i]));
        }
        for (var n = 0; n < BATCH; n++) { // unrolled
            if start >= n {
                carried = mul_add(neg(rows[n][0]), carried, rows[n][1]);
                solution[index_of(column, start - n)] = narrow(carried);
            }
        }
    }
}
