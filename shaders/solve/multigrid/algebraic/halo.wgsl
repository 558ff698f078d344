#import solve/multigrid/algebraic/points

// The two ends of a coarse level's halo exchange that are not plain copies.

// The points on the list, the words that each has in a plane, the planes, and the points in each.
@group(0) @binding(2) var<uniform> job: vec4<u32>;
// Each shared point and its place in the messages, in the order of the points.
@group(0) @binding(8) var<storage, read> shared_points: array<vec2<u32>>;
@group(0) @binding(9) var<storage, read_write> values: array<u32>;
@group(0) @binding(10) var<storage, read_write> messages: array<u32>;

@compute @workgroup_size(THREADS)
fn pack_shared(thread: Thread) {
    if task_of(thread) >= job.x {
        return;
    }
    let pair = shared_points[task_of(thread)];
    for (var n = 0u; n < job.y * job.z; n++) {
        let plane = n / job.y;
        messages[(plane * job.x + pair.y) * job.y + n % job.y] = values[(plane * job.w + pair.x) * job.y + n % job.y];
    }
}

// Adds what the neighbours have summed in their ghosts. A point's first thread adds all of its terms.
@compute @workgroup_size(THREADS)
fn add_received(thread: Thread) {
    let first = task_of(thread);
    if first >= job.x {
        return;
    }
    let i = shared_points[first].x;
    if first > 0u && shared_points[first - 1u].x == i {
        return;
    }
    var sum = bitcast<f32>(values[i]);
    for (var k = first; k < job.x && shared_points[k].x == i; k++) {
        sum += bitcast<f32>(messages[shared_points[k].y]);
    }
    values[i] = bitcast<u32>(sum);
}
