#import solve/multigrid/algebraic/points

// A row of the prolongation P: up to four coarse points, the weightiest first.
//
// It is stored in three planes of two words. Two hold the points, each plus one, so that zero is none. The
// third holds 16 bits for each weight but the first, and for the deficit: what the weights lack of 1. That is a float,
// since a tiny one still ties a conductor to the ground.

struct Parents {
    coarse: vec4<u32>,
    weights: vec4<f32>,
    deficit: f32,
}

// The low bits that the deficit loses. It is never negative, and below 2.
const DEFICIT_SHIFT = 14u;
const WEIGHT_STEPS = 65536.0;

fn deficit_of(packed: vec2<u32>) -> f32 {
    return bitcast<f32>((packed.x & 0xffffu) << DEFICIT_SHIFT);
}

fn weights_of(packed: vec2<u32>) -> vec4<f32> {
    let others = vec3<f32>(vec3(packed.x >> 16u, packed.y & 0xffffu, packed.y >> 16u)) / WEIGHT_STEPS;
    return vec4(1.0 - dot(others, vec3(1.0)) - deficit_of(packed), others);
}

fn unpacked(first: vec2<u32>, second: vec2<u32>, packed: vec2<u32>) -> Parents {
    return Parents(vec4(first, second) - 1u, weights_of(packed), deficit_of(packed));
}
