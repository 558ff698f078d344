#import column/tridiagonal
#import column/sweeps
#expects FACTORS, ITEMS, LEVELS, SOLVES, THREADS

// Tridiagonal systems whose levels are fastest in memory, staged through workgroup memory.

const FIRST_LEVEL = 0;

// While factoring, a row is scaled to a largest entry of 1. That keeps a_k c_(k-1), and the pivots,
// within f32's range whatever the units.
struct Row {
    a: Real,
    b: Real,
    c: Real,
    d: Real,
    scale: Real,
    alpha: Real,
    gamma: Real,
}

fn load(place: Place) -> Row {
    let i = place.layer;
    var row = Row();
    row.a = choose(Real(), entry(LOWER, i), place.level > 0);
    if SOLVES {
        row.d = widen(rhs[i]);
    }
    if FACTORS {
        row.b = entry(DIAGONAL, i);
        row.c = choose(Real(), entry(UPPER, i), place.level < LEVELS - 1);
    } else {
        row.alpha = entry(ALPHA, i);
        row.gamma = entry(GAMMA, i);
    }
    return row;
}

fn scaled(row: Row) -> Row {
    let s = div(real(1.0), larger(magnitude(row.b), larger(magnitude(row.a), magnitude(row.c))));
    return Row(mul(s, row.a), mul(s, row.b), mul(s, row.c), mul(s, row.d), s, Real(), Real());
}

var<private> rows: array<Row, ITEMS>;

fn factor(first: i32, thread: u32) {
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        rows[item] = scaled(rows[item]);
        if place.inside {
            one[place.slot] = narrow(rows[item].b);
            two[place.slot] = narrow(rows[item].c);
        }
    }
    workgroupBarrier();
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside && place.level > 0 {
            two[place.slot - 1] = narrow(mul(widen(two[place.slot - 1]), neg(rows[item].a)));
        }
    }
    invert_pivots(first, thread);
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            let alpha = widen(one[place.slot]);
            rows[item].alpha = alpha;
            rows[item].gamma = mul(rows[item].c, alpha);
            check_pivot(alpha, place.column, place.level);
            if !SOLVES {
                set_entry(ALPHA, place.layer, mul(rows[item].scale, alpha));
                set_entry(GAMMA, place.layer, rows[item].gamma);
            }
        }
    }
}

fn solve(first: i32, thread: u32) {
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            one[place.slot] = narrow(mul(rows[item].alpha, rows[item].d));
            two[place.slot] = narrow(neg(mul(rows[item].alpha, rows[item].a)));
        }
    }
    sweep_up(first, thread);
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            two[place.slot] = narrow(neg(rows[item].gamma));
        }
    }
    sweep_down(first, thread);
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            solution[place.layer] = narrow(widen(one[place.slot]));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = first_column(group);
    if first >= chunk.cells {
        return;
    }
    for (var item = 0; item < ITEMS; item++) { // unrolled
        rows[item] = load(place_of(first, thread, item));
    }
    if FACTORS {
        factor(first, thread);
    }
    if SOLVES {
        solve(first, thread);
    }
}
