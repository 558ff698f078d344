// How a level is coarsened. Mirrors `Strength` in src/solve/multigrid/algebraic/prolongation.rs.
struct Strength {
    // A weight is strong from this share of its row's largest.
    share: f32,
    // 1 if a row's sum takes from its interpolation, and otherwise 0.
    row_sum_factor: f32,
    is_symmetric: u32,
    unused: u32,
}

@group(0) @binding(2) var<uniform> job: Strength;

// The threshold of a point that depends on none.
const UNREACHABLE = 3e38;
