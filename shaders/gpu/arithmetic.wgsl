#expects THREADS

// Every operation of the prelude on triples of numbers, in the order of `OPERATIONS` in
// src/gpu/run/arithmetic.rs, and last whether a computed number is finite.

@group(0) @binding(0) var<storage, read> operands: array<array<Stored, 3>>;
@group(0) @binding(1) var<storage, read_write> results: array<array<Stored, 13>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = min(id.x, arrayLength(&operands) - 1u);
    let a = widen(operands[i][0]);
    let b = widen(operands[i][1]);
    let c = widen(operands[i][2]);
    // `a` itself, by way of constants, which compilers fold.
    results[i][0] = narrow(add(choose(Real(), a, true), mul(a, choose(Real(), real(1.0), false))));
    results[i][1] = narrow(add(a, b));
    results[i][2] = narrow(sub(a, b));
    results[i][3] = narrow(mul(a, b));
    results[i][4] = narrow(div(a, b));
    results[i][5] = narrow(mul_add(a, b, c));
    results[i][6] = narrow(mul(sub(a, b), neg(add(a, c))));
    results[i][7] = narrow(larger(magnitude(a), b));
    results[i][8] = narrow(real(single(a)));
    results[i][9] = narrow(real(f32(at_most(a, b))));
    results[i][10] = narrow(real(f32(is_positive(a))));
    results[i][11] = narrow(real(f32(is_finite(a))));
    results[i][12] = narrow(real(f32(is_finite(mul_add(a, b, c)))));
}
