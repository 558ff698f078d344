#import solve/multigrid/patch
#import solve/multigrid/pairs | solve/multigrid/graded
#expects AXES, PERIODIC, SHIFT_FIELD, THREADS

// Forms a box of the next level's weights, a cell for each thread.
//
// A coarse face is the sum of the fine faces that it covers, times the old distance between
// the centres on its two sides over the new one. On a Dirichlet side that is from the centre to the side.
// On a Robin side only the part within the cell grows with it.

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

fn face_factors(fine: Patch, coarse: Patch, face: vec3<i32>) -> vec3<f32> {
    // A face from a cell to itself carries nothing.
    return select(gap_ratios(fine, coarse, face), vec3(0.0), PERIODIC & (coarse.cells == vec3(1)));
}

// What a fine face on a Robin side counts for, before it is multiplied by `factor`. The half cell that the coarse
// one adds conducts as the next face in.
fn robin_share(child: vec3<i32>, axis: i32, weight: f32, factor: f32) -> f32 {
    let end = i32(child[axis] > 0);
    let is_side = child[axis] == end * job.fine.cells[axis];
    if !is_side || ((scales.robin_sides >> u32(2 * axis + end)) & 1u) == 0u {
        return weight;
    }
    let inner = fine_weights[index_in(job.fine, child + (1 - 2 * end) * unit_along(axis)) + axis * job.fine.plane];
    let series = inner / (inner + (1.0 - factor) * weight);
    return weight * select(1.0, max(1.0, series / factor), inner > 0.0);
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
    let factors = face_factors(job.fine, job.coarse, cell);
    var faces = vec3(0.0);
    var shift = 0.0;
    for (var n = 0; n < (1 << AXES); n++) {
        let offset = child_offset(n);
        let child = first_child(job.fine, cell) + offset;
        let i = index_in(job.fine, child);
        let exists = child < first_child(job.fine, cell + 1);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            if offset[axis] == 0 && all(exists | (unit_along(axis) == vec3(1))) {
                faces[axis] += robin_share(child, axis, fine_weights[i + axis * job.fine.plane], factors[axis]);
            }
        }
        if SHIFT_FIELD && all(exists) {
            shift += fine_weights[i + AXES * job.fine.plane];
        }
    }
    faces *= factors;
    let i = index_in(job.coarse, cell);
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        coarse_weights[i + axis * job.coarse.plane] = faces[axis];
    }
    if SHIFT_FIELD {
        coarse_weights[i + AXES * job.coarse.plane] = shift;
    }
}
