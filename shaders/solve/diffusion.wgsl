// The diffusion operator's stencil: (A u)_a = s_a u_a + sum over neighbours c of g_ac (u_a - u_c).
//
// `weights` holds one plane for the faces on each cell's low x side, one for its low y side and, if
// SHIFT_FIELD, one for s. The faces on the grid's high sides belong to its ghost cells.

@group(0) @binding(3) var<storage, read> weights: array<Stored>;

// One row of the matrix.
struct Row {
    west: Real,
    east: Real,
    south: Real,
    north: Real,
    shift: Real,
}

// A field's values round one cell.
struct Star {
    centre: Real,
    west: Real,
    east: Real,
    south: Real,
    north: Real,
}

fn load_row(i: i32) -> Row {
    let j = i + tiles.plane;
    var row = Row(widen(weights[i]), widen(weights[i + 1]), widen(weights[j]), widen(weights[j + tiles.pitch]), Real());
    if SHIFT_FIELD {
        row.shift = widen(weights[j + tiles.plane]);
    }
    return row;
}

// The same row, taking what it shares with the row below from there, which saves registers.
fn stacked(row: Row, below: Row) -> Row {
    return Row(row.west, row.east, below.north, row.north, row.shift);
}

fn shift_of(row: Row) -> Real {
    if SHIFT_FIELD {
        return row.shift;
    }
    return widen(diffusion.shift);
}

fn diagonal(row: Row) -> Real {
    return add(shift_of(row), add(add(row.west, row.east), add(row.south, row.north)));
}

// Differences first: a uniform field then gives exactly s u, however large the weights are.
fn apply(row: Row, u: Star) -> Real {
    var sum = mul(shift_of(row), u.centre);
    sum = mul_add(row.south, sub(u.centre, u.south), sum);
    sum = mul_add(row.west, sub(u.centre, u.west), sum);
    sum = mul_add(row.east, sub(u.centre, u.east), sum);
    return mul_add(row.north, sub(u.centre, u.north), sum);
}

// |A| |u|, which scales the rounding in a residual.
fn apply_magnitudes(row: Row, u: Star) -> Real {
    var sum = mul(diagonal(row), magnitude(u.centre));
    sum = mul_add(row.south, magnitude(u.south), sum);
    sum = mul_add(row.west, magnitude(u.west), sum);
    sum = mul_add(row.east, magnitude(u.east), sum);
    return mul_add(row.north, magnitude(u.north), sum);
}
