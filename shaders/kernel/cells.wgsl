#import kernel/operands
#expects BATCH, DOMAIN, INTERIOR_END, OUTPUTS, REACH, SKIPS_SIDES, THREADS, store, updated

// Runs a user's `update` in each cell, BATCH rows at a time so that their waits for memory overlap.

@group(0) @binding(4) var<storage, read_write> overreach: u32;

// Gives the outputs their values in BATCH rows from `first`, as far as `end`.
fn run_batch(walk: Walk, first: i32, end: i32) {
    var results: array<array<Real, OUTPUTS>, BATCH>;
    for (var row = 0; row < BATCH; row++) { // unrolled
        here = cell_of(walk, min(first + row, end - 1));
        locate(here);
        halocline_load_parameters();
        results[row] = updated();
    }
    // No compiler takes NaN as a constant.
    let lost = real(bitcast<f32>(0x7fc00000u | (tiles.fold & 1u)));
    for (var row = 0; row < BATCH; row++) { // unrolled
        here = cell_of(walk, first + row);
        for (var output = 0; output < OUTPUTS; output++) { // unrolled
            results[row][output] = choose(results[row][output], lost, has_overreached);
        }
        if first + row < end {
            store(results[row]);
        }
    }
}

// Whether no read from these rows can pass a side. Threads decide in 32s, as a GPU runs them.
fn is_interior(walk: Walk, first: i32) -> bool {
    let corner = cell_of(walk, first) - vec3(walk.x & 31, 0, 0);
    return all(corner >= REACH) && all(corner + vec3(31, BATCH - 1, 0) + REACH < INTERIOR_END);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    let end = min(walk.end, DOMAIN.y - tiles.offset.y);
    if any(cell_of(walk, walk.first) >= DOMAIN) {
        return;
    }
    for (var first = walk.first; first < end; first += BATCH) {
        // Each call is compiled on its own, and the first has no branch between its reads.
        if SKIPS_SIDES && is_interior(walk, first) {
            is_near_side = false;
            run_batch(walk, first, end);
        } else {
            is_near_side = true;
            run_batch(walk, first, end);
        }
    }
    if has_overreached {
        overreach = 1u;
    }
}
