#import common/sweep
#expects THREADS

// What rounding might have done to the right-hand side, over epsilon. Numbers with the same digits are rounded
// alike, so a cell's share follows from its digits, and not from its place.

// Mirrors `Draw` in src/solve/estimate/probe.rs.
struct Draw {
    @size(8) factor: Stored,
    // What underflow may take from a cell, in the output's units.
    @size(8) underflow: Stored,
    seed: u32,
    unused: u32,
    unused_too: vec2<u32>,
}

@group(0) @binding(2) var<uniform> draw: Draw;
@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read_write> output: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let b = mul(widen(rhs[i]), widen(draw.factor));
        var bits = ((bitcast<u32>(single(b)) & 0x7fffffu) | (draw.seed << 23u)) * 0x9e3779b9u;
        bits = (bits ^ (bits >> 15u)) * 0x85ebca6bu;
        bits = (bits ^ (bits >> 13u)) * 0xc2b2ae35u;
        let share = f32(bits >> 8u) * 0x1p-23 - 1.0;
        output[i] = narrow(mul_add(b, real(share), widen(draw.underflow)));
        i += tiles.pitch;
    }
}
