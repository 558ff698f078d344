#import solve/multigrid/bottom/dense

// Eliminates a symmetric coarsest level. With A = L D L^T and W = L^-1, it leaves W in `columns` and D^-1 W in
// `rows`, each in the order that solve.wgsl reads.

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let lane = i32(thread);
    let count = unknowns();
    var sum = assemble(lane);
    for (var k = 0; k < count; k++) {
        let own = columns[k / 4 * THREADS + lane];
        let entry = own[k % 4];
        couplings[lane] = select(0.0, entry, lane > k);
        if lane == k {
            pivot_sum = sum;
        }
        workgroupBarrier();
        var terms = vec4(0.0);
        for (var quad = k / 4; 4 * quad < count; quad++) {
            terms += four_couplings(quad);
        }
        let pivot = pivot_sum + dot(terms, vec4(1.0));
        let reciprocal = select(0.0, 1.0 / pivot, pivot > 0.0);

        // Left of the diagonal, the rows have become those of W.
        let w = select(f32(lane == k), entry, lane < k);
        rows[(lane / 4 * THREADS + k) * 4 + lane % 4] = reciprocal * w;
        let places = vec4(0, 1, 2, 3);
        columns[k / 4 * THREADS + lane] = select(own, vec4(w), places == vec4(k % 4));
        sum += couplings[lane] * reciprocal * pivot_sum;
        for (var quad = k / 4; 4 * quad < count; quad++) {
            let factors = reciprocal * four_couplings(quad);
            if any(factors != vec4(0.0)) {
                let before = columns[quad * THREADS + lane];
                let after = select(before + factors * entry, factors, lane == k);
                columns[quad * THREADS + lane] = select(before, after, 4 * quad + places > vec4(k));
            }
        }
        workgroupBarrier();
    }
}
