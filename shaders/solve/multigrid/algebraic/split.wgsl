#import solve/multigrid/algebraic/points
#import solve/multigrid/algebraic/strength
#import solve/multigrid/algebraic/structured | solve/multigrid/algebraic/sparse

// Splits the points into coarse and fine ones by PMIS (De Sterck, Yang and Heys, 2006).
//
// An open point's state is its measure: the points that depend on it, and a hash to break ties. Each round
// reads one buffer of states and writes another, so the order of the threads does not matter.

@group(0) @binding(8) var<storage, read> thresholds: array<f32>;
@group(0) @binding(9) var<storage, read> states: array<u32>;
@group(0) @binding(10) var<storage, read_write> next_states: array<u32>;

const FINE = 0u;
const COARSE = 0xffffffffu;

// A symmetric matrix's row also holds its column. In a flow, taking the one for the other coarsens as well.
fn is_dependant(entry: Entry) -> bool {
    return (entry.weight >= thresholds[entry.column]) & (entry.weight > 0.0);
}

@compute @workgroup_size(THREADS)
fn measure(thread: Thread) {
    let n = task_of(thread);
    if n >= points.count {
        return;
    }
    let row = matrix_row(point_of(n));
    var dependants = 0u;
    for (var first = 0u; first < row.entries; first += u32(BATCH)) {
        for (var b = 0; b < BATCH; b++) { // unrolled
            let entry = entry_of(row, first + u32(b));
            dependants += u32(is_dependant(entry));
        }
    }
    let state = (min(dependants, 254u) << 24u) | (scrambled(points.first + n) >> 8u);
    // In a flow, a point may have dependants downstream that its row does not show.
    let is_in_flow = job.is_symmetric == 0u && thresholds[point_of(n)] < UNREACHABLE;
    next_states[point_of(n)] = select(FINE, state, dependants > 0u || is_in_flow);
}

// A point that depends on a coarse one is fine. One that no strongly tied open point outranks is coarse.
fn decided(i: u32, state: u32) -> u32 {
    let row = matrix_row(i);
    let threshold = thresholds[i];
    var is_fine = false;
    var is_outranked = false;
    for (var first = 0u; first < row.entries; first += u32(BATCH)) {
        for (var b = 0; b < BATCH; b++) { // unrolled
            let entry = entry_of(row, first + u32(b));
            let other = states[entry.column];
            let depends = entry.weight >= threshold;
            is_fine |= depends & (other == COARSE);
            is_outranked |= (other > state) & (other != COARSE) & (depends | is_dependant(entry));
        }
    }
    return select(select(COARSE, state, is_outranked), FINE, is_fine);
}

@compute @workgroup_size(THREADS)
fn decide(thread: Thread) {
    if task_of(thread) >= points.count {
        return;
    }
    let i = point_of(task_of(thread));
    var state = states[i];
    if state != FINE && state != COARSE {
        state = decided(i, state);
    }
    next_states[i] = state;
}
