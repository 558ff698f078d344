#import solve/multigrid/algebraic/prolongation
#import solve/multigrid/algebraic/structured | solve/multigrid/algebraic/sparse
#expects PLACES

// The next level's weights: minus the entries of R A P beside its diagonal, with columns by their numbers.
//
// A team of threads takes a row, and adds its terms into a hash table. They add in 64-bit fixed point, so
// their order does not matter. A row that passes its table is put on a list, for another dispatch with
// larger teams. The longest rows are formed in parts, each of which has a share of the columns.

// Mirrors `Product` in src/solve/multigrid/algebraic/galerkin.rs.
struct Product {
    // The row of R that makes the output's first, and where R's slots start.
    first_row: u32,
    slots_start: u32,
    // Task t is row t, or if `is_retry` the t-th on a list, or one of the `stride` rows from t * stride.
    first_task: u32,
    end_task: u32,
    stride: u32,
    is_retry: u32,
    // The word of the output's rows that holds the list to write. The other holds the one to read.
    list: u32,
    // Powers of two: a team's threads, and the fewest of them that share a row of A.
    team: u32,
    threads_a_row: u32,
    parts: u32,
    // The entries that the output can hold. A sample has none.
    capacity: u32,
    // The rows that other blocks add to. The output's columns open with those rows, and then with where each
    // one's entries start and the last one's end.
    received: u32,
}

@group(0) @binding(2) var<uniform> job: Product;
@group(0) @binding(8) var<storage, read> restriction: array<u32>;
// Four words for each row, and then the counters.
@group(0) @binding(9) var<storage, read_write> new_rows: array<atomic<u32>>;
@group(0) @binding(10) var<storage, read_write> new_columns: array<u32>;
@group(0) @binding(11) var<storage, read_write> new_weights: array<f32>;

// The counters: the entries taken, the rows put on the list, and in a sample the longest row.
const TAKEN = 0u;
const LISTED = 1u;
const LONGEST = 2u;

// A table has PLACES for each thread, which is at most 4. Three quarters of them may be used.
const MOST_COLUMNS = PLACES * THREADS * 3u / 4u;
const MOST_TEAMS = THREADS / 8u;

var<workgroup> keys: array<atomic<u32>, PLACES * THREADS>;
var<workgroup> lows: array<atomic<u32>, PLACES * THREADS>;
var<workgroup> highs: array<atomic<u32>, PLACES * THREADS>;
// The keys in any order, and their count. A table that has filled up gets a count that is too large.
var<workgroup> listed_columns: array<u32, MOST_COLUMNS>;
var<workgroup> column_counts: array<atomic<u32>, MOST_TEAMS>;
var<workgroup> peaks: array<atomic<u32>, MOST_TEAMS>;
// Each team's count of entries, and then its first entry.
var<workgroup> spans: array<u32, MOST_TEAMS>;

// What one thread knows of its row.
struct Task {
    row: u32,
    // The row's own number.
    number: u32,
    team: u32,
    member: u32,
    slots: vec2<u32>,
    received: vec2<u32>,
    part: u32,
    scale: f32,
}

var<private> task: Task;

fn counter(which: u32) -> u32 {
    return arrayLength(&new_rows) - 4u + which;
}

fn row_of_task(t: u32) -> u32 {
    if t >= job.end_task {
        return NONE;
    }
    if job.is_retry != 0u {
        return atomicLoad(&new_rows[4u * t + (job.list ^ 1u)]);
    }
    return t * job.stride + scrambled(t) % job.stride;
}

fn received_by(row: u32) -> vec2<u32> {
    var range = vec2(0u, job.received);
    while range.x < range.y {
        let middle = (range.x + range.y) / 2u;
        let other = new_columns[middle];
        if other == row {
            return vec2(new_columns[job.received + middle], new_columns[job.received + middle + 1u]);
        }
        range = select(vec2(middle + 1u, range.y), vec2(range.x, middle), row < other);
    }
    return vec2(0u);
}

fn take_task(thread: Thread) {
    task = Task();
    task.team = thread.lane / job.team;
    task.member = thread.lane % job.team;
    task.row = row_of_task(job.first_task + task_of(thread) / job.team);
    if task.row != NONE {
        let row = job.first_row + task.row;
        task.slots = job.slots_start + vec2(restriction[row], restriction[row + 1u]);
        task.number = coarse_point_at(restriction[task.slots.x]);
        task.received = received_by(task.row);
    }
}

fn most_columns() -> u32 {
    return PLACES * job.team * 3u / 4u;
}

fn own_place(n: u32) -> u32 {
    return (PLACES * task.team + n) * job.team + task.member;
}

fn note_peak() {
    var peak = 0.0;
    for (var r = task.slots.x + task.member; r < task.slots.y; r += job.team) {
        let row = matrix_row(restriction[r] / 4u);
        // Where a flow gathers, the weights add up to more than the diagonal.
        peak = max(peak, row.diagonal - min(row.sum, 0.0));
    }
    for (var r = task.received.x + task.member; r < task.received.y; r += job.team) {
        peak = max(peak, abs(new_weights[r]));
    }
    atomicMax(&peaks[task.team], bitcast<u32>(peak));
}

// The power of two that keeps the row's sums below 2^31. A row of A adds less than its peak to each.
// The 63 bits must span the contrast, so none is kept spare.
fn row_scale() -> f32 {
    let bound = bitcast<f32>(atomicLoad(&peaks[task.team])) * f32(task.slots.y - task.slots.x + 1u);
    let exponent = i32(bitcast<u32>(bound) >> 23u) - 126;
    return bitcast<f32>(u32(clamp(127 + 31 - exponent, 2, 252)) << 23u);
}

// Claims a place in the table for each column that is not NONE. If the table is full, some get none.
fn places_of(columns: vec4<u32>) -> vec4<u32> {
    let size = PLACES * job.team;
    let hashes = columns * 0x9e3779b9u;
    var at = hashes >> vec4(32u - firstLeadingBit(size));
    var is_open = columns != vec4(NONE);
    // The four go side by side, since each round waits for its slowest thread.
    for (var tried = 0u; tried < 2u * size && any(is_open); tried++) {
        for (var p = 0; p < 4; p++) { // unrolled
            if is_open[p] {
                let claim = atomicCompareExchangeWeak(&keys[task.team * size + at[p]], NONE, columns[p]);
                is_open[p] = !claim.exchanged & (claim.old_value != columns[p]);
                // A weak exchange can fail on an empty place, which is then tried again.
                let stride = select(0u, (hashes[p] >> 9u) | 1u, is_open[p] & (claim.old_value != NONE));
                at[p] = (at[p] + stride) & (size - 1u);
            }
        }
    }
    if any(is_open) {
        atomicStore(&column_counts[task.team], size);
    }
    return select(task.team * size + at, vec4(NONE), is_open | (columns == vec4(NONE)));
}

// Two's complement, with the low word first.
fn negated(number: vec2<u32>) -> vec2<u32> {
    return vec2(~number.x + 1u, ~number.y + u32(number.x == 0u));
}

fn add_term(place: u32, term: f32) {
    let size = min(abs(term * task.scale), 0x1.fffffep30);
    var fixed = vec2(u32(fma(fract(size), 0x1p32, 0.5)), u32(size));
    fixed = select(fixed, negated(fixed), term < 0.0);
    let before = atomicAdd(&lows[place], fixed.x);
    atomicAdd(&highs[place], fixed.y + u32(before + fixed.x < before));
}

fn add_four_terms(columns: vec4<u32>, terms: vec4<f32>) {
    let parts = ((columns * 0x85ebca6bu) >> vec4(20u)) & vec4(job.parts - 1u);
    let is_wanted = (columns != vec4(task.number)) & (parts == vec4(task.part));
    let places = places_of(select(vec4(NONE), columns, is_wanted));
    for (var p = 0; p < 4; p++) { // unrolled
        if places[p] != NONE {
            add_term(places[p], terms[p]);
        }
    }
}

fn has_room() -> bool {
    return atomicLoad(&column_counts[task.team]) == 0u;
}

fn sum_at(place: u32) -> f32 {
    let fixed = vec2(atomicLoad(&lows[place]), atomicLoad(&highs[place]));
    let is_negative_sum = fixed.y >= 0x80000000u;
    let size = vec2<f32>(select(fixed, negated(fixed), is_negative_sum));
    return select(1.0, -1.0, is_negative_sum) * (size.y + size.x * 0x1p-32) / task.scale;
}

fn add_terms() {
    // A short row of R leaves more threads for each row of A.
    let threads_a_row = max(job.threads_a_row, job.team >> firstLeadingBit(2u * max(task.slots.y - task.slots.x, 1u) - 1u));
    for (var r = task.slots.x + task.member / threads_a_row; r < task.slots.y; r += job.team / threads_a_row) {
        let slot = restriction[r];
        let row = matrix_row(slot / 4u);
        let share = weight_at(slot);
        // The diagonal comes last.
        for (var k = task.member % threads_a_row; k <= row.entries; k += threads_a_row) {
            var entry = Entry(slot / 4u, -row.diagonal);
            if k < row.entries {
                entry = entry_of(row, k);
            }
            if entry.weight != 0.0 && has_room() {
                let next = parents_of(entry.column);
                add_four_terms(next.coarse, share * next.weights * entry.weight);
            }
        }
    }
    for (var r = task.received.x + task.member; r < task.received.y; r += job.team) {
        if has_room() {
            add_four_terms(vec4(new_columns[r], vec3(NONE)), vec4(new_weights[r]));
        }
    }
}

// Lists the table's columns, as far as they fit.
fn collect_columns() {
    for (var n = 0u; n < u32(PLACES); n++) {
        let key = atomicLoad(&keys[own_place(n)]);
        if key != NONE {
            let order = atomicAdd(&column_counts[task.team], 1u);
            if order < most_columns() {
                listed_columns[most_columns() * task.team + order] = key;
            }
        }
    }
}

// One thread takes room for all the teams, so that their rows lie together.
fn take_room() {
    let teams = THREADS / job.team;
    var total = 0u;
    for (var team = 0u; team < teams; team++) {
        total += spans[team];
    }
    var start = atomicAdd(&new_rows[counter(TAKEN)], total);
    for (var team = 0u; team < teams; team++) {
        let entries = spans[team];
        spans[team] = start;
        start += entries;
    }
}

fn record_row(span: vec2<u32>, overflows: bool) {
    if job.capacity == 0u {
        atomicMax(&new_rows[counter(LONGEST)], span.y - span.x);
    } else if overflows {
        atomicStore(&new_rows[4u * atomicAdd(&new_rows[counter(LISTED)], 1u) + job.list], task.row);
    } else {
        atomicStore(&new_rows[4u * task.row], span.x);
        atomicStore(&new_rows[4u * task.row + 1u], span.y);
    }
}

// In the order of their columns.
fn write_entries(start: u32, entries: u32) {
    let first = most_columns() * task.team;
    var columns = vec4(NONE);
    for (var n = 0; n < PLACES; n++) { // unrolled
        columns[n] = atomicLoad(&keys[own_place(u32(n))]);
    }
    var at = vec4(start);
    for (var other = 0u; other < entries; other++) {
        at += vec4<u32>(vec4(listed_columns[first + other]) < columns);
    }
    for (var n = 0; n < PLACES; n++) { // unrolled
        if columns[n] != NONE {
            new_columns[at[n]] = columns[n];
            new_weights[at[n]] = sum_at(own_place(u32(n)));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    take_task(thread);
    if task.member == 0u {
        atomicStore(&peaks[task.team], 0u);
    }
    workgroupBarrier();
    note_peak();

    // A row in parts is formed twice: to count its entries, and to write them.
    let rounds = select(2u * job.parts, 1u, job.parts == 1u);
    var entries = 0u;
    var overflows = false;
    var span = vec2(0u);
    for (var turn = 0u; turn < rounds; turn++) {
        for (var place = thread.lane; place < PLACES * THREADS; place += THREADS) {
            atomicStore(&keys[place], NONE);
            atomicStore(&lows[place], 0u);
            atomicStore(&highs[place], 0u);
        }
        if task.member == 0u {
            atomicStore(&column_counts[task.team], 0u);
        }
        workgroupBarrier();
        task.scale = row_scale();
        task.part = turn % job.parts;
        add_terms();
        workgroupBarrier();
        collect_columns();
        workgroupBarrier();
        let found = atomicLoad(&column_counts[task.team]);
        overflows |= found > most_columns() && job.capacity > 0u;
        if turn < job.parts {
            entries = select(entries + found, 0u, overflows);
        }
        if turn + 1u == job.parts {
            if task.member == 0u {
                spans[task.team] = entries;
            }
            workgroupBarrier();
            if thread.lane == 0u {
                take_room();
            }
            workgroupBarrier();
            span = spans[task.team] + vec2(0u, entries);
            if task.member == 0u && task.row != NONE {
                record_row(span, overflows);
            }
        }
        if turn + job.parts >= rounds && span.y <= job.capacity && span.x + found <= span.y {
            write_entries(span.x, found);
            span.x += found;
        }
        workgroupBarrier();
    }
}
