#import solve/multigrid/geometric/coarsest | solve/multigrid/algebraic/coarsest

// Eliminates the coarsest level in one workgroup, an unknown for each thread. With A = L D L^T and W = L^-1,
// it leaves W in `columns` and D^-1 W in `rows`, each in the order that solve.wgsl reads.
//
// Rows are kept as their sums and their weights, as Grassmann, Taksar and Heyman
// do. Positive weights are then never subtracted, so f32 bears any contrast, and a singular piece ends in a pivot of
// exactly zero.

// Entry (i, j) is component i % 4 of element (i / 4) * THREADS + j. Thread j alone touches column j.
@group(0) @binding(8) var<storage, read_write> columns: array<vec4<f32>>;
// The same for the transpose.
@group(0) @binding(9) var<storage, read_write> rows: array<f32>;

// The pivot's row, right of the diagonal, and its sum.
var<workgroup> couplings: array<f32, THREADS>;
var<workgroup> pivot_sum: f32;

fn four_couplings(quad: i32) -> vec4<f32> {
    return vec4(couplings[4 * quad], couplings[4 * quad + 1], couplings[4 * quad + 2], couplings[4 * quad + 3]);
}

// Sets the thread's column to the matrix's, and returns its sum.
fn assemble(lane: i32) -> f32 {
    for (var quad = 0; quad < THREADS / 4; quad++) {
        columns[quad * THREADS + lane] = vec4(0.0);
    }
    if lane >= unknowns() {
        return 0.0;
    }
    var sum = shift_of_unknown(lane);
    for (var k = 0; k < couplings_of(lane); k++) {
        let tie = coupling(lane, k);
        if tie.other >= 0 {
            columns[tie.other / 4 * THREADS + lane] += tie.weight * vec4<f32>(vec4(tie.other % 4) == vec4(0, 1, 2, 3));
        } else {
            sum += tie.weight;
        }
    }
    return sum;
}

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
