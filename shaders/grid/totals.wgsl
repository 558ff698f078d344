#import common/gather
#expects SUMS, THREADS

// Finishes a reduction for the host to read.

// Mirrors `Number` in src/gpu/shader/precision.rs.
struct Number {
    @size(8) value: Stored,
}

@group(0) @binding(8) var<storage, read_write> totals: array<Number>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    var sums = gather(thread);
    if thread == 0u {
        for (var s = 0; s < SUMS; s++) {
            totals[s].value = narrow(sums[s]);
        }
    }
}
