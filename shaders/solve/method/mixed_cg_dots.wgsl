#import common/publish
#import solve/control_read
#import solve/multigrid/row
#expects AXES, PERIODIC, THREADS

// z . A z, p . A z, r . z and r . p, from the finest level's weights and right-hand side.
//
// The first two are summed face by face, where nothing cancels. Each cell has its low faces, and the last cell
// along an axis has its high one too.

@group(0) @binding(2) var<uniform> finest: Patch;
@group(0) @binding(8) var<storage, read> rhs: array<f32>;
@group(0) @binding(9) var<storage, read> preconditioned: array<f32>;
@group(0) @binding(10) var<storage, read> previous: array<f32>;

fn z_and_p(i: i32) -> vec2<f32> {
    return vec2(preconditioned[i], previous[i]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var energies = vec2(0.0);
    var works = vec2(0.0);
    var i = walk.index;
    var south = z_and_p(i - tiles.pitch);
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let at = LEAD + dot(cell - finest.first, finest.strides);
        let here = z_and_p(i);
        // Beyond a side, z and p are zero.
        var to_zero = shift_at(finest, cell, at);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            var step = here - south;
            if axis != 1 {
                step = here - z_and_p(i - stride_along(axis));
            }
            energies += weights[at + axis * finest.plane] * step.x * step;
            if !PERIODIC[axis] && cell[axis] + 1 == finest.cells[axis] {
                to_zero += weights[at + finest.strides[axis] + axis * finest.plane];
            }
        }
        energies += to_zero * here.x * here;
        works += rhs[at] * here;
        south = here;
        i += tiles.pitch;
    }
    publish(tile, thread, Sums(real(energies.x), real(energies.y), real(works.x), real(works.y)));
}
