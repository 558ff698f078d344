#import solve/multigrid/algebraic/prolongation
#import solve/control_read

// Adds the next level's correction: x += P x'.

@group(0) @binding(8) var<storage, read> coarse_x: array<f32>;
@group(0) @binding(9) var<storage, read_write> x_out: array<f32>;

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    if control.status != RUNNING || task_of(thread) >= points.count {
        return;
    }
    let i = point_of(task_of(thread));
    let x = x_out[i];
    let row = parents_of(i);
    if row.coarse.x == NONE {
        return;
    }
    let coarse = select(row.coarse, vec4(row.coarse.x), row.coarse == vec4(NONE));
    let first = coarse_x[coarse.x];
    // Differences, so that a constant stays one to the last bit.
    let others = vec3(coarse_x[coarse.y], coarse_x[coarse.z], coarse_x[coarse.w]) - first;
    x_out[i] = x + (first + fma(-row.deficit, first, dot(row.weights.yzw, others)));
}
