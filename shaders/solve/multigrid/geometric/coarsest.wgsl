#import solve/multigrid/row
#expects AXES

// The geometric cycle's coarsest level, for the kernels that solve it.

@group(0) @binding(0) var<uniform> level: Patch;

const THREADS = 256;

// The other unknown is -1 beyond a Dirichlet side.
struct Coupling {
    other: i32,
    weight: f32,
}

fn unknowns() -> i32 {
    return level.cells.x * level.cells.y * level.cells.z;
}

// An unknown's place in the level's vectors.
fn index_of_unknown(n: i32) -> i32 {
    return index_in(level, nth_cell(level, n));
}

fn shift_of_unknown(n: i32) -> f32 {
    return load_row(level, nth_cell(level, n), index_of_unknown(n)).shift;
}

fn couplings_of(n: i32) -> i32 {
    return 2 * AXES;
}

fn coupling(n: i32, k: i32) -> Coupling {
    let cell = nth_cell(level, n);
    let row = load_row(level, cell, index_of_unknown(n));
    let at = wrapped(cell + (2 * (k % 2) - 1) * unit_along(k / 2), level.cells);
    let other = select(-1, at.x + level.cells.x * (at.y + level.cells.y * at.z), all(vec3<u32>(at) < vec3<u32>(level.cells)));
    return Coupling(other, select(row.low, row.high, k % 2 == 1)[k / 2]);
}
