#import solve/multigrid/algebraic/teams
#import solve/multigrid/algebraic/sparse

// A Jacobi step on a coarse level, or its residual.

@group(0) @binding(8) var<storage, read> rhs: array<f32>;
@group(0) @binding(9) var<storage, read> reciprocals: array<f32>;
@group(0) @binding(10) var<storage, read> x_in: array<f32>;
@group(0) @binding(11) var<storage, read_write> x_out: array<f32>;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    if control.status != RUNNING {
        return;
    }
    let i = min(row_of(thread), job.rows - 1u);
    let row = matrix_row(i);
    let x = x_in[i];
    let b = rhs[i];
    let reciprocal = reciprocals[i];
    var sum = 0.0;
    for (var first = member_of(thread); first < row.entries; first += u32(AT_ONCE) * team_size()) {
        for (var n = 0; n < AT_ONCE; n++) { // unrolled
            let entry = entry_of(row, first + u32(n) * team_size());
            sum = fma(entry.weight, x_in[entry.column] - x, sum);
        }
    }
    let residual = fma(-row.sum, x, b) + team_sum(thread, sum);
    if member_of(thread) == 0u && row_of(thread) < job.rows {
        x_out[i] = select(fma(job.omega * reciprocal, residual, x), residual, job.omega == 0.0);
    }
}

// The first step, from zero. It needs a dispatch only where the right-hand side has come from several blocks.
@compute @workgroup_size(THREADS)
fn from_zero(thread: Thread) {
    let i = task_of(thread);
    if control.status == RUNNING && i < job.rows {
        x_out[i] = job.omega * reciprocals[i] * rhs[i];
    }
}
