#import solve/control_read
#import solve/multigrid/geometric/coarsest | solve/multigrid/algebraic/coarsest

// Solves the coarsest level with the two matrices that its elimination has left: x = U^-1 (D^-1 L^-1 b).

@group(0) @binding(8) var<storage, read> columns: array<vec4<f32>>;
@group(0) @binding(9) var<storage, read> rows: array<vec4<f32>>;
@group(0) @binding(10) var<storage, read> rhs: array<f32>;
@group(0) @binding(11) var<storage, read_write> x_out: array<f32>;

// Loads in flight for each thread.
const AT_ONCE = 8;

// b, and then D^-1 L^-1 b.
var<workgroup> values: array<f32, 2 * THREADS>;

fn four_values(first: i32) -> vec4<f32> {
    return vec4(values[first], values[first + 1], values[first + 2], values[first + 3]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    if control.status != RUNNING {
        return;
    }
    let lane = i32(thread);
    let count = unknowns();
    let i = select(0, index_of_unknown(lane), lane < count);
    values[lane] = rhs[i];
    workgroupBarrier();
    // L is lower triangular.
    var sums = vec4(0.0);
    for (var quad = 0; 4 * quad <= lane; quad += AT_ONCE) {
        for (var n = 0; n < AT_ONCE; n++) { // unrolled
            sums += rows[(quad + n) * THREADS + lane] * four_values(4 * (quad + n));
        }
    }
    values[THREADS + lane] = dot(sums, vec4(1.0));
    workgroupBarrier();
    sums = vec4(0.0);
    for (var quad = lane / (4 * AT_ONCE) * AT_ONCE; 4 * quad < count; quad += AT_ONCE) {
        for (var n = 0; n < AT_ONCE; n++) { // unrolled
            sums += columns[(quad + n) * THREADS + lane] * four_values(THREADS + 4 * (quad + n));
        }
    }
    if lane < count {
        x_out[i] = dot(sums, vec4(1.0));
    }
}
