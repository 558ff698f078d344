#import solve/multigrid/geometric/coarsest | solve/multigrid/algebraic/coarsest

// The coarsest level as a dense matrix, with an unknown for each thread of one workgroup.
//
// Rows are kept as their sums and their weights, as Grassmann, Taksar and Heyman do. Positive weights are then never
// subtracted, so f32 bears any contrast, and a singular piece ends in a pivot of exactly zero.

// Entry (i, j) is component i % 4 of element (i / 4) * THREADS + j. Thread j alone touches column j.
@group(0) @binding(8) var<storage, read_write> columns: array<vec4<f32>>;
// The transpose, laid out as `columns` is.
@group(0) @binding(9) var<storage, read_write> rows: array<f32>;

// The pivot's row and its sum.
var<workgroup> couplings: array<f32, THREADS>;
var<workgroup> pivot_sum: f32;

fn four_couplings(quad: i32) -> vec4<f32> {
    return vec4(couplings[4 * quad], couplings[4 * quad + 1], couplings[4 * quad + 2], couplings[4 * quad + 3]);
}

// Sets the thread's column to the matrix's row, and returns its sum.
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
