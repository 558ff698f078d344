#import column/columns
#import column/profile
#import column/sweeps
#expects FIRST, ITEMS, LEVELS, MASKED, THREADS

// The column part of MPAS's acoustic step, in one pass. docs/columns.md has the formulas. The
// off-centring is all in the profile, so one kernel serves both conventions.
//
// If FIRST, the state starts from zero. If MASKED, marked columns only follow their tendencies.

// The profile's other rows: the weights of the old flux and the new one in the layers' equations,...
const OLD_FLUX = 4;
const NEW_FLUX = 5;
// ...of the predicted and the old layer values in the flux's equation,...
const PREDICTED = 6;
const OLD_LAYER = 7;
// ...and of the old flux and the new one in wwAvg.
const OLD_SHARE = 8;
const NEW_SHARE = 9;
// These rows are the same at every level.
const DTS = 10;
const A_SCALE = 11;

// Planes, in the order of `FORCING` and `STATE` in src/column/mpas/array.rs.
const TEND_RHO = 0;
const TEND_RT = 1;
const TEND_RW = 2;
const RHO_ZZ = 3;
const W = 4;
const RW = 5;
const RW_SAVE = 6;

const RW_P = 0;
const RHO_PP = 1;
const RTHETA_PP = 2;
const WW_AVG = 3;
const RTHETA_PP_OLD = 4;

@group(0) @binding(2) var<storage, read> zz: array<Stored>;
@group(0) @binding(3) var<storage, read> dss: array<Stored>;
@group(0) @binding(4) var<storage, read> mask: array<Stored>;
@group(0) @binding(5) var<storage, read> coefficients: array<Stored>;
@group(0) @binding(6) var<storage, read> forcing: array<Stored>;
@group(0) @binding(7) var<storage, read_write> state: array<Stored>;

// The unknowns are at the interior interfaces.
const FIRST_LEVEL = 1;

fn coefficient(plane: i32, index: i32) -> Real {
    return widen(coefficients[plane * chunk.plane + index]);
}

fn forced(plane: i32, index: i32) -> Real {
    return widen(forcing[plane * chunk.plane + index]);
}

fn old(plane: i32, index: i32) -> Real {
    if FIRST {
        return Real();
    }
    return widen(state[plane * chunk.plane + index]);
}

fn keep(plane: i32, index: i32, value: Real) {
    state[plane * chunk.plane + index] = narrow(value);
}

// Everything that a place takes from memory, reduced to what the later stages need.
struct Own {
    is_masked: bool,
    old_theta: Real,
    // rho* and Theta*, and G and H.
    rho: Real,
    theta: Real,
    g: Real,
    h: Real,
    // y = known + by_g G_below + by_h H_below - a y_below, and x = y - gamma x_above.
    known: Real,
    by_g: Real,
    by_h: Real,
    a: Real,
    gamma: Real,
    // The old flux or, in a masked column, the new one.
    flux: Real,
    zz_face: Real,
    coftz: Real,
    coftz_above: Real,
}

fn load(place: Place) -> Own {
    let i = place.layer;
    let below = i - place.down;
    let face = place.face;
    let k = place.level;
    let dts = of_level(DTS, 0);
    var own = Own();
    if MASKED {
        own.is_masked = is_positive(magnitude(widen(mask[place.column])));
    }

    let flux = old(RW_P, face);
    let is_top = k == LEVELS - 1;
    let e = choose(Real(), mul(of_level(OLD_FLUX, k), flux), k > 0);
    let e_above = choose(mul(of_level(OLD_FLUX, k + i32(!is_top)), old(RW_P, face + 1)), Real(), is_top);
    own.coftz = coefficient(COFTZ, face);
    own.coftz_above = coefficient(COFTZ, face + 1);
    let old_rho = old(RHO_PP, i);
    own.old_theta = old(RTHETA_PP, i);
    let rho = mul_add(dts, forced(TEND_RHO, i), old_rho);
    let theta = mul_add(dts, forced(TEND_RT, i), own.old_theta);
    own.rho = choose(mul_add(of_level(COFRZ, k), sub(e, e_above), rho), rho, own.is_masked);
    let theta_flux = sub(mul(own.coftz, e), mul(own.coftz_above, e_above));
    own.theta = choose(mul_add(of_level(RDZW, k), theta_flux, theta), theta, own.is_masked);
    own.g = mul_add(of_level(PREDICTED, k), own.rho, mul(of_level(OLD_LAYER, k), old_rho));
    own.h = mul_add(of_level(PREDICTED, k), own.theta, mul(of_level(OLD_LAYER, k), own.old_theta));

    let zz_here = widen(zz[i]);
    let zz_below = widen(zz[below]);
    let cofwz = coefficient(COFWZ, i);
    let cofwr = coefficient(COFWR, i);
    let alpha = coefficient(ALPHA_TRI, i);
    let pushed = mul_add(dts, forced(TEND_RW, face), flux);
    let by_own_h = mul_add(neg(cofwz), zz_here, coefficient(COFWT, i));
    own.known = mul(alpha, mul_add(by_own_h, own.h, mul_add(neg(cofwr), own.g, pushed)));
    own.by_g = neg(mul(alpha, cofwr));
    own.by_h = mul(alpha, mul_add(cofwz, zz_below, coefficient(COFWT, below)));
    own.a = mul(alpha, mul(of_level(A_SCALE, 0), coefficient(A_TRI, i)));
    own.gamma = coefficient(GAMMA_TRI, i);
    own.flux = choose(flux, pushed, own.is_masked);
    own.zz_face = at_interface(k, zz_here, zz_below);
    return own;
}

// What is needed only after the sweeps, and is on its way from memory while they run.
struct Late {
    dss: Real,
    rho_zz: Real,
    rho_zz_below: Real,
    w: Real,
    rw: Real,
    rw_save: Real,
    average: Real,
}

fn load_late(place: Place) -> Late {
    let i = place.layer;
    let face = place.face;
    let densities = array(forced(RHO_ZZ, i), forced(RHO_ZZ, i - place.down));
    return Late(widen(dss[i]), densities[0], densities[1], forced(W, face), forced(RW, face), forced(RW_SAVE, face), old(WW_AVG, face));
}

// Rayleigh damping of the solved flux x.
fn damped(x: Real, level: i32, zz_face: Real, late: Late) -> Real {
    let sigma = mul(of_level(DTS, 0), late.dss);
    let density = mul(zz_face, at_interface(level, late.rho_zz, late.rho_zz_below));
    let full = mul_add(density, late.w, sub(late.rw_save, late.rw));
    return mul(mul_add(neg(sigma), full, x), quick_reciprocal(add(real(1.0), sigma)));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = first_column(group);
    if first >= chunk.cells {
        return;
    }

    var own: array<Own, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        own[item] = load(place_of(first, thread, item));
    }
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            one[place.slot] = narrow(own[item].g);
            two[place.slot] = narrow(own[item].h);
            keep(RTHETA_PP_OLD, place.layer, own[item].old_theta);
        }
    }
    workgroupBarrier();
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        let below = place.slot - place.down;
        own[item].known = mul_add(own[item].by_g, widen(one[below]), mul_add(own[item].by_h, widen(two[below]), own[item].known));
    }
    workgroupBarrier();

    var late: array<Late, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        late[item] = load_late(place);
        if place.inside {
            one[place.slot] = narrow(own[item].known);
            two[place.slot] = narrow(neg(own[item].a));
        }
    }
    sweep_up(first, thread);
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        if place.inside {
            two[place.slot] = narrow(neg(own[item].gamma));
        }
    }
    sweep_down(first, thread);

    // The damped flux goes out, and its part in the layers' equations into `two`.
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        let k = place.level;
        let is_masked = own[item].is_masked;
        let is_solved = (k > 0) & !is_masked;
        let flux = choose(own[item].flux, damped(widen(one[place.slot]), k, own[item].zz_face, late[item]), is_solved);
        let old_share = choose(Real(), mul(of_level(OLD_SHARE, k), own[item].flux), is_solved);
        let average = mul_add(of_level(NEW_SHARE, k), flux, add(late[item].average, old_share));
        if place.inside {
            two[place.slot] = narrow(choose(Real(), mul(of_level(NEW_FLUX, k), flux), is_solved));
            keep(RW_P, place.face, flux);
            keep(WW_AVG, place.face, choose(late[item].average, average, is_solved | is_masked));
            if FIRST && k == LEVELS - 1 {
                keep(RW_P, place.face + 1, Real());
                keep(WW_AVG, place.face + 1, Real());
            }
        }
    }
    workgroupBarrier();

    for (var item = 0; item < ITEMS; item++) { // unrolled
        let place = place_of(first, thread, item);
        let k = place.level;
        let is_top = k == LEVELS - 1;
        let flux = widen(two[place.slot]);
        let flux_above = choose(widen(two[place.slot + i32(!is_top)]), Real(), is_top);
        let rho = mul_add(of_level(COFRZ, k), sub(flux, flux_above), own[item].rho);
        let theta_flux = sub(mul(own[item].coftz, flux), mul(own[item].coftz_above, flux_above));
        let theta = mul_add(of_level(RDZW, k), theta_flux, own[item].theta);
        if place.inside {
            keep(RHO_PP, place.layer, rho);
            keep(RTHETA_PP, place.layer, choose(theta, own[item].theta, own[item].is_masked));
        }
    }
}
