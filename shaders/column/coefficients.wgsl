#import column/columns
#import column/profile
#import column/sweeps
#expects ITEMS, LEVELS, THREADS

// MPAS's vertically implicit coefficients and their factors, in one pass. docs/columns.md has the
// formulas. The off-centring is all in the profile, so one kernel serves both conventions.

// The profile's other rows.
const COFWZ_SCALE = 4;
const A_WEIGHT = 5;
const C_WEIGHT = 6;
const U_WEIGHT = 7;
const B_WEIGHT = 8;
const COFWR_WEIGHT = 9;
// These rows are the same at every level.
const COFWT_SCALE = 10;
const COFWR_SCALE = 11;
const TAU = 12;
const A_SCALE = 13;
const INFINITY = 14;

// Planes of the inputs, in the order of `THERMODYNAMICS` in src/column/mpas/array.rs.
const P = 0;
const PB = 1;
const T = 2;
const RB = 3;
const RTB = 4;
const RT = 5;
const QTOT = 6;
const CQW = 7;

@group(0) @binding(2) var<storage, read> zz: array<Stored>;
@group(0) @binding(3) var<storage, read> thermodynamics: array<Stored>;
@group(0) @binding(4) var<storage, read_write> coefficients: array<Stored>;

// The unknowns are at the interior interfaces.
const FIRST_LEVEL = 1;

fn input(plane: i32, index: i32) -> Real {
    return widen(thermodynamics[plane * chunk.plane + index]);
}

fn output(plane: i32, index: i32, value: Real) {
    coefficients[plane * chunk.plane + index] = narrow(value);
}

// What a place knows before it has seen its neighbours' coefficients.
struct Own {
    cofwr: Real,
    cofwz: Real,
    cofwt: Real,
    coftz: Real,
    zz: Real,
    zz_below: Real,
}

fn own_coefficients(place: Place) -> Own {
    let i = place.layer;
    let below = i - place.down;
    let k = place.level;
    let zz_here = widen(zz[i]);
    let zz_below = widen(zz[below]);
    let p = input(P, i);
    let zz_face = at_interface(k, zz_here, zz_below);

    let moist = mul(add(real(1.0), input(QTOT, i)), add(input(RTB, i), input(RT, i)));
    let buoyancy = mul(mul(of_level(COFWT_SCALE, 0), zz_here), mul(input(RB, i), p));
    let cqw = choose(Real(), input(CQW, i), k > 0);
    let p_face = at_interface(k, p, input(P, below));
    return Own(
        mul(of_level(COFWR_SCALE, 0), zz_face),
        mul(mul(of_level(COFWZ_SCALE, k), cqw), mul(zz_face, p_face)),
        mul(buoyancy, quick_reciprocal(mul(moist, input(PB, i)))),
        mul(of_level(TAU, 0), at_interface(k, input(T, i), input(T, below))),
        zz_here,
        zz_below,
    );
}

struct Diagonals {
    a: Real,
    b: Real,
    c: Real,
}

// With cofwt in `one` and coftz in `two`. At the ground the weights make a and c zero.
fn diagonals(place: Place, own: Own) -> Diagonals {
    let k = place.level;
    let below = place.slot - place.down;
    let is_top = k == LEVELS - 1;
    let coftz_above = choose(widen(two[place.slot + i32(!is_top)]), Real(), is_top);
    let upper = mul(of_level(RDZW, k), mul_add(own.cofwz, own.zz, neg(own.cofwt)));
    let lower = mul(of_level(RDZW, k - place.down), mul_add(own.cofwz, own.zz_below, widen(one[below])));

    let a = sub(mul(own.cofwr, of_level(COFRZ, k - place.down)), mul(lower, widen(two[below])));
    let c = neg(mul_add(own.cofwr, of_level(COFRZ, k), mul(upper, coftz_above)));
    let stiffness = mul_add(of_level(U_WEIGHT, k), upper, mul(of_level(B_WEIGHT, k), lower));
    let b = mul_add(stiffness, own.coftz, mul_add(own.cofwr, of_level(COFWR_WEIGHT, k), real(1.0)));
    return Diagonals(mul(of_level(A_WEIGHT, k), a), b, mul(of_level(C_WEIGHT, k), c));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = first_column(group);
    if first >= chunk.cells {
        return;
    }

    var own: array<Own, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        own[item] = own_coefficients(place_of(first, thread, item));
    }
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            one[place.slot] = narrow(own[item].cofwt);
            two[place.slot] = narrow(own[item].coftz);
            output(COFWR, place.layer, own[item].cofwr);
            output(COFWZ, place.layer, own[item].cofwz);
            output(COFWT, place.layer, own[item].cofwt);
            output(COFTZ, place.face, own[item].coftz);
            if place.level == LEVELS - 1 {
                output(COFTZ, place.face + 1, Real());
            }
        }
    }
    workgroupBarrier();

    var rows: array<Diagonals, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        rows[item] = diagonals(place_of(first, thread, item), own[item]);
    }
    workgroupBarrier();

    // alpha_k = 1 / (b_k - a_k c_(k-1) alpha_(k-1)). `one` gets b, and `two` the product, one level down.
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            one[place.slot] = narrow(choose(Real(), rows[item].b, place.level > 0));
            two[place.slot] = narrow(rows[item].c);
            output(A_TRI, place.layer, rows[item].a);
        }
    }
    workgroupBarrier();
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside && place.level > 0 {
            two[place.slot - 1] = narrow(mul(widen(two[place.slot - 1]), mul(of_level(A_SCALE, 0), neg(rows[item].a))));
        }
    }
    invert_pivots(first, thread);

    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            let alpha = widen(one[place.slot]);
            // Pivots beyond the reach of `quick_reciprocal` give zero, which must not pass for an answer.
            let is_lost = (place.level > 0) & !is_positive(magnitude(alpha));
            output(ALPHA_TRI, place.layer, choose(alpha, of_level(INFINITY, 0), is_lost));
            output(GAMMA_TRI, place.layer, mul(rows[item].c, alpha));
        }
    }
}
