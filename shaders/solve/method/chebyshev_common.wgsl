#expects DEPTH

// What the two Chebyshev kernels share. A step is d = keep d + gain M^-1 (b - A x), x += advance d.

// Mirrors `StepRecord` in src/solve/precondition/polynomial.rs. A step that is not wanted has (1, 0, 0).
struct Step {
    @size(8) keep: Stored,
    @size(8) gain: Stored,
    @size(8) advance: Stored,
    unused: vec2<u32>,
}

struct Block {
    // Not zero if x and d start from zero, whatever their buffers hold.
    fresh: u32,
    unused: u32,
    unused_too: vec2<u32>,
    steps: array<Step, DEPTH>,
}

@group(0) @binding(6) var<uniform> block: Block;
@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read> x_in: array<Stored>;
@group(0) @binding(10) var<storage, read> d_in: array<Stored>;
@group(0) @binding(11) var<storage, read_write> x_out: array<Stored>;
@group(0) @binding(12) var<storage, read_write> d_out: array<Stored>;

// Where to read x and d: element 0 is always zero.
fn source(i: i32) -> i32 {
    return select(i, 0, block.fresh != 0u);
}
