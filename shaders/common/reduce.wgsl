#expects MAXIMA, SKIPS_ZEROS, SUMS, THREADS

// SUMS reductions at once over a workgroup, always in the same order. They are sums, or maxima of
// non-negative numbers if MAXIMA. With SKIPS_ZEROS they are maxima of any numbers but zero.

alias Sums = array<Real, SUMS>;

@group(0) @binding(1) var<storage, read_write> partials: array<Stored>;

// Two rounds of this many terms cost a GPU what a binary tree does, and a CPU far fewer barriers.
const FAN = select(16, 32, THREADS > 256);

var<workgroup> shares: array<Stored, SUMS * THREADS>;

fn combine(a: Real, b: Real) -> Real {
    if SKIPS_ZEROS {
        return choose(choose(b, larger(a, b), is_positive(magnitude(a))), a, !is_positive(magnitude(b)));
    }
    if MAXIMA {
        return larger(a, b);
    }
    return add(a, b);
}

// `count` shares from `first` on, `stride` apart, combined into the first.
fn collect(first: i32, count: i32, stride: i32) {
    var sum = widen(shares[first]);
    for (var k = 1; k < count; k++) {
        sum = combine(sum, widen(shares[first + k * stride]));
    }
    shares[first] = narrow(sum);
}

// Every thread must call this. Thread 0 gets the result.
fn reduce(thread: u32, mine: Sums) -> Sums {
    let lane = i32(thread);
    var sums = mine;
    for (var s = 0; s < SUMS; s++) {
        shares[s * THREADS + lane] = narrow(sums[s]);
    }
    workgroupBarrier();
    // The sums go side by side, which keeps emulated arithmetic short.
    for (var task = lane; task < SUMS * FAN; task += THREADS) {
        collect(task / FAN * THREADS + task % FAN, THREADS / FAN, FAN);
    }
    workgroupBarrier();
    if lane < SUMS {
        collect(lane * THREADS, FAN, 1);
    }
    if SUMS > 1 {
        workgroupBarrier();
    }
    if lane == 0 {
        for (var s = 0; s < SUMS; s++) {
            sums[s] = widen(shares[s * THREADS]);
        }
    }
    return sums;
}
