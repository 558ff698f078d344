#import solve/multigrid/algebraic/points

// Replaces each number by the sum of those before it: first within tiles, and then across them.

// The count of numbers, and how many of them a thread takes.
@group(0) @binding(2) var<uniform> job: vec4<u32>;
@group(0) @binding(8) var<storage, read_write> values: array<u32>;
@group(0) @binding(9) var<storage, read_write> totals: array<u32>;

const FAN = 16u;

var<workgroup> thread_sums: array<u32, THREADS>;
var<workgroup> fan_sums: array<u32, FAN>;

@compute @workgroup_size(THREADS)
fn within_tiles(thread: Thread) {
    let first = min(task_of(thread) * job.y, job.x);
    let end = min(first + job.y, job.x);
    var sum = 0u;
    for (var i = first; i < end; i++) {
        sum += values[i];
    }
    thread_sums[thread.lane] = sum;
    workgroupBarrier();
    var before = 0u;
    for (var lane = thread.lane / FAN * FAN; lane < thread.lane; lane++) {
        before += thread_sums[lane];
    }
    if thread.lane % FAN == FAN - 1u {
        fan_sums[thread.lane / FAN] = before + sum;
    }
    workgroupBarrier();
    for (var fan = 0u; fan < thread.lane / FAN; fan++) {
        before += fan_sums[fan];
    }
    for (var i = first; i < end; i++) {
        let value = values[i];
        values[i] = before;
        before += value;
    }
    if thread.lane == THREADS - 1u && group_of(thread) < arrayLength(&totals) {
        totals[group_of(thread)] = before;
    }
}

// The totals have been scanned in their turn.
@compute @workgroup_size(THREADS)
fn across_tiles(thread: Thread) {
    let i = task_of(thread);
    if i < job.x {
        values[i] += totals[i / (THREADS * job.y)];
    }
}
