#import solve/multigrid/pass
#expects AXES, HEIGHT, RESTRICTS, STAGES, WIDTH

// A pass of STAGES steps over a level.
//
// A workgroup is a line of threads (in 3-D, a rectangle) that marches along the last axis. Each thread is
// a pipeline: as layer n comes in, stage t works on layer n - 1 - t. Neighbours along the march are in
// registers, and the others in workgroup memory. The STAGES cells round a tile only feed the rest.

const MARCH = AXES - 1;
const THREADS = WIDTH * HEIGHT;
const MARGIN = vec2(STAGES, STAGES * (AXES - 2));
const KEPT = vec2(WIDTH, HEIGHT) - 2 * MARGIN;

// Each stage's x across the workgroup, and then the residuals. Layers use the two halves in turn, so one
// barrier a layer is enough.
const SHEETS = STAGES + i32(RESTRICTS);
var<workgroup> sheets: array<f32, 2 * SHEETS * THREADS>;

fn in_layer(column: vec2<i32>, layer: i32) -> vec3<i32> {
    return select(vec3(column.x, layer, 0), vec3(column, layer), AXES == 3);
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
            let incoming = prepared(in_layer(column, layer), fetched);
            var x = first_x(incoming, fetched);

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
                    x = fma(job.omegas[t] * cell.reciprocal, r, x);
                }
            }
            cells[phase] = incoming;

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
            let first_sibling = in_layer(column, done[MARCH] - merged[MARCH]);
            let is_ours = is_kept && first_sibling[MARCH] >= first && first_sibling[MARCH] < end && all((first_sibling & merged) == vec3(0));
            if RESTRICTS && closes && is_ours && is_within(first_sibling, job.children_first, job.children_end) {
                var sum = pair_sum + select(0.0, sheets[sums + lane + 1], merged.x == 1);
                if AXES == 3 && merged.y == 1 {
                    sum += sheets[sums + after.y] + select(0.0, sheets[sums + after.y + 1], merged.x == 1);
                }
                coarse_rhs[parent_of(first_sibling)] = sum;
            }
        }
    }
}
