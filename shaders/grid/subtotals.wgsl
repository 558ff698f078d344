#import common/gather
#expects SUMS, THREADS

// Combines one device's share of a reduction, for the others to read.

@group(0) @binding(8) var<storage, read_write> subtotals: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    var sums = gather(thread);
    if thread == 0u {
        for (var s = 0; s < SUMS; s++) {
            subtotals[s] = narrow(sums[s]);
        }
    }
}
