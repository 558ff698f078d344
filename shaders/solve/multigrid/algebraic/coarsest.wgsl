#import solve/multigrid/algebraic/points
#import solve/multigrid/algebraic/sparse

// The algebraic cycle's coarsest level, for the kernels that solve it. See geometric/coarsest.wgsl.

fn unknowns() -> i32 {
    return i32(points.count);
}

fn index_of_unknown(n: i32) -> i32 {
    return n;
}

fn shift_of_unknown(n: i32) -> f32 {
    return matrix_row(u32(n)).sum;
}

fn couplings_of(n: i32) -> i32 {
    return i32(matrix_row(u32(n)).entries);
}

fn coupling(n: i32, k: i32) -> Coupling {
    let entry = entry_of(matrix_row(u32(n)), u32(k));
    return Coupling(i32(entry.column), entry.weight);
}

struct Coupling {
    other: i32,
    weight: f32,
}
