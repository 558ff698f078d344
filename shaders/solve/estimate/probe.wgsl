#import common/hash
#import solve/operator/outflow
#expects AXES, THREADS

// What rounding might have done to the right-hand side, the velocities and the residual, over epsilon.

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
@group(0) @binding(11) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read> residual: array<Stored>;
@group(0) @binding(10) var<storage, read_write> output: array<Stored>;

// A random number from -1 to 1.
fn share_for(key: u32) -> Real {
    return real(2.0 * hashed(key + (draw.seed << 23u)) - 1.0);
}

// Numbers with the same digits are rounded alike, wherever they are.
fn rounding_of(value: Real) -> Real {
    let scaled = mul(value, widen(draw.factor));
    return mul(scaled, share_for(bitcast<u32>(single(scaled)) & 0x7fffffu));
}

// A face's key is the same from both sides, as is the rounding of the face's flux.
fn key_of_face(cell: vec3<i32>, axis: i32, end: i32) -> u32 {
    var above = cell[axis] + end;
    above = select(above, 0, above == axes[axis].cells && axes[axis].ends[1].kind == PERIODIC);
    return key_of(select(cell, vec3(above), vec3(axis) == vec3(0, 1, 2))) + 0x51ed27u * u32(axis + 1);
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
                    let flux = times_area(value_on_side(cell, axis, end), cell, axis);
                    sum = add(sum, rounding_of(div(flux, widen(axes[axis].spacing))));
                }
                if ADVECTS {
                    let carried = carried_out(cell, i, axis, end, value_beyond(cell, i, axis, end));
                    sum = mul_add(mul(carried, widen(draw.factor)), share_for(key_of_face(cell, axis, end)), sum);
                }
            }
        }
        output[i] = narrow(choose(sum, Real(), is_held(i)));
        i += tiles.pitch;
    }
}
