// The arithmetic of native.wgsl for doubles, on a device that has none. It rests on integers alone, which
// no compiler may rearrange.
//
// Buffers hold IEEE doubles. In between, a number has 59 bits and a far wider exponent, so only `narrow`
// rounds to nearest, overflows or underflows. Infinity and NaN are one value, and zero has no sign.

// An IEEE double, the low word first.
alias Stored = vec2<u32>;

// (high 2^30 + low) 2^(exponent - BIAS - 58). Either part may be negative, and |low| < 2^30. |high| is
// 2^28 to 2^29, but for zero, whose exponent is 0, and for a subnormal number that has just been loaded.
struct Real {
    high: i32,
    low: i32,
    exponent: i32,
    // Set for infinity and NaN.
    is_lost: bool,
}

// The exponent's bias is so large that a product with zero stays below every number.
const BIAS = 0x10000;
const LOW_BITS = 0x3fffffff;
const HALF_BITS = 0x7fff;

// Some backends leave the left shift of a negative number undefined.
fn shifted_up(bits: i32, places: u32) -> i32 {
    return i32(u32(bits) << places);
}

// The high and the low part, rounded down.
fn shifted_down(a: Real, places: u32) -> vec2<i32> {
    let is_far = places >= 30u;
    let near = vec2(select(a.high, 0, is_far), select(a.low, a.high, is_far));
    let by = min(select(places, places - 30u, is_far), 30u);
    return vec2(near.x >> by, (shifted_up(near.x, 30u - by) & LOW_BITS) + (near.y >> by));
}

fn carried(a: Real) -> Real {
    return Real(a.high + (a.low >> 30u), a.low & LOW_BITS, a.exponent, a.is_lost);
}

// For 0 <= low < 2^30 and |high| <= 2^30.
fn normalised(a: Real) -> Real {
    let is_short = u32(a.high + 1) < 2u;
    let joined = shifted_up(a.high, 30u) | a.low;
    let high = select(a.high, joined, is_short);
    let low = select(u32(joined), u32(joined) << 30u, is_short);
    // One more than the shift, which can be -1.
    let places = u32(29 - min(firstLeadingBit(high), 29));
    let exponent = a.exponent + select(1, -29, is_short) - i32(places);
    return Real(
        (shifted_up(high, places) >> 1u) + ((i32(low) & LOW_BITS) >> (31u - places)),
        i32((low << places) >> 1u) & LOW_BITS,
        select(exponent, 0, high == 0),
        a.is_lost,
    );
}

// The sum, not normalised.
fn sum_of(a: Real, b: Real) -> Real {
    let b_leads = b.exponent > a.exponent;
    let leading = choose(a, b, b_leads);
    let trailing = shifted_down(choose(b, a, b_leads), u32(abs(a.exponent - b.exponent)));
    return carried(Real(leading.high + trailing.x, leading.low + trailing.y, leading.exponent, a.is_lost | b.is_lost));
}

// The product, not normalised. WGSL gives only the low word of a product, so the parts are cut into 15 bits.
fn product_of(a: Real, b: Real) -> Real {
    let p = vec4(a.low & HALF_BITS, a.low >> 15u, a.high & HALF_BITS, a.high >> 15u);
    let q = vec4(b.low & HALF_BITS, b.low >> 15u, b.high & HALF_BITS, b.high >> 15u);
    // Column n sums the p[i] q[j] with i + j = n, and the carry. The third would overflow in one piece.
    let second = ((p[2] * q[0] + p[0] * q[2]) >> 15u) + ((p[1] * q[1]) >> 15u);
    let third = ((p[3] * q[0] + p[0] * q[3] + second) >> 15u) + ((p[2] * q[1] + p[1] * q[2]) >> 15u);
    // The offset keeps this column above zero, where it has room.
    const OFFSET = 0x40040000u;
    let fourth = u32(p[3] * q[1] + p[1] * q[3] + third) + u32(p[2] * q[2]) + OFFSET;
    let fifth = p[3] * q[2] + p[2] * q[3] + i32(fourth >> 15u) - i32(OFFSET >> 15u);
    let low = ((fifth & HALF_BITS) << 15u) | (i32(fourth) & HALF_BITS);
    return Real(p[3] * q[3] + (fifth >> 15u), low, a.exponent + b.exponent - BIAS + 2, a.is_lost | b.is_lost);
}

fn is_negative(a: Real) -> bool {
    return select(a.high, a.low, a.high == 0) < 0;
}

fn widen(a: Stored) -> Real {
    let field = i32(a.y >> 20u) & 0x7ff;
    let high = i32(((a.y & 0xfffffu) << 8u) | (a.x >> 24u)) + (min(field, 1) << 28u);
    let low = i32(a.x << 6u) & LOW_BITS;
    let signum = (i32(a.y) >> 31u) | 1;
    let exponent = select(max(field, 1) + BIAS - 1023, 0, (high | low) == 0);
    return Real(signum * high, signum * low, exponent, field == 0x7ff);
}

fn narrow(a: Real) -> Stored {
    let field = a.exponent - BIAS + 1023;
    let parts = shifted_down(carried(magnitude(a)), u32(max(1 - field, 0)));
    let low = u32(parts.y + 31 + ((parts.y >> 6u) & 1));
    let high = u32(parts.x) + (low >> 30u);
    // The leading bit adds one to the field, and rounding may add another.
    let top = (high >> 8u) + (u32(clamp(field, 1, 0x7ff) - 1) << 20u);
    let bottom = select((high << 24u) | ((low & LOW_BITS) >> 6u), 0u, top >= 0x7ff00000u);
    let flags = select(0u, 0x80000000u, is_negative(a)) | select(0u, 0x7ff80000u, a.is_lost);
    return vec2(bottom, min(top, 0x7ff00000u) | flags);
}

// Subnormal numbers are zero to `real` and to `single`, as they are to many devices.
fn real(a: f32) -> Real {
    let bits = bitcast<i32>(a);
    let field = (bits >> 23u) & 0xff;
    let high = ((bits >> 31u) | 1) * (((bits & 0x7fffff) | 0x800000) << 5u);
    return choose(Real(high, 0, field + BIAS - 127, field == 0xff), Real(), field == 0);
}

fn single(a: Real) -> f32 {
    let bits = bitcast<u32>(f32(a.high));
    let field = i32((bits >> 23u) & 0xffu) + a.exponent - BIAS - 28;
    let fraction = select(0u, bits & 0x7fffffu, u32(field - 1) < 0xfeu);
    let rounded = (bits & 0x80000000u) | (u32(clamp(field, 0, 0xff)) << 23u) | fraction;
    return bitcast<f32>(select(rounded, 0x7fc00000u, a.is_lost));
}

fn add(a: Real, b: Real) -> Real { return normalised(sum_of(a, b)); }
fn sub(a: Real, b: Real) -> Real { return add(a, neg(b)); }
fn mul(a: Real, b: Real) -> Real { return normalised(product_of(a, b)); }
fn mul_add(a: Real, b: Real, c: Real) -> Real { return add(product_of(a, b), c); }
fn neg(a: Real) -> Real { return Real(-a.high, -a.low, a.exponent, a.is_lost); }
fn magnitude(a: Real) -> Real { return choose(a, neg(a), is_negative(a)); }
fn larger(a: Real, b: Real) -> Real { return choose(a, b, at_most(a, b)); }

// Part by part: SwiftShader folds a choice between constant vectors wrongly if one comes from `Real()`.
fn choose(no: Real, yes: Real, condition: bool) -> Real {
    return Real(
        select(no.high, yes.high, condition),
        select(no.low, yes.low, condition),
        select(no.exponent, yes.exponent, condition),
        select(no.is_lost, yes.is_lost, condition),
    );
}

fn at_most(a: Real, b: Real) -> bool {
    let gap = sum_of(b, neg(a));
    return (gap.high >= 0) & !gap.is_lost;
}

fn is_positive(a: Real) -> bool { return is_negative(neg(a)) & !a.is_lost; }
fn is_finite(a: Real) -> bool { return (a.exponent < BIAS + 1024) & !a.is_lost; }

// The float only seeds the iteration, which triples its digits whatever its last ones are.
fn quick_reciprocal(divisor: Real) -> Real {
    let a = normalised(carried(divisor));
    let is_zero = a.high == 0;
    let guess = i32(0x1p56f / f32(select(a.high, 1 << 28u, is_zero)));
    let seed = normalised(Real(guess, 0, 2 * BIAS - a.exponent, a.is_lost | is_zero));
    let error = mul_add(neg(a), seed, real(1.0));
    return mul_add(mul_add(error, error, error), seed, seed);
}

fn div(a: Real, b: Real) -> Real { return mul(normalised(carried(a)), quick_reciprocal(b)); }
