#import column/columns
#expects LEVELS, LEVEL_FASTEST, ZERO_MEAN

// What the tridiagonal kernels share. The two that solve run Thomas's algorithm, without pivoting:
//
//     alpha_k = 1 / (b_k - a_k gamma_(k-1))    gamma_k = c_k alpha_k
//     y_k = alpha_k (d_k - a_k y_(k-1))        x_k = y_k - gamma_k x_(k+1)
//
// FACTORS forms alpha and gamma, and otherwise they are read. SOLVES forms x.

// Planes of `matrix`.
const LOWER = 0;
const DIAGONAL = 1;
const UPPER = 2;
const ALPHA = 3;
const GAMMA = 4;

@group(0) @binding(1) var<storage, read_write> matrix: array<Stored>;
@group(0) @binding(2) var<storage, read> rhs: array<Stored>;
@group(0) @binding(3) var<storage, read_write> solution: array<Stored>;
// For each chunk, zero or the complement of the first bad pivot's column * 1024 + level.
@group(0) @binding(4) var<storage, read_write> faults: array<atomic<u32>>;

fn index_of(column: i32, level: i32) -> i32 {
    return select(level * chunk.cells + column, column * LEVELS + level, LEVEL_FASTEST);
}

fn entry(plane: i32, index: i32) -> Real {
    return widen(matrix[plane * chunk.plane + index]);
}

fn set_entry(plane: i32, index: i32, value: Real) {
    matrix[plane * chunk.plane + index] = narrow(value);
}

fn report_pivot(column: i32, level: i32) {
    atomicMax(&faults[chunk.index], ~(u32(column) * 1024u + u32(level)));
}

// tridiagonal_singular.wgsl marks a closed column in its last `UPPER`, which is no part of the matrix.
fn is_marked_closed(column: i32) -> bool {
    return ZERO_MEAN && is_positive(entry(UPPER, index_of(column, LEVELS - 1)));
}

// tridiagonal_singular.wgsl finds the pivots that are only rounding.
fn check_pivot(alpha: Real, column: i32, level: i32) {
    if !(is_finite(alpha) & is_positive(magnitude(alpha))) {
        if !is_marked_closed(column) {
            report_pivot(column, level);
        }
    }
}
