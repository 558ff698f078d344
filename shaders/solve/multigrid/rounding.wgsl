#import solve/multigrid/patch

// The operator's weights, as the finest level holds them.

@group(0) @binding(2) var<uniform> finest: Patch;
@group(0) @binding(3) var<storage, read> weights: array<Stored>;

// Sums of weights up to this, and their reciprocals, stay in range on every level.
const LARGEST_WEIGHT = 1e24;

fn scaled_weight(i: i32) -> f32 {
    return rounded(widen(weights[i]));
}

fn rounded(weight: Real) -> f32 {
    let scaled = clamp(single(mul(weight, widen(scales.weight))), 1.0 / LARGEST_WEIGHT, LARGEST_WEIGHT);
    return select(0.0, scaled, is_positive(weight));
}
