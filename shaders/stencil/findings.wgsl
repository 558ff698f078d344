#import common/publish
#import stencil/interface
#expects State, VARIABLES, limit_of, values_of

// The largest reciprocal of a cell's dt limit, and the worst fault. Maxima are exact, so neither
// depends on the split.

@group(0) @binding(13) var<storage, read> overreach: u32;

var<private> rate: Real;
var<private> fault: u32;

// Returns the cell's limit.
fn examine(q: State) -> Real {
    let values = values_of(q);
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        fault = select(NOT_FINITE, fault, is_finite(values[v]));
    }
    let limit = limit_of(q);
    let own_rate = 1.0 / limit;
    let is_usable = is_finite(own_rate) & (limit > 0.0);
    rate = select(rate, max(rate, own_rate), is_usable);
    fault = select(max(fault, BAD_LIMIT), fault, is_usable);
    return limit;
}

fn conclude(tile: u32, thread: u32) {
    let worst = select(max(fault, overreach), OVERREACH, has_overreached);
    publish(tile, thread, Sums(rate, Real(f32(worst))));
}
