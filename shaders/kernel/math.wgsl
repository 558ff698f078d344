// exp, log, pow, sin, cos and tanh to a few units in the last place. GPUs lack them in f64, and in f32 promise far less.
//
// This file is written as a user's text is, and rewritten as that is. Nothing here needs `fma` to be fused.

const IS_SINGLE = EPSILON > 1e-10;
// The first part has 16 bits, so that its multiples are exact.
const LN_2 = vec2<Real>(45426.0 / 65536.0, 1.4286068203094173e-6);
// Beyond this, exp overflows or is zero.
const MOST_EXPONENT = Real(select(750, 105, IS_SINGLE));
const PER_FACTORIAL = array<Real, 18>(
    1.0 / 1.0, 1.0 / 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0,
    1.0 / 40320.0, 1.0 / 362880.0, 1.0 / 3628800.0, 1.0 / 39916800.0, 1.0 / 479001600.0,
    1.0 / 6227020800.0, 1.0 / 87178291200.0, 1.0 / 1307674368000.0, 1.0 / 20922789888000.0, 1.0 / 355687428096000.0,
);

fn from_bits(bits: u32) -> Real {
    return Real(bitcast<f32>(bits));
}

const INFINITY_BITS = 0x7f800000u;
const NAN_BITS = 0x7fc00000u;

fn is_nan(x: Real) -> bool {
    return (bitcast<u32>(f32(x)) & 0x7fffffffu) > INFINITY_BITS;
}

// The leading 24 digits of a double, or 12 of a single. The product of two such is exact.
fn upper(x: Real) -> Real {
    return from_bits(bitcast<u32>(f32(x)) & select(0xffffffffu, 0xfffff000u, IS_SINGLE));
}

// 2^power (1 + rest)
struct Exponential {
    power: i32,
    rest: Real,
}

fn exponential(high: Real, low: Real) -> Exponential {
    let power = i32(floor((f32(high) + f32(low)) * 1.442695 + 0.5));
    let r = fenced(high - Real(power) * LN_2.x) + fenced(low - Real(power) * LN_2.y);
    var series = PER_FACTORIAL[EXP_STEPS + 2];
    for (var n = 0; n < EXP_STEPS; n++) { // unrolled
        series = fma(series, r, PER_FACTORIAL[EXP_STEPS + 1 - n]);
    }
    return Exponential(power, fma(r * r, series, r));
}

fn exp_of_sum(high: Real, low: Real) -> Real {
    let is_within = abs(high) < MOST_EXPONENT;
    let parts = exponential(clamp(high, -MOST_EXPONENT, MOST_EXPONENT), select(Real(), low, is_within));
    // In two steps, as `ldexp` need not overflow or underflow rightly.
    let half = parts.power >> 1u;
    return fenced((1.0 + parts.rest) * ldexp(Real(1.0), half)) * ldexp(Real(1.0), parts.power - half);
}

fn halocline_real_exp(x: Real) -> Real {
    return select(exp_of_sum(x, Real()), x, is_nan(x));
}

fn halocline_real_tanh(x: Real) -> Real {
    let parts = exponential(2.0 * min(abs(x), 20.0), Real());
    let scale = ldexp(Real(1.0), parts.power);
    let less_one = fenced(fma(scale, parts.rest, fenced(scale - 1.0)));
    let size = less_one / (less_one + 2.0);
    return select(select(size, -size, x < 0.0), x, is_nan(x));
}

// fract 2^exp
struct Scaled {
    fract: Real,
    exp: i32,
}

// `frexp` of a positive and finite x, which naga lacks in f64. The fraction may fall just short of a half.
fn scaled(x: Real) -> Scaled {
    var parts = Scaled(x, 0);
    // Into the range of an f32, by 2^512, 2^256, 2^128 and 2^64 at most.
    if f32(x) < 0x1p-100 || f32(x) > 0x1p100 {
        for (var n = 0; n < SCALINGS; n++) { // unrolled
            let bits = 32i << u32(SCALINGS - n);
            let by = bits * (i32(parts.fract < ldexp(Real(1.0), -bits)) - i32(parts.fract > ldexp(Real(1.0), bits)));
            parts = Scaled(fenced(parts.fract * ldexp(Real(1.0), by)), parts.exp - by);
        }
    }
    let field = bitcast<u32>(f32(parts.fract)) >> 23u;
    return Scaled(parts.fract * from_bits((253u - field) << 23u), parts.exp + i32(field) - 126);
}

// log(n / 8) for n from 6 to 11: in 65,536ths, and the rest.
const LOG_UNITS = array<i32, 6>(-18854, -8751, 0, 7719, 14624, 20870);
const LOG_RESTS = array<Real, 6>(
    7.136532594072561e-6, -1.7295385851231463e-6, 0.0, 4.428829459545388e-7, -9.799357902442336e-7, 2.8033841596158103e-6,
);
const PER_ODD = array<Real, 6>(1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0);

// The logarithm of a positive x, as an `upper` part and a rest. `pow` needs the digits of both.
//
// With x = 2^e m, and c the nearest eighth to m, it is e log 2 + log c + 2 atanh s, where s = (m - c) / (m + c).
fn logarithm(x: Real) -> vec2<Real> {
    let parts = scaled(x);
    let is_low = f32(parts.fract) < 0.7071;
    let e = parts.exp - i32(is_low);
    let m = select(parts.fract, 2.0 * parts.fract, is_low);
    let eighths = i32(f32(m) * 8.0 + 0.5);
    var units = 45426 * e;
    var rest = Real();
    for (var n = 0; n < 6; n++) { // unrolled
        units += select(0, LOG_UNITS[n], eighths == n + 6);
        rest = select(rest, LOG_RESTS[n], eighths == n + 6);
    }

    let c = Real(0.125 * f32(eighths));
    let gap = fenced(m - c);
    let per_sum = 1.0 / (m + c);
    let s_high = upper(gap * per_sum);
    let gap_high = upper(gap);
    let remainder = fenced(fenced(gap - 2.0 * c * s_high) - s_high * gap_high) - s_high * fenced(gap - gap_high);
    let s_low = fenced(remainder * per_sum);
    let s = fenced(s_high + s_low);
    let square = s * s;
    var series = PER_ODD[LOG_STEPS];
    for (var n = 0; n < LOG_STEPS; n++) { // unrolled
        series = fma(series, square, PER_ODD[LOG_STEPS - 1 - n]);
    }

    let base = Real(units) * 0x1p-16;
    let tail = fenced(2.0 * fma(s * square, series, s_low) + fma(Real(e), LN_2.y, rest));
    let high = upper(base + 2.0 * s_high + tail);
    return vec2(high, fenced(fenced(fenced(base - high) + 2.0 * s_high) + tail));
}

fn halocline_real_log(x: Real) -> Real {
    let is_usual = x > 0.0 && is_finite(x);
    let parts = logarithm(select(Real(1.0), x, is_usual));
    let unusual = select(select(INFINITY_BITS, INFINITY_BITS | 0x80000000u, x == 0.0), NAN_BITS, x < 0.0 || is_nan(x));
    return select(from_bits(unusual), parts.x + parts.y, is_usual);
}

// As in C, a negative x has whole powers.
fn halocline_real_pow(x: Real, power: Real) -> Real {
    let is_usual = abs(x) > 0.0 && is_finite(x);
    let parts = logarithm(select(Real(1.0), abs(x), is_usual));
    let y = clamp(power, -0x1p70, 0x1p70);
    let y_high = upper(y);
    let usual = exp_of_sum(fenced(y_high * parts.x), fma(fenced(y - y_high), parts.x, y * parts.y));
    let size = select(from_bits(select(0u, INFINITY_BITS, (x == 0.0) == (y < 0.0))), usual, is_usual);

    let is_whole = floor(y) == y;
    let is_odd = is_whole && floor(0.5 * y) != 0.5 * y;
    let is_one = (y == 0.0 && !is_nan(power)) || (x == 1.0 && !is_nan(x));
    let is_lost = is_nan(x) || is_nan(power) || (x < 0.0 && is_usual && !is_whole);
    return select(select(select(size, -size, x < 0.0 && is_odd), from_bits(NAN_BITS), is_lost), Real(1.0), is_one);
}

// quarters pi / 2 + rest
struct Angle {
    quarters: i32,
    rest: Real,
}

// pi / 2 in parts, of which the first three have exact multiples up to NEAR.
const RIGHT_ANGLE = select(
    vec4<Real>(0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104),
    vec4<Real>(0x1.922p0, -0x1.2aeep-18, -0x1.e974p-35, 0x1.1a6264p-54),
    vec4(IS_SINGLE),
);
const NEAR = Real(select(1048576, 256, IS_SINGLE));

// Cody and Waite's reduction.
fn near_angle(x: Real) -> Angle {
    let quarters = i32(fma(x, 0.6366197723675814, 0.5));
    var rest = x;
    for (var n = 0; n < 4; n++) { // unrolled
        rest = fenced(fma(Real(-quarters), RIGHT_ANGLE[n], rest));
    }
    return Angle(quarters, rest);
}

// The binary digits of 2 / pi, 24 at a time.
const TWO_OVER_PI = array<i32, 49>(
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163, 0xabdebb,
    0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5,
    0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8,
    0x97ffde, 0x05980f, 0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d,
    0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7, 0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330,
);
// A digit here has 12 bits.
const ANGLE_DIGITS = select(12, 7, IS_SINGLE);

// Digit `n` of 2 / pi after the point. Some drivers take long over each copy of an array that is indexed at run time.
fn digit_of_two_over_pi(n: i32) -> i32 {
    var pair = 0;
    for (var word = 0; word < WORDS; word++) { // unrolled
        pair = select(pair, TWO_OVER_PI[word], (n >> 1u) == word);
    }
    return (pair >> u32(12 - 12 * (n & 1))) & 4095;
}

// Payne and Hanek's reduction: long multiplication by only those digits of 2 / pi that do not make whole turns.
fn far_angle(x: Real) -> Angle {
    let parts = scaled(x);
    let places = (parts.exp + 11) / 12;
    var left = ldexp(parts.fract, parts.exp - 12 * places);
    var digits: array<i32, X_DIGITS>;
    for (var i = 0; i < X_DIGITS; i++) { // unrolled
        digits[i] = i32(left * 4096.0);
        left = fma(left, 4096.0, Real(-digits[i]));
    }

    // The fraction of a quarter turn, and its complement.
    var fractions = vec2<Real>();
    var column = 0;
    var is_past_half = false;
    // The digits of 2 / pi that meet those of x in this column.
    var window: array<i32, X_DIGITS + 1>;
    for (var place = ANGLE_DIGITS + X_DIGITS - 1; place >= 0; place--) {
        window[X_DIGITS] = digit_of_two_over_pi(places + place - 1 - X_DIGITS);
        column >>= 12u;
        for (var i = 0; i < X_DIGITS; i++) { // unrolled
            window[i] = window[i + 1];
            column += digits[i] * window[i];
        }
        if place > 0 {
            fractions = (fractions + vec2<Real>(vec2(column & 4095, ~column & 4095))) * 0x1p-12;
            is_past_half = (column & 2048) != 0;
        }
    }
    return Angle(column + i32(is_past_half), select(fractions.x, -fractions.y, is_past_half) * 1.5707963267948966);
}

// sin(|x| + quarters pi / 2)
fn sine(x: Real, quarters: i32) -> Real {
    var angle = near_angle(min(abs(x), NEAR));
    if abs(x) > NEAR && is_finite(x) {
        angle = far_angle(abs(x));
    }
    let quadrant = angle.quarters + quarters;
    let is_sine = (quadrant & 1) == 0;
    let square = -angle.rest * angle.rest;
    var series = select(PER_FACTORIAL[2 * SINE_STEPS + 2], PER_FACTORIAL[2 * SINE_STEPS + 3], is_sine);
    for (var n = 0; n < SINE_STEPS; n++) { // unrolled
        let terms = vec2(PER_FACTORIAL[2 * (SINE_STEPS - n)], PER_FACTORIAL[2 * (SINE_STEPS - n) + 1]);
        series = fma(series, square, select(terms.x, terms.y, is_sine));
    }
    let first = select(Real(1.0), angle.rest, is_sine);
    let size = fma(first * square, series, first);
    return select(from_bits(NAN_BITS), select(size, -size, (quadrant & 2) != 0), is_finite(x));
}

fn halocline_real_sin(x: Real) -> Real {
    return sine(x, select(0, 2, x < 0.0));
}

fn halocline_real_cos(x: Real) -> Real {
    return sine(x, 1);
}
