// SUMS reductions at once over a workgroup, always in the same order. They are sums, or maxima of
// non-negative numbers if MAXIMA.

alias Sums = array<Real, SUMS>;

@group(0) @binding(1) var<storage, read_write> partials: array<Stored>;

// Two rounds of this many terms cost a GPU what a binary tree does, and a CPU far fewer barriers.
const FAN = select(16, 32, THREADS > 256);

var<workgroup> shares: array<Stored, SUMS * THREADS>;

fn combine(a: Real, b: Real) -> Real {
    if MAXIMA {
        return larger(a, b);
    }
    return add(a, b);
}

// Every thread must call this. Thread 0 gets the result.
fn reduce(thread: u32, mine: Sums) -> Sums {
    let lane = i32(thread);
    var sums = mine;
    for (var s = 0; s < SUMS; s++) {
        shares[s * THREADS + lane] = narrow(sums[s]);
    }
    workgroupBarrier();
    if lane < FAN {
        for (var s = 0; s < SUMS; s++) {
            for (var k = FAN; k < THREADS; k += FAN) {
                sums[s] = combine(sums[s], widen(shares[s * THREADS + k + lane]));
            }
            shares[s * THREADS + lane] = narrow(sums[s]);
        }
    }
    workgroupBarrier();
    if lane == 0 {
        for (var s = 0; s < SUMS; s++) {
            for (var k = 1; k < FAN; k++) {
                sums[s] = combine(sums[s], widen(shares[s * THREADS + k]));
            }
        }
    }
    return sums;
}
