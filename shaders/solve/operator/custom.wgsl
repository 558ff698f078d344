#import common/sweep
#expects CELLS, REACH, operand, stencil_value

// A user's stencil, behind the interface of diffusion.wgsl. The stencil is linear, so an entry of its
// matrix is what it makes of a single 1.

// The coefficients, as planes.
@group(0) @binding(3) var<storage, read> weights: array<Stored>;

struct Row {
    index: i32,
}

struct Star {
    centre: Real,
}

var<private> cell: vec3<i32>;
var<private> cells: vec3<i32>;

var<private> here: i32;
// While `is_probing`, u is 1 at this offset and 0 elsewhere.
var<private> probe: vec3<i32>;
var<private> is_probing: bool;
var<private> overreach: bool;

// The test costs nothing where the offset is a constant.
fn index_at(offset: vec3<i32>) -> i32 {
    let is_beyond = any(offset < -REACH) | any(offset > REACH);
    overreach |= is_beyond;
    return here + select(offset.x + offset.y * tiles.pitch + offset.z * tiles.slice, 0, is_beyond);
}

fn neighbour(offset: vec3<i32>) -> Real {
    let i = index_at(offset);
    if is_probing {
        return real(f32(all(offset == probe)));
    }
    return operand(i);
}

fn coefficient_at(plane: i32, offset: vec3<i32>) -> Real {
    return widen(weights[index_at(offset) + plane * tiles.plane]);
}

fn evaluate(row: Row, probes: bool, offset: vec3<i32>) -> Real {
    // Set anew each time, as the user's code can write to them.
    let within = row.index - tiles.origin;
    let in_slice = within % tiles.slice;
    cell = tiles.offset + vec3(in_slice % tiles.pitch, in_slice / tiles.pitch, within / tiles.slice);
    cells = CELLS;
    here = row.index;
    is_probing = probes;
    probe = offset;
    return stencil_value();
}

const BOX = 2 * REACH + 1;

// The n-th offset within reach.
fn offset_of(n: i32) -> vec3<i32> {
    return vec3(n % BOX.x, n / BOX.x % BOX.y, n / BOX.x / BOX.y) - REACH;
}

fn load_row(i: i32) -> Row {
    return Row(i);
}

fn star_before(i: i32) -> Star {
    return Star();
}

fn next_star(below: Star, i: i32) -> Star {
    return Star(operand(i));
}

fn shift_of(row: Row) -> Real {
    return Real();
}

fn off_diagonal(row: Row) -> Real {
    var sum = Real();
    for (var n = 0; n < BOX.x * BOX.y * BOX.z; n++) {
        let offset = offset_of(n);
        sum = add(sum, choose(Real(), magnitude(evaluate(row, true, offset)), any(offset != vec3(0))));
    }
    return sum;
}

fn diagonal(row: Row) -> Real {
    return evaluate(row, true, vec3(0));
}

fn coupling_below(row: Row) -> Real {
    return neg(evaluate(row, true, vec3(0, -1, 0)));
}

fn apply(row: Row, u: Star) -> Real {
    return evaluate(row, false, vec3(0));
}

alias Terms = array<Real, TERMS>;
const TERMS = 1;

fn terms_of(row: Row, u: Star) -> Terms {
    return Terms(apply(row, u));
}

fn apply_magnitudes(row: Row, u: Star) -> Real {
    var sum = Real();
    for (var n = 0; n < BOX.x * BOX.y * BOX.z; n++) {
        let offset = offset_of(n);
        let entry = evaluate(row, true, offset);
        sum = mul_add(magnitude(entry), magnitude(operand(index_at(offset))), sum);
    }
    return sum;
}

fn has_overreached() -> bool {
    return overreach;
}
