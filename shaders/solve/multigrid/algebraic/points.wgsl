// The points that one block of a level owns. Mirrors `Points` in src/solve/multigrid/algebraic/blocks.rs.
//
// A point is an index into the block's vectors. On the finest level the block's own are a box in its patch.
// On the others they come first, and its ghosts follow.
struct Points {
    origin: u32,
    // The box's extent along x and y, and the distances along y and z.
    width: u32,
    height: u32,
    pitch: u32,
    slice: u32,
    count: u32,
    // The length of a vector, ghosts included.
    plane: u32,
    // The number of its first point among all of the level's.
    first: u32,
}

@group(0) @binding(0) var<uniform> points: Points;

const THREADS = 256;
// No point.
const NONE = 0xffffffffu;

struct Thread {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) lane: u32,
}

fn group_of(thread: Thread) -> u32 {
    return thread.group.x + thread.group.y * thread.groups.x;
}

fn task_of(thread: Thread) -> u32 {
    return group_of(thread) * THREADS + thread.lane;
}

// The block's n-th own point.
fn point_of(n: u32) -> u32 {
    let line = n / points.width;
    return points.origin + n % points.width + line % points.height * points.pitch + line / points.height * points.slice;
}

fn scrambled(number: u32) -> u32 {
    var bits = (number ^ (number >> 16u)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15u)) * 0x846ca68bu;
    return bits ^ (bits >> 16u);
}
