#import common/sweep
#import common/reduce
#expects SUMS

// The first half of a reduction over a field: each tile leaves its partial sums.

fn publish(tile: u32, thread: u32, mine: Sums) {
    var sums = reduce(thread, mine);
    if thread == 0u && tile < tiles.count {
        for (var s = 0; s < SUMS; s++) {
            partials[i32(tiles.first_partial + tile) * SUMS + s] = narrow(sums[s]);
        }
    }
}
