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

// The flux out of the cell's high face less the flux into its low one.
fn outflow(axis: i32) -> State {
    let below = turned(along(axis, -1), axis);
    let middle = turned(at(0, 0), axis);
    let above = turned(along(axis, 1), axis);
    let slope = half_slope(below, middle, above);
    let slope_below = half_slope(turned(along(axis, -2), axis), below, middle);
    let slope_above = half_slope(middle, above, turned(along(axis, 2), axis));
    let low = central_upwind(below + slope_below, middle - slope);
    let high = central_upwind(middle + slope, above - slope_above);
    return turned(high - low, axis);
}

fn update() -> State {
    let stepped = at(0, 0) - dt / spacing.x * outflow(0) - dt / spacing.y * outflow(1);
    if SUBSTEP == 0 {
        return stepped;
    }
    return settled(0.5 * (start() + stepped));
}
