// WGSL's operators and functions on emulated doubles, which a user's text is rewritten to call.
//
// Each result is rounded to a double's digits, so that what is exact on hardware is exact here. Infinity is
// one number far beyond any double, so that it can be compared and divided by.

alias Real2 = array<Real, 2>;
alias Real3 = array<Real, 3>;
alias Real4 = array<Real, 4>;

const INFINITE = BIAS + 0x1000;

fn fenced(a: Real) -> Real { return a; }

fn is_zero(a: Real) -> bool { return ((a.high | a.low) == 0) & !a.is_lost; }
fn lost_if(a: Real, condition: bool) -> Real { return Real(a.high, a.low, a.exponent, a.is_lost | condition); }
fn infinity_like(a: Real) -> Real { return Real(select(1, -1, is_negative(a)) * 0x10000000, 0, INFINITE, false); }

fn is_infinite(a: Real) -> bool { return a.exponent == INFINITE; }

// A normalised `a` with another exponent. The result overflows and vanishes where a double does.
fn with_exponent(a: Real, exponent: i32) -> Real {
    let finite = choose(Real(a.high, a.low, exponent, false), Real(), (exponent < BIAS - 1075) | (a.high == 0));
    return lost_if(choose(finite, infinity_like(a), (exponent > BIAS + 1023) & (a.high != 0)), a.is_lost);
}

// Rounds a normalised `a` to nearest, and ties to even.
fn rounded(a: Real) -> Real {
    let low = (a.low + 31 + ((a.low >> 6u) & 1)) & ~63;
    return with_exponent(carried(Real(a.high, low, 0, a.is_lost)), a.exponent);
}

fn real_add(a: Real, b: Real) -> Real {
    let sum = rounded(add(a, b));
    return lost_if(sum, is_infinite(a) & !is_infinite(sum));
}

fn real_mul(a: Real, b: Real) -> Real {
    let product = rounded(mul(a, b));
    return lost_if(product, (is_infinite(a) | is_infinite(b)) & !is_infinite(product));
}

fn real_fma(a: Real, b: Real, c: Real) -> Real {
    let is_opposed = is_infinite(c) & ((is_negative(a) != is_negative(b)) != is_negative(c));
    return lost_if(rounded(mul_add(a, b, c)), (is_infinite(a) | is_infinite(b)) & (is_zero(a) | is_zero(b) | is_opposed));
}

fn real_sub(a: Real, b: Real) -> Real { return real_add(a, neg(b)); }
fn real_rem(a: Real, b: Real) -> Real { return real_sub(a, real_mul(b, real_trunc(real_div(a, b)))); }

fn real_div(a: Real, b: Real) -> Real {
    let quotient = choose(rounded(div(a, b)), lost_if(infinity_like(a), a.is_lost | is_zero(a)), is_zero(b));
    return lost_if(quotient, is_infinite(a) & is_infinite(b));
}

fn real_less(a: Real, b: Real) -> bool { return is_positive(sum_of(b, neg(a))); }
fn real_greater(a: Real, b: Real) -> bool { return real_less(b, a); }
fn real_at_most(a: Real, b: Real) -> bool { return at_most(a, b); }
fn real_at_least(a: Real, b: Real) -> bool { return at_most(b, a); }
fn real_equal(a: Real, b: Real) -> bool { return is_zero(sum_of(b, neg(a))); }
fn real_unequal(a: Real, b: Real) -> bool { return !real_equal(a, b); }

// As on most GPUs, min and max pass over NaN.
fn real_min(a: Real, b: Real) -> Real { return choose(a, b, at_most(b, a) | a.is_lost); }
fn real_max(a: Real, b: Real) -> Real { return choose(a, b, at_most(a, b) | a.is_lost); }
fn real_clamp(a: Real, low: Real, high: Real) -> Real { return real_min(real_max(a, low), high); }
fn real_saturate(a: Real) -> Real { return real_clamp(a, Real(), real(1.0)); }
fn real_abs(a: Real) -> Real { return magnitude(a); }
fn real_sign(a: Real) -> Real { return lost_if(real(f32(is_positive(a)) - f32(is_negative(a))), a.is_lost); }
fn real_step(edge: Real, a: Real) -> Real { return real(f32(at_most(edge, a))); }
fn real_mix(a: Real, b: Real, t: Real) -> Real { return real_fma(b, t, real_mul(a, sub(real(1.0), t))); }

fn real_smoothstep(low: Real, high: Real, a: Real) -> Real {
    let t = real_saturate(real_div(real_sub(a, low), real_sub(high, low)));
    return real_mul(mul(t, t), mul_add(t, real(-2.0), real(3.0)));
}

fn real_floor(value: Real) -> Real {
    let a = carried(value);
    let dropped = u32(clamp(BIAS + 58 - a.exponent, 0, 58));
    let masks = vec2<i32>(vec2(0xffffffffu) << vec2(max(dropped, 30u) - 30u, min(dropped, 30u)));
    let whole = Real(a.high & masks.x, a.low & masks.y, a.exponent, a.is_lost);
    // A rounded number can be 1 with the exponent of a half.
    let is_one = (a.exponent == BIAS - 1) & (a.high == 0x20000000);
    return choose(whole, lost_if(real(f32(is_one) - f32(a.high < 0)), a.is_lost), a.exponent < BIAS);
}

fn real_ceil(a: Real) -> Real { return neg(real_floor(neg(a))); }
fn real_fract(a: Real) -> Real { return real_sub(a, real_floor(a)); }

fn real_trunc(a: Real) -> Real {
    let whole = real_floor(magnitude(a));
    return choose(whole, neg(whole), is_negative(a));
}

fn real_round(a: Real) -> Real {
    let below = real_floor(a);
    let half = real_ldexp(below, -1);
    let excess = sub(sub(a, below), real(0.5));
    let goes_up = is_positive(excess) | (is_zero(excess) & real_less(real_floor(half), half));
    return real_add(below, real(f32(goes_up)));
}

fn real_ldexp(value: Real, power: i32) -> Real {
    let a = normalised(carried(value));
    return with_exponent(a, a.exponent + clamp(power, -0x2000, 0x2000));
}

// The float only seeds the iteration, which triples its digits whatever its last ones are.
fn real_sqrt(value: Real) -> Real {
    let a = normalised(carried(magnitude(value)));
    let half = (a.exponent - BIAS) >> 1u;
    let reduced = with_exponent(a, a.exponent - 2 * half);
    let seed = real(inverseSqrt(max(single(Real(a.high, 0, reduced.exponent, false)), 1.0)));
    let guess = mul(reduced, seed);
    let error = mul_add(neg(guess), seed, real(1.0));
    let root = mul_add(mul(guess, error), mul_add(error, real(0.375), real(0.5)), guess);
    return lost_if(rounded(with_exponent(root, root.exponent + half)), is_negative(value));
}

fn real_inverseSqrt(a: Real) -> Real { return real_div(real(1.0), real_sqrt(a)); }

fn real_from_f32(a: f32) -> Real {
    return choose(real(a), infinity_like(real(a)), (bitcast<u32>(a) & 0x7fffffffu) == 0x7f800000u);
}

fn real_from_i32(n: i32) -> Real { return normalised(Real(n >> 30u, n & LOW_BITS, BIAS + 58, false)); }
fn real_from_u32(n: u32) -> Real { return normalised(Real(i32(n >> 30u), i32(n) & LOW_BITS, BIAS + 58, false)); }
fn real_from_bool(condition: bool) -> Real { return real(f32(condition)); }

fn real_to_f32(a: Real) -> f32 {
    // The last bit stands for all below it.
    let digits = carried(a);
    return single(Real(digits.high | i32(digits.low != 0), 0, a.exponent, a.is_lost));
}

fn real_to_bool(a: Real) -> bool { return !is_zero(a); }

// Like WGSL's own, the conversions to integers round towards zero and saturate.
fn real_to_u32(value: Real) -> u32 {
    let a = normalised(carried(value));
    let parts = vec2<u32>(shifted_down(a, u32(max(BIAS + 58 - a.exponent, 0))));
    return select(select((parts.x << 30u) | parts.y, 0xffffffffu, a.exponent > BIAS + 31), 0u, !is_positive(a));
}

fn real_to_i32(a: Real) -> i32 {
    let size = real_to_u32(magnitude(a));
    return i32(select(min(size, 0x7fffffffu), 0u - min(size, 0x80000000u), is_negative(a)));
}
