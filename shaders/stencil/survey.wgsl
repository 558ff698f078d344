#import stencil/walk
#import stencil/findings
#expects NON_NEGATIVE, VARIABLES, values_of

// Examines the state as it is. It leaves each cell's limit in `next`, for the host to search.

fn visit() {
    let q = neighbour(vec3(0));
    next[here] = narrow(examine(q));
    let values = values_of(q);
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        if (NON_NEGATIVE & (1u << u32(v))) != 0u && is_positive(neg(values[v])) {
            fault = max(fault, NEGATIVE);
        }
    }
}
