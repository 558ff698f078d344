#import common/hash
#import solve/operator/sides
#expects AXES, THREADS

// What rounding might have done to the right-hand side and the residual, over epsilon.

// Mirrors `Draw` in src/solve/estimate/probe.rs.
struct Draw {
    @size(8) factor: Stored,
    // What underflow may take from a cell, in the output's units.
    @size(8) underflow: Stored,
    @size(8) residual_factor: Stored,
    seed: u32,
    unused: u32,
}

@group(0) @binding(2) var<uniform> draw: Draw;
@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read> residual: array<Stored>;
@group(0) @binding(10) var<storage, read_write> output: array<Stored>;

// From -1 to 1.
fn share_for(key: u32) -> Real {
    return real(2.0 * hashed(key + (draw.seed << 23u)) - 1.0);
}

// Numbers with the same digits are rounded alike, wherever they are.
fn rounding_of(value: Real) -> Real {
    let scaled = mul(value, widen(draw.factor));
    return mul(scaled, share_for(bitcast<u32>(single(scaled)) & 0x7fffffu));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        var sum = add(rounding_of(widen(rhs[i])), widen(draw.underflow));
        let r = mul(widen(residual[i]), widen(draw.residual_factor));
        sum = mul_add(r, share_for(key_of(cell)), sum);
        // A flux through a side may have cancelled f, and left its rounding.
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end < 2; end++) {
                if is_outer(cell, axis, end) && axes[axis].ends[end].kind == NEUMANN {
                    sum = add(sum, rounding_of(div(value_on_side(cell, axis, end), widen(axes[axis].spacing))));
                }
            }
        }
        output[i] = narrow(sum);
        i += tiles.pitch;
    }
}
