#import column/columns
#expects LEVELS

// Numbers that all columns share, formed on the host in f64: rows of LEVELS entries.

@group(0) @binding(1) var<storage, read> profile: array<Stored>;

fn of_level(row: i32, level: i32) -> Real {
    return widen(profile[row * LEVELS + level]);
}

// Rows that both MPAS kernels have. Their order is that of src/column/profile.rs.
const FZM = 0;
const FZP = 1;
const RDZW = 2;
const COFRZ = 3;

// Planes of the coefficients, in the order of `COEFFICIENTS` in src/column/mpas/array.rs.
const COFWR = 0;
const COFWZ = 1;
const COFWT = 2;
const COFTZ = 3;
const A_TRI = 4;
const ALPHA_TRI = 5;
const GAMMA_TRI = 6;

// A layer field at interface `level`. It is zero at the ground.
fn at_interface(level: i32, above: Real, below: Real) -> Real {
    return mul_add(of_level(FZM, level), above, mul(of_level(FZP, level), below));
}
