#import common/publish
#import stencil/interface
#expects DEPTH, FIXED_SIDES, State, VARIABLES, limit_of, state_of, values_of

// The largest reciprocal of a cell's dt limit, and the worst fault. Maxima are exact, so neither
// depends on the split.

@group(0) @binding(13) var<storage, read> overreach: u32;

// A variable beyond a side is `factor` times the cell's, plus `fixed`. Mirrors `Ghost` in src/stencil/ghosts.rs.
struct Ghost {
    @size(8) factor: Stored,
    @size(8) fixed: Stored,
}

// For each side, low x first, and for each variable.
@group(0) @binding(15) var<uniform> ghosts: array<Ghost, 6 * VARIABLES>;

var<private> rate: Real;
var<private> fault: u32;

// The least of `limit` and those of the states that the cell sees beyond sides with a fixed value. A ghost need not
// be a state that a cell could have, so one without a usable limit is passed over.
fn with_ghosts(limit: Real, q: State) -> Real {
    var least = limit;
    let to_high = cells - 1 - cell;
    if FIXED_SIDES == 0u || all(min(cell, to_high) >= DEPTH) {
        return least;
    }
    for (var side = 0; side < 6; side++) {
        let within = DEPTH - select(cell, to_high, side % 2 == 1);
        if (FIXED_SIDES & (1u << u32(side))) != 0u && within[side / 2] > 0 {
            var values = values_of(q);
            for (var v = 0; v < VARIABLES; v++) { // unrolled
                let ghost = ghosts[side * VARIABLES + v];
                values[v] = add(mul(widen(ghost.factor), values[v]), widen(ghost.fixed));
            }
            let beyond = limit_of(state_of(values));
            least = choose(least, beyond, is_finite(div(real(1.0), beyond)) & is_positive(beyond) & at_most(beyond, least));
        }
    }
    return least;
}

// Returns the cell's limit.
fn examine(q: State) -> Real {
    let values = values_of(q);
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        fault = select(NOT_FINITE, fault, is_finite(values[v]));
    }
    let limit = with_ghosts(limit_of(q), q);
    let own_rate = div(real(1.0), limit);
    let is_usable = is_finite(own_rate) & is_positive(limit);
    rate = choose(rate, larger(rate, own_rate), is_usable);
    fault = select(max(fault, BAD_LIMIT), fault, is_usable);
    return limit;
}

fn conclude(tile: u32, thread: u32) {
    let worst = select(max(fault, overreach), OVERREACH, has_overreached);
    publish(tile, thread, Sums(rate, real(f32(worst))));
}
