#import solve/control

// What keeps the square of A z in range. A multigrid cycle's z needs nothing.
fn product_factor(scalars: Control) -> Real {
    let unit = widen(scalars.product_unit);
    return choose(real(1.0), mul(unit, widen(scalars.per_norm)), is_positive(unit));
}
