// Tells a pivot from rounding. It inherits the rounding of all before it, so only a running bound can.

// The rounding of the pivot b - a gamma over its size, given that of the one before and its own reciprocal.
fn next_doubt(doubt: Real, a_gamma: Real, b: Real, alpha: Real) -> Real {
    let rounding = mul_add(magnitude(a_gamma), add(doubt, real(2.0 * EPSILON)), mul(real(EPSILON), magnitude(b)));
    return mul(rounding, magnitude(alpha));
}

fn is_sound(pivot: Real, doubt: Real) -> bool {
    return is_positive(magnitude(pivot)) & is_finite(pivot) & is_finite(doubt) & at_most(doubt, real(1.0));
}
