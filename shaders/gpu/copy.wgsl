// Copies or clears a buffer, 16 bytes a thread. NVIDIA's own copy command is a quarter as fast.

const THREADS = 256u;

@group(0) @binding(0) var<storage, read> source: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4<u32>>;

fn element(group: vec3<u32>, groups: vec3<u32>, thread: u32) -> u32 {
    return (group.x + group.y * groups.x) * THREADS + thread;
}

// Fills the end of the destination, if that is the longer.
@compute @workgroup_size(THREADS)
fn copy(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let i = element(group, groups, thread);
    if i < arrayLength(&source) {
        destination[arrayLength(&destination) - arrayLength(&source) + i] = source[i];
    }
}

@compute @workgroup_size(THREADS)
fn clear(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let i = element(group, groups, thread);
    if i < arrayLength(&destination) {
        destination[i] = vec4<u32>();
    }
}
