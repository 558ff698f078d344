// Rounds a double's bits to the nearest f32's, on any device.

alias Fetched = vec2<u32>;

fn converted(double: Fetched) -> u32 {
    let field = i32((double.y >> 20u) & 0x7ffu) - 896;
    // 31 bits, of which the last stands for all below it.
    let digits = 0x40000000u | ((double.y & 0xfffffu) << 10u) | (double.x >> 22u) | min(double.x & 0x3fffffu, 1u);
    let dropped = u32(clamp(8 - field, 7, 31));
    let rounded = (digits + (1u << (dropped - 1u)) - 1u + ((digits >> dropped) & 1u)) >> dropped;
    // The leading bit adds one to the field, and rounding may add another.
    let size = select(min((u32(clamp(field, 1, 255) - 1) << 23u) + rounded, 0x7f800000u), 0u, field < -23);
    let is_nan = field == 0x7ff - 896 && digits != 0x40000000u;
    return (double.y & 0x80000000u) | select(size, 0x7fc00000u, is_nan);
}
