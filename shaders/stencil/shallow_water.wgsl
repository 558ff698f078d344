// Shallow water on a flat bed: what both schemes share. This is a stencil like any user's.
//
// State is (h, hu, hv). Fluxes are written for faces across x, and states are turned for the others.

struct Water {
    q: State,
    velocity: vec2<Real>,
    celerity: Real,
}

fn turned(q: State, axis: i32) -> State {
    return select(q, q.xzy, axis == 1);
}

// Below the dry depth the divisor stops shrinking, and the momentum follows the velocity.
fn water_of(q: State) -> Water {
    let dry = params.dry_depth;
    let h = max(q.x, 0.0);
    let divisor = max(h, min(h * h * (0.5 / dry) + 0.5 * dry, dry));
    let velocity = q.yz * (1.0 / divisor);
    return Water(State(h, select(q.yz, h * velocity, h < dry)), velocity, sqrt(params.gravity * h));
}

// The depth is never clipped, which keeps the mass.
fn settled(q: State) -> State {
    return State(q.x, water_of(q).q.yz);
}

fn physical_flux(water: Water) -> State {
    let pressure = 0.5 * params.gravity * water.q.x * water.q.x;
    return State(water.q.y, water.q.y * water.velocity.x + pressure, water.q.z * water.velocity.x);
}

// The speeds of the waves furthest to the left and to the right.
fn outer_speeds(left: Water, right: Water) -> vec2<Real> {
    let least = min(left.velocity.x - left.celerity, right.velocity.x - right.celerity);
    let most = max(left.velocity.x + left.celerity, right.velocity.x + right.celerity);
    return vec2(least, most);
}

// With a speed clipped to zero this is the upwind side's own flux.
fn flux_between(left: Water, right: Water, speeds: vec2<Real>) -> State {
    let least = min(speeds.x, 0.0);
    let most = max(speeds.y, 0.0);
    let sum = most * physical_flux(left) - least * physical_flux(right) + most * least * (right.q - left.q);
    // Speeds this small carry nothing that a number can hold, and their reciprocal may overflow.
    return sum * (1.0 / max(most - least, 1e-30));
}

fn dt_limit(q: State) -> Real {
    let water = water_of(q);
    let rates = (abs(water.velocity) + water.celerity) / spacing.xy;
    return 0.5 / max(max(rates.x, rates.y), 0.5 / NO_LIMIT);
}
