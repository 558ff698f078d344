#import solve/multigrid/pass
#expects HEIGHT, RESTRICTS, ROWS, STAGES, WIDTH

// A pass over a level of two dimensions, by a workgroup that holds its whole tile at once. Each thread has ROWS
// cells, one above the other. It repeats more cells than a march does, and waits for memory only once.

const THREADS = WIDTH * HEIGHT;
const CELLS = THREADS * ROWS;
const KEPT = vec2(WIDTH, HEIGHT * ROWS) - 2 * STAGES;

// Stages use the two halves in turn, so one barrier each is enough.
var<workgroup> sheets: array<f32, 2 * CELLS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = group.x + group.y * job.fold;
    if control.status != RUNNING || tile >= job.count {
        return;
    }
    let place = vec2(i32(thread) % WIDTH, i32(thread) / WIDTH * ROWS);
    let corner = job.first.xy + vec2<i32>(vec2(tile % job.across, tile / job.across)) * KEPT;
    let lowest = vec3(corner + place - STAGES, 0);
    let own = place.x + place.y * WIDTH;

    var cells: array<Cell, ROWS>;
    var x: array<f32, ROWS>;
    for (var k = 0; k < ROWS; k++) { // unrolled
        let cell = lowest + vec3(0, k, 0);
        let fetched = fetch(cell);
        cells[k] = prepared(cell, fetched);
        x[k] = first_x(cells[k], fetched);
    }

    var r: array<f32, ROWS>;
    for (var t = 0; t < STAGES; t++) { // unrolled
        const sheet = t % 2 * CELLS;
        for (var k = 0; k < ROWS; k++) { // unrolled
            sheets[sheet + own + k * WIDTH] = x[k];
        }
        workgroupBarrier();
        let south = sheets[sheet + max(own - WIDTH, 0)];
        let north = sheets[sheet + min(own + ROWS * WIDTH, CELLS - 1)];
        for (var k = 0; k < ROWS; k++) { // unrolled
            let i = own + k * WIDTH;
            let below = vec3(sheets[sheet + max(i - 1, 0)], select(x[max(k - 1, 0)], south, k == 0), 0.0);
            let above = vec3(sheets[sheet + min(i + 1, CELLS - 1)], select(x[min(k + 1, ROWS - 1)], north, k + 1 == ROWS), 0.0);
            r[k] = residual(cells[k].row, cells[k].b, x[k], below, above);
        }
        for (var k = 0; k < ROWS; k++) { // unrolled
            if !RESTRICTS || t + 1 < STAGES {
                x[k] = fma(job.omegas[t] * cells[k].reciprocal, r[k], x[k]);
            }
        }
    }

    let end = vec3(min(corner + KEPT, job.end.xy), 1);
    for (var k = 0; k < ROWS; k++) { // unrolled
        let cell = lowest + vec3(0, k, 0);
        if is_within(cell, vec3(corner, 0), end) {
            store(job.origin + dot(cell - job.first, job.strides), x[k]);
        }
        if RESTRICTS {
            sheets[own + k * WIDTH] = select(0.0, r[k], is_within(cell, job.children_first, job.children_end));
        }
    }
    if RESTRICTS {
        workgroupBarrier();
        for (var k = 0; k < ROWS; k++) { // unrolled
            let cell = lowest + vec3(0, k, 0);
            let merged = merged_at(job.level, cell);
            let is_first_sibling = all((cell & merged) == vec3(0)) && is_within(cell, job.children_first, job.children_end);
            if is_first_sibling && is_within(cell, vec3(corner, 0), end) {
                let i = own + k * WIDTH;
                let beside = pair_at(i + 1, merged);
                coarse_rhs[parent_of(cell)] = pair_at(i, merged) + select(0.0, beside, merged.x == 1);
            }
        }
    }
}

// In the order of a march, so that both give the same bits.
fn pair_at(i: i32, merged: vec3<i32>) -> f32 {
    return sheets[i] + select(0.0, sheets[i + WIDTH], merged.y == 1);
}
