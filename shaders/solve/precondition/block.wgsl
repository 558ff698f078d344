#import solve/operator/diffusion
#expects RUN

// M is tridiagonal within each run, and is solved by Thomas's algorithm.
// See none.wgsl for the interface.

const PRECONDITIONED = true;

alias Strip = array<Real, RUN>;

@group(0) @binding(4) var<storage, read> pivots: array<Stored>;

fn precondition(r: Strip, i: i32, count: i32) -> Strip {
    var z = r;
    var reciprocal: Strip;
    var coupling: Strip;
    for (var k = 0; k < RUN; k++) {
        // Past the grid this is a ghost cell, whose zero pivot ends the run.
        let j = i + min(k, count) * tiles.pitch;
        reciprocal[k] = widen(pivots[j]);
        coupling[k] = coupling_below(load_row(j));
    }
    z[0] = mul(z[0], reciprocal[0]);
    for (var k = 1; k < RUN; k++) {
        z[k] = mul(mul_add(coupling[k], z[k - 1], z[k]), reciprocal[k]);
    }
    for (var k = RUN - 1; k > 0; k--) {
        z[k - 1] = mul_add(mul(coupling[k], reciprocal[k - 1]), z[k], z[k - 1]);
    }
    return z;
}
