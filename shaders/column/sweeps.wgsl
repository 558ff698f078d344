#import column/columns
#expects FIRST_LEVEL, LEVELS, STRIDE

// The recurrences along a column, each run by one thread for each of the workgroup's columns.
//
// The sweeps work on two arrays, which hold several things in turn; the rest stays in the threads' registers.
// Two are all that fit in 16 KiB at 1,024 levels in f64, and the fewer there are, the more columns are
// under way at once. Every thread must call these: they begin and end with a barrier.

var<workgroup> one: array<Stored, SLOTS>;
var<workgroup> two: array<Stored, SLOTS>;

// From level FIRST_LEVEL up: one_k = 1 / (one_k + two_(k-1) one_(k-1)).
fn invert_pivots(first: i32, thread: u32) {
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        let ground = i32(thread) * STRIDE;
        var alpha = quick_reciprocal(widen(one[ground + FIRST_LEVEL]));
        one[ground + FIRST_LEVEL] = narrow(alpha);
        // Two levels at a time. The second reciprocal is of the two pivots' product, so it need not
        // wait for the first.
        for (var k = FIRST_LEVEL + 1; k + 1 < LEVELS; k += 2) {
            let pivot = mul_add(widen(two[ground + k - 1]), alpha, widen(one[ground + k]));
            alpha = mul(pivot, quick_reciprocal(mul_add(widen(one[ground + k + 1]), pivot, widen(two[ground + k]))));
            one[ground + k] = narrow(quick_reciprocal(pivot));
            one[ground + k + 1] = narrow(alpha);
        }
        if (LEVELS - FIRST_LEVEL) % 2 == 0 {
            let top = ground + LEVELS - 1;
            one[top] = narrow(quick_reciprocal(mul_add(widen(two[top - 1]), alpha, widen(one[top]))));
        }
    }
    workgroupBarrier();
}

// From level FIRST_LEVEL up: one_k += two_k one_(k-1).
fn sweep_up(first: i32, thread: u32) {
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        let ground = i32(thread) * STRIDE;
        var y = widen(one[ground + FIRST_LEVEL]);
        for (var k = FIRST_LEVEL + 1; k < LEVELS; k++) {
            y = mul_add(widen(two[ground + k]), y, widen(one[ground + k]));
            one[ground + k] = narrow(y);
        }
    }
    workgroupBarrier();
}

// Down to level FIRST_LEVEL: one_k += two_k one_(k+1).
fn sweep_down(first: i32, thread: u32) {
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        let ground = i32(thread) * STRIDE;
        var x = widen(one[ground + LEVELS - 1]);
        for (var k = LEVELS - 2; k >= FIRST_LEVEL; k--) {
            x = mul_add(widen(two[ground + k]), x, widen(one[ground + k]));
            one[ground + k] = narrow(x);
        }
    }
    workgroupBarrier();
}
