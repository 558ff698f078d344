#expects RUN

// M = I. Each preconditioner solves M z = r on a run of RUN cells along y, whose first is at index i.
// Only the first `count` of them are inside the grid, and r is zero in the others.

const PRECONDITIONED = false;

alias Strip = array<Real, RUN>;

fn reciprocal_pivot(i: i32) -> Real {
    return real(1.0);
}

fn precondition(r: Strip, i: i32, count: i32) -> Strip {
    return r;
}
