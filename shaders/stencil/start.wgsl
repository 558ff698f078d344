// The cell at the start of the step.
// START names the buffer that holds it.
fn start() -> State {
    var values: Values;
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        values[v] = START[here + v * tiles.plane];
    }
    return state_of(values);
}
