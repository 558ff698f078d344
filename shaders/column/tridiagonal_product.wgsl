#import column/tridiagonal
#expects ITEMS, LEVELS, LEVEL_FASTEST, THREADS

// solution = matrix * rhs, entry by entry in memory order.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = first_column(group);
    if first >= chunk.cells {
        return;
    }
    let step = select(chunk.cells, 1, LEVEL_FASTEST);
    var products: array<Real, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        let i = place.layer;
        let level = select(i / chunk.cells, place.level, LEVEL_FASTEST);
        let has_below = level > 0;
        let has_above = level < LEVELS - 1;
        let below = mul(entry(LOWER, i), widen(rhs[i - select(0, step, has_below)]));
        let above = mul(entry(UPPER, i), widen(rhs[i + select(0, step, has_above)]));
        let sides = add(choose(Real(), below, has_below), choose(Real(), above, has_above));
        products[item] = mul_add(entry(DIAGONAL, i), widen(rhs[i]), sides);
    }
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            solution[place.layer] = narrow(products[item]);
        }
    }
}
