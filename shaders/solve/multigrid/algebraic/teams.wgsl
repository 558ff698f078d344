#import solve/multigrid/algebraic/points
#import solve/control_read

// What the cycle's sparse kernels share. A team of threads takes a row, so that its loads lie together.

// Mirrors `RowJob` in src/solve/multigrid/algebraic/cycle.rs.
struct RowJob {
    rows: u32,
    // A team has 2 to this power of threads.
    team_bits: u32,
    // The relaxation factor of a Jacobi step, or 0 for the residual.
    omega: f32,
    slots_start: u32,
}

@group(0) @binding(2) var<uniform> job: RowJob;

// Loads in flight for each thread.
const AT_ONCE = 4;

var<workgroup> member_sums: array<f32, THREADS>;

fn team_size() -> u32 {
    return 1u << job.team_bits;
}

fn row_of(thread: Thread) -> u32 {
    return task_of(thread) >> job.team_bits;
}

fn member_of(thread: Thread) -> u32 {
    return thread.lane & (team_size() - 1u);
}

// Every thread must call this. A team's first gets the result.
fn team_sum(thread: Thread, own: f32) -> f32 {
    member_sums[thread.lane] = own;
    workgroupBarrier();
    var sum = own;
    if member_of(thread) == 0u {
        for (var other = 1u; other < team_size(); other++) {
            sum += member_sums[thread.lane + other];
        }
    }
    return sum;
}
