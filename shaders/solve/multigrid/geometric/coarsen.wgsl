#import solve/multigrid/patch
#expects AXES, PERIODIC, SHIFT_FIELD, THREADS

// Forms a box of the next level's weights, a cell for each thread.
//
// A coarse face is the sum of the fine faces that it covers, times the old distance between
// the centres on its two sides over the new one. On a Dirichlet side that is from the centre to the side.

// Mirrors `Coarsening` in src/solve/multigrid/geometric/coarsen.rs.
struct Coarsening {
    fine: Patch,
    coarse: Patch,
    first: vec3<i32>,
    extent: vec3<u32>,
}

@group(0) @binding(0) var<uniform> job: Coarsening;
@group(0) @binding(3) var<storage, read> fine_weights: array<f32>;
@group(0) @binding(4) var<storage, read_write> coarse_weights: array<f32>;

// Twice that distance, along each axis, at the faces of these indices.
fn gaps(p: Patch, face: vec3<i32>) -> vec3<f32> {
    let below = select(widths(p, face - 1), select(vec3(0.0), p.last_width, PERIODIC), face == vec3(0));
    let above = select(widths(p, face), select(vec3(0.0), widths(p, vec3(0)), PERIODIC), face == p.cells);
    return below + above;
}

// The index of the fine face under a coarse one, which is also that of a coarse cell's first child.
fn first_child(fine: Patch, coarse_cell: vec3<i32>) -> vec3<i32> {
    return min(coarse_cell << vec3<u32>(fine.merged), fine.cells);
}

fn face_factors(fine: Patch, coarse: Patch, face: vec3<i32>) -> vec3<f32> {
    let factors = gaps(fine, first_child(fine, face)) / gaps(coarse, face);
    // A face from a cell to itself carries nothing.
    return select(factors, vec3(0.0), PERIODIC & (coarse.cells == vec3(1)));
}

// The n-th of the eight offsets that a child can have from the first.
fn child_offset(n: i32) -> vec3<i32> {
    return vec3(n & 1, (n >> 1u) & 1, n >> 2u);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let element = (group.x + group.y * groups.x) * THREADS + thread;
    let row = element / job.extent.x;
    if row >= job.extent.y * job.extent.z {
        return;
    }
    let cell = job.first + vec3<i32>(vec3(element % job.extent.x, row % job.extent.y, row / job.extent.y));
    var faces = vec3(0.0);
    var shift = 0.0;
    for (var n = 0; n < (1 << AXES); n++) {
        let offset = child_offset(n);
        let child = first_child(job.fine, cell) + offset;
        let i = index_in(job.fine, child);
        let exists = (child < job.fine.cells) & (offset <= job.fine.merged);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            if offset[axis] == 0 && all(exists | (unit_along(axis) == vec3(1))) {
                faces[axis] += fine_weights[i + axis * job.fine.plane];
            }
        }
        if SHIFT_FIELD && all(exists) {
            shift += fine_weights[i + AXES * job.fine.plane];
        }
    }
    faces *= face_factors(job.fine, job.coarse, cell);
    let i = index_in(job.coarse, cell);
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        coarse_weights[i + axis * job.coarse.plane] = faces[axis];
    }
    if SHIFT_FIELD {
        coarse_weights[i + AXES * job.coarse.plane] = shift;
    }
}
