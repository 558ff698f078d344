#import solve/multigrid/bottom/dense

// Eliminates a coarsest level that is not symmetric. With A = L D U, it leaves the transpose of U^-1 in `columns`
// and D^-1 L^-1 in `rows`.
//
// Thread j's column starts as row j of A. Before its diagonal it becomes that row of L^-1, until step j hands it over.

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let lane = i32(thread);
    let count = unknowns();
    let places = vec4(0, 1, 2, 3);
    var sum = assemble(lane);
    for (var k = 0; k < count; k++) {
        if lane == k {
            pivot_sum = sum;
            for (var quad = 0; 4 * quad < count; quad++) {
                let four = columns[quad * THREADS + lane];
                for (var n = 0; n < 4; n++) { // unrolled
                    couplings[4 * quad + n] = four[n];
                }
            }
        }
        workgroupBarrier();
        var terms = vec4(0.0);
        for (var quad = k / 4; 4 * quad < count; quad++) {
            terms += select(vec4(0.0), four_couplings(quad), 4 * quad + places > vec4(k));
        }
        let pivot = pivot_sum + dot(terms, vec4(1.0));
        let reciprocal = select(0.0, 1.0 / pivot, abs(pivot) > 1e-36);
        rows[(lane / 4 * THREADS + k) * 4 + lane % 4] = reciprocal * select(f32(lane == k), couplings[min(lane, k)], lane < k);

        let entry = dot(columns[k / 4 * THREADS + lane], vec4<f32>(places == vec4(k % 4)));
        let factor = select(entry * reciprocal, reciprocal, lane == k);
        sum += select(0.0, factor * pivot_sum, lane > k);
        for (var quad = 0; 4 * quad < count; quad++) {
            let at = 4 * quad + places;
            let before = columns[quad * THREADS + lane];
            let change = factor * four_couplings(quad);
            var after = select(before + change, vec4(factor), at == vec4(k));
            if lane < k {
                after = select(before, after, at > vec4(k));
            } else if lane == k {
                after = select(vec4<f32>(at == vec4(k)), change, at > vec4(k));
            }
            columns[quad * THREADS + lane] = after;
        }
        workgroupBarrier();
    }
}
