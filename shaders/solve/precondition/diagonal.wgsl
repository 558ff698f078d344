#expects RUN

// M is the diagonal of A. See none.wgsl for the interface.

const PRECONDITIONED = true;

alias Strip = array<Real, RUN>;

@group(0) @binding(4) var<storage, read> pivots: array<Stored>;

fn reciprocal_pivot(i: i32) -> Real {
    return widen(pivots[i]);
}

fn precondition(r: Strip, i: i32, count: i32) -> Strip {
    return Strip(mul(r[0], reciprocal_pivot(i)));
}
