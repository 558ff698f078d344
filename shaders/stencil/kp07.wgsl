// Kurganov and Petrova's central-upwind scheme, with two Runge-Kutta stages as its substeps.

// Half the limited slope of the middle cell.
fn half_slope(below: State, middle: State, above: State) -> State {
    let backward = 0.5 * params.theta * (middle - below);
    let forward = 0.5 * params.theta * (above - middle);
    let central = 0.25 * (above - below);
    // The value nearest to zero in the range of the three is their minmod.
    let least = min(min(backward, forward), central);
    let most = max(max(backward, forward), central);
    let is_wet = min(min(below.x, above.x), middle.x) >= params.dry_depth;
    return select(State(), max(least, min(most, State())), is_wet);
}

// The flux between two cells, cut down if it would drain one, as steep slopes or two axes at once can make it.
//
// In a stage a cell can spare half its depth along each axis. Its flow decides how the two faces share that, so
// the cell on the other side knows it without a diagonal neighbour. The margins are for rounding and underflow.
fn drained(flux: State, below: State, above: State, axis: i32) -> State {
    let donor = select(vec2(above.x, -above.y), below.xy, flux.x > 0.0);
    let quarter = (donor.x - 1e-30) * (0.2499 * spacing[axis] / dt);
    let most = max(quarter + min(0.5 * donor.y, quarter), 0.0);
    if abs(flux.x) > most {
        return flux * (most / abs(flux.x));
    }
    return flux;
}

// The flux through the cell's low face, or with `face` 1 its high one.
fn face_flux(axis: i32, face: i32) -> State {
    var states: array<State, 4>;
    for (var n = 0; n < 4; n++) { // unrolled
        states[n] = turned(along(axis, face + n - 2), axis);
    }
    var waters: array<Water, 2>;
    for (var side = 0; side < 2; side++) { // unrolled
        let slope = half_slope(states[side], states[side + 1], states[side + 2]);
        waters[side] = water_of(states[side + 1] + select(slope, -slope, side == 1));
    }
    let flux = flux_between(waters[0], waters[1], outer_speeds(waters[0], waters[1]));
    return drained(flux, states[1], states[2], axis);
}

// A cell can lose its water and keep its momentum, and its speed would then stop the clock. No true flow gets faster
// than a front that runs from the cell or a neighbour.
fn restrained(q: State) -> State {
    if all(dt * abs(q.yz) <= 0.4 * q.x * spacing.xy) {
        return q;
    }
    var fastest = vec2<Real>();
    for (var n = 0; n < 5; n++) {
        let water = water_of(along(n / 3, select(n - 1, 2 * n - 7, n > 2)));
        fastest = max(fastest, abs(water.velocity) + 2.0 * water.celerity);
    }
    return State(q.x, clamp(q.yz, -q.x * fastest, q.x * fastest));
}

fn update() -> State {
    var q = at(0, 0);
    for (var axis = 0; axis < 2; axis++) { // unrolled
        var fluxes: array<State, 2>;
        for (var face = 0; face < 2; face++) { // unrolled
            fluxes[face] = face_flux(axis, face);
        }
        q -= dt / spacing[axis] * turned(fluxes[1] - fluxes[0], axis);
    }
    let stepped = restrained(q);
    if SUBSTEP == 0 {
        return stepped;
    }
    return settled(0.5 * (start() + stepped));
}
