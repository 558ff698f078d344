// Arithmetic on the hardware's own floats. The prelude names the type, as `Real`.
//
// Kernels compute only through these functions, since WGSL has no operator overloading.
// `Stored` is what buffers hold and `Real` is what kernels compute with. `Real()` is zero.

alias Stored = Real;

fn widen(a: Stored) -> Real { return a; }
fn narrow(a: Real) -> Stored { return a; }
fn real(a: f32) -> Real { return Real(a); }
fn single(a: Real) -> f32 { return f32(a); }

fn add(a: Real, b: Real) -> Real { return a + b; }
fn sub(a: Real, b: Real) -> Real { return a - b; }
fn mul(a: Real, b: Real) -> Real { return a * b; }
fn div(a: Real, b: Real) -> Real { return a / b; }
fn mul_add(a: Real, b: Real, c: Real) -> Real { return fma(a, b, c); }
fn neg(a: Real) -> Real { return -a; }
fn magnitude(a: Real) -> Real { return abs(a); }
fn larger(a: Real, b: Real) -> Real { return max(a, b); }
fn choose(no: Real, yes: Real, condition: bool) -> Real { return select(no, yes, condition); }

fn at_most(a: Real, b: Real) -> bool { return a <= b; }
fn is_positive(a: Real) -> bool { return a > Real(); }

// Tests bits, because drivers fold comparisons with NaN away. WGSL cannot take an f64's bits, but
// shrinking by 2^-897 brings every finite f64 into f32's range and leaves NaN and infinity as they are.
fn is_finite(a: Real) -> bool {
    return (bitcast<u32>(f32(a * SHRINK_TO_F32)) & 0x7f800000u) != 0x7f800000u;
}

// 1 / a to within two roundings, for an `a` within f32's range. An f64 division has branches, which
// make a recurrence twice as slow and keep later loads from being issued early.
fn quick_reciprocal(a: Real) -> Real {
    let seed = Real(1.0 / f32(a));
    if EPSILON > 1e-10 {
        return seed;
    }
    let error = fma(-a, seed, Real(1.0));
    return fma(fma(error, error, error), seed, seed);
}
