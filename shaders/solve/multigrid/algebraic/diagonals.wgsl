#import solve/multigrid/algebraic/points

// Completes the rows of sparse.wgsl, and finds the diagonal D that the smoother divides by.

@group(0) @binding(3) var<storage, read_write> matrix_rows: array<vec4<u32>>;
@group(0) @binding(6) var<storage, read> matrix_weights: array<f32>;
// The row sums.
@group(0) @binding(8) var<storage, read> rhs: array<f32>;
@group(0) @binding(9) var<storage, read_write> reciprocals: array<f32>;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    let i = task_of(thread);
    if i >= points.count {
        return;
    }
    let span = matrix_rows[i].xy;
    let sum = rhs[i];
    // With negative terms left out or halved, no eigenvalue of D^-1 A passes 2.
    var diagonals = vec2(sum, max(sum, 0.5 * sum));
    for (var k = span.x; k < span.y; k++) {
        diagonals += vec2(matrix_weights[k], max(matrix_weights[k], 0.0));
    }
    matrix_rows[i] = vec4(span, bitcast<u32>(sum), bitcast<u32>(diagonals.x));
    reciprocals[i] = select(0.0, 1.0 / diagonals.y, diagonals.y > 1e-36);
}
