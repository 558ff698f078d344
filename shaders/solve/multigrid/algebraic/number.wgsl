#import solve/multigrid/algebraic/points

// Numbers the coarse points in order. The few that split.wgsl has left open count as coarse.

// The number of the block's first coarse point.
@group(0) @binding(2) var<uniform> job: vec4<u32>;
// States, which become numbers. A fine point has none.
@group(0) @binding(8) var<storage, read_write> numbers: array<u32>;
// For each own point a flag, which a scan turns into the count of coarse points before it.
@group(0) @binding(9) var<storage, read_write> counts: array<u32>;

@compute @workgroup_size(THREADS)
fn flag(thread: Thread) {
    let n = task_of(thread);
    if n < points.count {
        counts[n] = u32(numbers[point_of(n)] != 0u);
    }
}

@compute @workgroup_size(THREADS)
fn number(thread: Thread) {
    let n = task_of(thread);
    if n < points.count {
        numbers[point_of(n)] = select(NONE, job.x + counts[n], numbers[point_of(n)] != 0u);
    }
}
