#import solve/multigrid/algebraic/prolongation
#import solve/multigrid/algebraic/structured | solve/multigrid/algebraic/sparse

// A P 1, whose restriction is the next level's row sums. It is s - A (1 - P 1), which subtracts no large terms.

@group(0) @binding(8) var<storage, read_write> defect: array<f32>;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    if task_of(thread) >= points.count {
        return;
    }
    let i = point_of(task_of(thread));
    let row = matrix_row(i);
    let deficit = deficit_of(packed_weights(i));
    var sum = row.sum * (1.0 - deficit);
    for (var first = 0u; first < row.entries; first += u32(BATCH)) {
        for (var b = 0; b < BATCH; b++) { // unrolled
            let entry = entry_of(row, first + u32(b));
            sum = fma(entry.weight, deficit_of(packed_weights(entry.column)) - deficit, sum);
        }
    }
    defect[i] = sum;
}
