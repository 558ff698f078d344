// Widens an f32's bits to a double's, on any device.

alias Fetched = u32;

fn converted(bits: Fetched) -> vec2<u32> {
    let size = bits & 0x7fffffffu;
    // A subnormal f32 is a normal double.
    let places = 23u - min(firstLeadingBit(size), 23u);
    let normal = size << places;
    let bias = select(896u - places, 0x700u, size >= 0x7f800000u);
    return vec2(normal << 29u, (bits & 0x80000000u) | select((normal >> 3u) + (bias << 20u), 0u, size == 0u));
}
