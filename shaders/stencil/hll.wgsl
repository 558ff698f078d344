// Harten, Lax and van Leer's flux, first order. Substep 0 sweeps along x, and substep 1 along y.

// How much faster than the celerity a wave runs into `depth`, which is 1 unless it is a shock.
fn shock_factor(depth: Real, middle_depth: Real) -> Real {
    if middle_depth > depth {
        return sqrt(0.5 * (middle_depth + depth) * middle_depth) / depth;
    }
    return 1.0;
}

fn wave_speeds(left: Water, right: Water) -> vec2<Real> {
    let is_wet = vec2(left.q.x, right.q.x) >= vec2(params.dry_depth);
    if all(is_wet) {
        let parting = (right.velocity.x - left.velocity.x) / (left.celerity + right.celerity);
        let middle_depth = (left.q.x + right.q.x) * (0.5 - 0.25 * parting);
        let least = left.velocity.x - left.celerity * shock_factor(left.q.x, middle_depth);
        let most = right.velocity.x + right.celerity * shock_factor(right.q.x, middle_depth);
        // The speeds cross where fast flow meets a wall, and would let water through it.
        if least < most {
            return vec2(least, most);
        }
    } else if is_wet.x {
        return left.velocity.x + vec2<Real>(-1.0, 2.0) * left.celerity;
    } else if is_wet.y {
        return right.velocity.x + vec2<Real>(-2.0, 1.0) * right.celerity;
    }
    return outer_speeds(left, right);
}

fn update() -> State {
    let below = water_of(turned(along(SUBSTEP, -1), SUBSTEP));
    let middle = water_of(turned(at(0, 0), SUBSTEP));
    let above = water_of(turned(along(SUBSTEP, 1), SUBSTEP));
    let low = flux_between(below, middle, wave_speeds(below, middle));
    let high = flux_between(middle, above, wave_speeds(middle, above));
    let stepped = at(0, 0) - dt / spacing[SUBSTEP] * turned(high - low, SUBSTEP);
    if SUBSTEP == 0 {
        return stepped;
    }
    return settled(stepped);
}
