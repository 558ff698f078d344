#import stencil/interface
#expects State, VARIABLES, state_of, stored_start

// The cell at the start of the step.
fn start() -> State {
    var values: Values;
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        values[v] = widen(stored_start(here + v * tiles.plane));
    }
    return state_of(values);
}
