// The recurrences along a column, each run by one thread for each of the workgroup's columns.
//
// They work on two arrays, which hold several things in turn; the rest stays in the threads' registers.
// Two are all that fit in 16 KiB at 1,024 levels in f64, and the fewer there are, the more columns are
// under way at once. Every thread must call these: they begin and end with a barrier.

var<workgroup> one: array<Real, SLOTS>;
var<workgroup> two: array<Real, SLOTS>;

// From level FIRST_LEVEL up: one_k = 1 / (one_k + two_(k-1) one_(k-1)).
fn invert_pivots(first: i32, thread: u32) {
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        let ground = i32(thread) * STRIDE;
        var alpha = quick_reciprocal(one[ground + FIRST_LEVEL]);
        one[ground + FIRST_LEVEL] = alpha;
        for (var k = FIRST_LEVEL + 1; k < LEVELS; k++) {
            alpha = quick_reciprocal(mul_add(two[ground + k - 1], alpha, one[ground + k]));
            one[ground + k] = alpha;
        }
    }
    workgroupBarrier();
}

// From level FIRST_LEVEL up: one_k += two_k one_(k-1).
fn sweep_up(first: i32, thread: u32) {
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        let ground = i32(thread) * STRIDE;
        var y = one[ground + FIRST_LEVEL];
        for (var k = FIRST_LEVEL + 1; k < LEVELS; k++) {
            y = mul_add(two[ground + k], y, one[ground + k]);
            one[ground + k] = y;
        }
    }
    workgroupBarrier();
}

// Down to level FIRST_LEVEL: one_k += two_k one_(k+1).
fn sweep_down(first: i32, thread: u32) {
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        let ground = i32(thread) * STRIDE;
        var x = one[ground + LEVELS - 1];
        for (var k = LEVELS - 2; k >= FIRST_LEVEL; k--) {
            x = mul_add(two[ground + k], x, one[ground + k]);
            one[ground + k] = x;
        }
    }
    workgroupBarrier();
}
