#import solve/multigrid/algebraic/points
#import solve/multigrid/algebraic/strength
#import solve/multigrid/algebraic/structured | solve/multigrid/algebraic/sparse

// The weight from which a row's entry is strong, so that its point depends on that column's.

@group(0) @binding(8) var<storage, read_write> thresholds: array<f32>;

// Smoothing alone serves a row whose sum is this many times its weights.
const DOMINANT = 10.0;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    if task_of(thread) >= points.count {
        return;
    }
    let i = point_of(task_of(thread));
    let row = matrix_row(i);
    var largest = 0.0;
    var total = 0.0;
    for (var k = 0u; k < row.entries; k++) {
        let weight = entry_of(row, k).weight;
        largest = max(largest, weight);
        total += abs(weight);
    }
    let depends = job.share * largest > 0.0 && row.sum < DOMINANT * total;
    thresholds[i] = select(UNREACHABLE, job.share * largest, depends);
}
