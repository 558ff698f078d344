#import solve/operator/star
#expects SHIFT_FIELD, THREE_D

// The diffusion operator's stencil: (A u)_a = s_a u_a + sum over neighbours c of g_ac (u_a - u_c).
//
// `weights` holds a plane for the faces on each cell's low x side, one for its low y side, one for its
// low z side if THREE_D, and one for s if SHIFT_FIELD. The faces on the grid's high sides belong to its
// ghost cells. Beyond a side u is zero.

@group(0) @binding(2) var<uniform> uniform_shift: Stored;
@group(0) @binding(3) var<storage, read> weights: array<Stored>;

// One row of the matrix.
struct Row {
    west: Real,
    east: Real,
    south: Real,
    north: Real,
    down: Real,
    up: Real,
    shift: Real,
}

fn load_row(i: i32) -> Row {
    var row = Row();
    row.west = widen(weights[i]);
    row.east = widen(weights[i + 1]);
    var j = i + tiles.plane;
    row.south = widen(weights[j]);
    row.north = widen(weights[j + tiles.pitch]);
    if THREE_D {
        j += tiles.plane;
        row.down = widen(weights[j]);
        row.up = widen(weights[j + tiles.slice]);
    }
    if SHIFT_FIELD {
        row.shift = widen(weights[j + tiles.plane]);
    }
    return row;
}

// `row`, with the face that it shares with `below` taken from there, which saves registers.
fn stacked(row: Row, below: Row) -> Row {
    var joined = row;
    joined.south = below.north;
    return joined;
}

fn shift_of(row: Row) -> Real {
    if SHIFT_FIELD {
        return row.shift;
    }
    return widen(uniform_shift);
}

// The sum of the magnitudes of the row's other entries.
fn off_diagonal(row: Row) -> Real {
    let flat = add(add(row.west, row.east), add(row.south, row.north));
    if THREE_D {
        return add(flat, add(row.down, row.up));
    }
    return flat;
}

fn diagonal(row: Row) -> Real {
    return add(shift_of(row), off_diagonal(row));
}

// Minus the entry for the cell before along y.
fn coupling_below(row: Row) -> Real {
    return row.south;
}

// Differences first: a uniform field then gives exactly s u, however large the weights are.
fn apply(row: Row, u: Star) -> Real {
    var sum = mul(shift_of(row), u.centre);
    if THREE_D {
        sum = mul_add(row.down, sub(u.centre, u.down), sum);
        sum = mul_add(row.up, sub(u.centre, u.up), sum);
    }
    sum = mul_add(row.south, sub(u.centre, u.south), sum);
    sum = mul_add(row.west, sub(u.centre, u.west), sum);
    sum = mul_add(row.east, sub(u.centre, u.east), sum);
    return mul_add(row.north, sub(u.centre, u.north), sum);
}

alias Terms = array<Real, TERMS>;
const TERMS = select(5, 7, THREE_D);

// What `apply` adds up. A face's flux is rounded alike in its two cells, so that the grid loses nothing.
fn terms_of(row: Row, u: Star) -> Terms {
    var terms = Terms();
    if THREE_D {
        terms[TERMS - 2] = mul(row.down, sub(u.centre, u.down));
        terms[TERMS - 1] = neg(mul(row.up, sub(u.up, u.centre)));
    }
    terms[0] = mul(shift_of(row), u.centre);
    terms[1] = mul(row.west, sub(u.centre, u.west));
    terms[2] = neg(mul(row.east, sub(u.east, u.centre)));
    terms[3] = mul(row.south, sub(u.centre, u.south));
    terms[4] = neg(mul(row.north, sub(u.north, u.centre)));
    return terms;
}

// |A| |u|, which scales the rounding in a residual.
fn apply_magnitudes(row: Row, u: Star) -> Real {
    var sum = mul(diagonal(row), magnitude(u.centre));
    if THREE_D {
        sum = mul_add(row.down, magnitude(u.down), sum);
        sum = mul_add(row.up, magnitude(u.up), sum);
    }
    sum = mul_add(row.south, magnitude(u.south), sum);
    sum = mul_add(row.west, magnitude(u.west), sum);
    sum = mul_add(row.east, magnitude(u.east), sum);
    return mul_add(row.north, magnitude(u.north), sum);
}

// Only a user's stencil can read beyond its reach.
fn has_overreached() -> bool {
    return false;
}
