// Tridiagonal systems whose levels are fastest in memory, staged through workgroup memory.

// a, or alpha a when solving from stored factors.
var<workgroup> lower: array<Real, SLOTS>;
// b, then the pivot.
var<workgroup> pivots: array<Real, select(1, SLOTS, FACTORS)>;
// c, then gamma.
var<workgroup> upper: array<Real, SLOTS>;
// d, or alpha d; then y; then x.
var<workgroup> values: array<Real, select(1, SLOTS, SOLVES)>;

struct Loaded {
    lower: Real,
    diagonal: Real,
    upper: Real,
    value: Real,
}

fn load(place: Place) -> Loaded {
    let i = place.layer;
    var row = Loaded(choose(Real(), entry(LOWER, i), place.level > 0), Real(), Real(), Real());
    if SOLVES {
        row.value = widen(rhs[i]);
    }
    if FACTORS {
        row.diagonal = entry(DIAGONAL, i);
        row.upper = choose(Real(), entry(UPPER, i), place.level < LEVELS - 1);
    } else {
        row.lower = mul(entry(ALPHA, i), row.lower);
        row.value = mul(entry(ALPHA, i), row.value);
        row.upper = entry(GAMMA, i);
    }
    return row;
}

fn sweep(ground: i32) {
    var gamma = Real();
    var carried = Real();
    for (var k = 0; k < LEVELS; k++) {
        let slot = ground + k;
        let minus_a = neg(lower[slot]);
        var alpha = real(1.0);
        if FACTORS {
            let pivot = mul_add(minus_a, gamma, pivots[slot]);
            alpha = div(real(1.0), pivot);
            gamma = mul(upper[slot], alpha);
            pivots[slot] = pivot;
            upper[slot] = gamma;
        }
        if SOLVES {
            carried = mul(alpha, mul_add(minus_a, carried, values[slot]));
            values[slot] = carried;
        }
    }
    if SOLVES {
        for (var k = LEVELS - 2; k >= 0; k--) {
            carried = mul_add(neg(upper[ground + k]), carried, values[ground + k]);
            values[ground + k] = carried;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = first_column(group);
    if first >= chunk.cells {
        return;
    }

    var rows: array<Loaded, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        rows[item] = load(place_of(first, thread, item));
    }
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            lower[place.slot] = rows[item].lower;
            upper[place.slot] = rows[item].upper;
            if FACTORS {
                pivots[place.slot] = rows[item].diagonal;
            }
            if SOLVES {
                values[place.slot] = rows[item].value;
            }
        }
    }
    workgroupBarrier();
    if i32(thread) < columns_from(first) {
        sweep(i32(thread) * STRIDE);
    }
    workgroupBarrier();

    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            if SOLVES {
                solution[place.layer] = narrow(values[place.slot]);
            }
            if FACTORS {
                let alpha = div(real(1.0), pivots[place.slot]);
                check_pivot(pivots[place.slot], alpha, place.column, place.level);
                if !SOLVES {
                    set_entry(ALPHA, place.layer, alpha);
                    set_entry(GAMMA, place.layer, upper[place.slot]);
                }
            }
        }
    }
}
