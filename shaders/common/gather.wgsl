#import common/reduce
#expects SUMS, THREADS

// The second half of a reduction: one workgroup combines what the tiles left. No workgroup may wait
// for another, so this takes a dispatch of its own.

// Loads in flight for each thread.
const GATHERED = 4;

// Every thread must call this. Thread 0 gets the result.
fn gather(thread: u32) -> Sums {
    let count = i32(arrayLength(&partials)) / SUMS;
    var sums = Sums();
    for (var first = i32(thread); first < count; first += GATHERED * THREADS) {
        for (var k = 0; k < GATHERED; k++) {
            let tile = first + k * THREADS;
            for (var s = 0; s < SUMS; s++) {
                let term = widen(partials[min(tile, count - 1) * SUMS + s]);
                sums[s] = combine(sums[s], choose(Real(), term, tile < count));
            }
        }
    }
    return reduce(thread, sums);
}
