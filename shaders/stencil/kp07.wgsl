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

fn central_upwind(left_state: State, right_state: State) -> State {
    let left = water_of(left_state);
    let right = water_of(right_state);
    return flux_between(left, right, outer_speeds(left, right));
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

// The flux out of the cell's high face less the flux into its low one.
fn outflow(axis: i32) -> State {
    let below = turned(along(axis, -1), axis);
    let middle = turned(at(0, 0), axis);
    let above = turned(along(axis, 1), axis);
    let slope = half_slope(below, middle, above);
    let slope_below = half_slope(turned(along(axis, -2), axis), below, middle);
    let slope_above = half_slope(middle, above, turned(along(axis, 2), axis));
    let low = drained(central_upwind(below + slope_below, middle - slope), below, middle, axis);
    let high = drained(central_upwind(middle + slope, above - slope_above), middle, above, axis);
    return turned(high - low, axis);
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
    let stepped = restrained(at(0, 0) - dt / spacing.x * outflow(0) - dt / spacing.y * outflow(1));
    if SUBSTEP == 0 {
        return stepped;
    }
    return settled(0.5 * (start() + stepped));
}
