#import solve/control_read
#import solve/multigrid/pairs | solve/multigrid/graded
#import solve/multigrid/row
#import solve/multigrid/store_level | solve/multigrid/store_field
#expects AXES, FROM_ZERO, HEIGHT, PERIODIC, PROLONGS, RESTRICTS, STAGES, WIDTH

// STAGES weighted Jacobi steps in one pass over a level, with the transfers between levels fused in.
//
// x starts from one step off zero if FROM_ZERO, or else from `x_in`, to which the coarse correction is
// added if PROLONGS. If RESTRICTS, the last stage forms the residual instead, and sums it over each
// coarse cell.
//
// A workgroup is a line of threads (in 3-D, a rectangle) that marches along the last axis. Each thread is
// a pipeline: as layer n comes in, stage t works on layer n - 1 - t. Neighbours along the march are in
// registers, and the others in workgroup memory. The STAGES cells round a tile only feed the rest.

// Mirrors `Pass` in src/solve/multigrid/smoothing.rs.
struct Pass {
    level: Patch,
    coarse: Patch,
    // The cells that are stored.
    first: vec3<i32>,
    across: u32,
    end: vec3<i32>,
    down: u32,
    // The cells whose residual is summed.
    children_first: vec3<i32>,
    count: u32,
    children_end: vec3<i32>,
    layers: i32,
    // Of `x_out`, where `first` is at `origin`.
    strides: vec3<i32>,
    origin: i32,
    gains: vec4<f32>,
    opening_gain: f32,
    fold: u32,
}

@group(0) @binding(0) var<uniform> job: Pass;
@group(0) @binding(8) var<storage, read> rhs: array<f32>;
@group(0) @binding(9) var<storage, read> x_in: array<f32>;
@group(0) @binding(10) var<storage, read> coarse_x: array<f32>;
@group(0) @binding(11) var<storage, read_write> coarse_rhs: array<f32>;

const MARCH = AXES - 1;
const THREADS = WIDTH * HEIGHT;
const MARGIN = vec2(STAGES, STAGES * (AXES - 2));
const KEPT = vec2(WIDTH, HEIGHT) - 2 * MARGIN;

struct Cell {
    row: Row,
    b: f32,
    reciprocal: f32,
}

struct Fetched {
    row: Row,
    b: f32,
    x: f32,
    correction: f32,
}

// Each stage's x across the workgroup, and then the residuals. Layers use the two halves in turn, so one
// barrier a layer is enough.
const SHEETS = STAGES + i32(RESTRICTS);
var<workgroup> sheets: array<f32, 2 * SHEETS * THREADS>;

// A cell that is coupled to nothing gets no correction.
fn reciprocal_diagonal(row: Row) -> f32 {
    var diagonal = row.shift;
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        diagonal += row.low[axis] + row.high[axis];
    }
    return select(0.0, 1.0 / diagonal, diagonal > 0.0);
}

// Differences first, or a strong face would drown the weak ones in rounding.
fn residual(row: Row, b: f32, x: f32, below: vec3<f32>, above: vec3<f32>) -> f32 {
    var sum = fma(-row.shift, x, b);
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        sum = fma(row.low[axis], below[axis] - x, sum);
        sum = fma(row.high[axis], above[axis] - x, sum);
    }
    return sum;
}

fn in_layer(column: vec2<i32>, layer: i32) -> vec3<i32> {
    return select(vec3(column.x, layer, 0), vec3(column, layer), AXES == 3);
}

fn is_within(cell: vec3<i32>, first: vec3<i32>, end: vec3<i32>) -> bool {
    return all(vec3<u32>(cell - first) < vec3<u32>(end - first));
}

fn parent_of(cell: vec3<i32>) -> i32 {
    return index_in(job.coarse, parent_cell(job.level, cell));
}

fn fetch(cell: vec3<i32>) -> Fetched {
    let i = index_in(job.level, cell);
    var fetched = Fetched(load_row(job.level, cell, i), rhs[i], 0.0, 0.0);
    if !FROM_ZERO {
        fetched.x = x_in[i];
    }
    if PROLONGS {
        fetched.correction = coarse_x[parent_of(cell)];
    }
    return fetched;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = group.x + group.y * job.fold;
    if control.status != RUNNING || tile >= job.count {
        return;
    }
    let lane = i32(thread);
    let band = tile / job.across;
    let place = vec2(lane % WIDTH, lane / WIDTH) - MARGIN;
    let column = job.first.xy + vec2<i32>(vec2(tile % job.across, band % job.down)) * KEPT + place;
    let is_kept = all(vec2<u32>(place) < vec2<u32>(KEPT));
    let first = job.first[MARCH] + i32(band / job.down) * job.layers;
    let end = min(first + job.layers, job.end[MARCH]);
    let before = max(lane - vec2(1, WIDTH), vec2(0));
    let after = min(lane + vec2(1, WIDTH), vec2(THREADS - 1));

    // A ring, so that a cell stays in its registers for all the stages.
    var cells: array<Cell, STAGES>;
    var x_here: array<f32, STAGES>;
    var x_behind: array<f32, STAGES>;
    var pair_sum = 0.0;
    // Two layers are always on their way from memory.
    var ahead = array(fetch(in_layer(column, first - STAGES)), fetch(in_layer(column, first - STAGES + 1)));
    for (var turn = first - STAGES; turn < end + STAGES; turn += STAGES) {
        for (var phase = 0; phase < STAGES; phase++) { // unrolled
            const half = phase % 2;
            let layer = turn + phase;
            let fetched = ahead[half];
            ahead[half] = fetch(in_layer(column, layer + 2));
            // Cells beyond the sides stay zero.
            let is_inside = all(PERIODIC | (vec3<u32>(in_layer(column, layer)) < vec3<u32>(job.level.cells)));
            let reciprocal = select(0.0, reciprocal_diagonal(fetched.row), is_inside);
            var x = fetched.x;
            if FROM_ZERO {
                x = job.opening_gain * reciprocal * fetched.b;
            }
            if PROLONGS {
                x += select(0.0, fetched.correction, reciprocal > 0.0);
            }

            var r = 0.0;
            for (var t = 0; t < STAGES; t++) { // unrolled
                const sheet = (half * SHEETS + t) * THREADS;
                let cell = cells[(phase + STAGES - 1 - t) % STAGES];
                var below = vec3(sheets[sheet + before.x], x_behind[t], x_behind[t]);
                var above = vec3(sheets[sheet + after.x], x, x);
                if AXES == 3 {
                    below.y = sheets[sheet + before.y];
                    above.y = sheets[sheet + after.y];
                }
                sheets[((1 - half) * SHEETS + t) * THREADS + lane] = x;
                r = residual(cell.row, cell.b, x_here[t], below, above);
                x_behind[t] = x_here[t];
                x_here[t] = x;
                x = x_behind[t];
                if !RESTRICTS || t + 1 < STAGES {
                    x = fma(job.gains[t] * cell.reciprocal, r, x);
                }
            }
            cells[phase] = Cell(fetched.row, fetched.b, reciprocal);

            let done = in_layer(column, layer - STAGES);
            if is_kept && done[MARCH] >= first && done[MARCH] < end && all(done.xy < job.end.xy) {
                store(job.origin + dot(done - job.first, job.strides), x);
            }
            // Tiles start on even indices, so a pair of layers closes in the second half.
            const sums = ((half + 1) * SHEETS - 1) * THREADS;
            let merged = merged_at(job.level, done);
            let closes = half == 1 || merged[MARCH] == 0;
            if RESTRICTS {
                let own = select(0.0, r, is_within(done, job.children_first, job.children_end));
                pair_sum = own + select(0.0, pair_sum, half == 1 && merged[MARCH] == 1);
                sheets[sums + lane] = pair_sum;
            }
            workgroupBarrier();
            let eldest = in_layer(column, done[MARCH] - merged[MARCH]);
            let is_ours = is_kept && eldest[MARCH] >= first && eldest[MARCH] < end && all((eldest & merged) == vec3(0));
            if RESTRICTS && closes && is_ours && is_within(eldest, job.children_first, job.children_end) {
                var sum = pair_sum + select(0.0, sheets[sums + lane + 1], merged.x == 1);
                if AXES == 3 && merged.y == 1 {
                    sum += sheets[sums + after.y] + select(0.0, sheets[sums + after.y + 1], merged.x == 1);
                }
                coarse_rhs[parent_of(eldest)] = sum;
            }
        }
    }
}
