#import solve/multigrid/algebraic/teams
#import solve/multigrid/algebraic/prolongation

// The next level's right-hand side, R r, and its first Jacobi step.

// R, as transpose.wgsl has left it.
@group(0) @binding(8) var<storage, read> restriction: array<u32>;
@group(0) @binding(9) var<storage, read> residual: array<f32>;
@group(0) @binding(10) var<storage, read> reciprocals: array<f32>;
@group(0) @binding(11) var<storage, read_write> rhs: array<f32>;
@group(0) @binding(12) var<storage, read_write> x_out: array<f32>;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    if control.status != RUNNING {
        return;
    }
    let i = min(row_of(thread), job.rows - 1u);
    let end = job.slots_start + restriction[i + 1u];
    let reciprocal = reciprocals[i];
    var sum = 0.0;
    for (var first = job.slots_start + restriction[i] + member_of(thread); first < end; first += u32(AT_ONCE) * team_size()) {
        for (var n = 0; n < AT_ONCE; n++) { // unrolled
            let k = first + u32(n) * team_size();
            let slot = restriction[min(k, end - 1u)];
            sum = fma(select(0.0, weight_at(slot), k < end), residual[slot / 4u], sum);
        }
    }
    let b = team_sum(thread, sum);
    if member_of(thread) == 0u && row_of(thread) < job.rows {
        rhs[i] = b;
        x_out[i] = job.omega * reciprocal * b;
    }
}
