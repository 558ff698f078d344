// M is the diagonal of A. See precondition_none.wgsl for the interface.

const PRECONDITIONED = true;

alias Run = array<Real, RUN>;

@group(0) @binding(4) var<storage, read> pivots: array<Stored>;

fn reciprocal_pivot(i: i32) -> Real {
    return widen(pivots[i]);
}

fn precondition(r: Run, i: i32, count: i32) -> Run {
    return Run(mul(r[0], reciprocal_pivot(i)));
}
