// A repeatable number in [0, 1) that is scattered however alike the keys are.

fn hashed(key: u32) -> f32 {
    var bits = key * 0x9e3779b9u;
    bits = (bits ^ (bits >> 15u)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13u)) * 0xc2b2ae35u;
    return f32(bits >> 8u) * 0x1p-24;
}

fn key_of(cell: vec3<i32>) -> u32 {
    return dot(vec3<u32>(cell), vec3(1u, 0x10001u, 0x3c6ef35fu));
}
