#import solve/multigrid/algebraic/parents

// The prolongation from the next level, for kernels that read it.

@group(0) @binding(7) var<storage, read> parents: array<vec2<u32>>;

fn packed_weights(i: u32) -> vec2<u32> {
    return parents[i + 2u * points.plane];
}

fn parents_of(i: u32) -> Parents {
    return unpacked(parents[i], parents[i + points.plane], packed_weights(i));
}

// An entry of P is known by its slot: four times its row, plus its place in that row.
fn coarse_point_at(slot: u32) -> u32 {
    let pair = parents[slot / 4u + slot / 2u % 2u * points.plane];
    return select(pair.x, pair.y, slot % 2u == 1u) - 1u;
}

fn weight_at(slot: u32) -> f32 {
    return dot(weights_of(packed_weights(slot / 4u)), vec4<f32>(vec4(slot % 4u) == vec4(0u, 1u, 2u, 3u)));
}
