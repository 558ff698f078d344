#import solve/operator/star
#import solve/operator/velocities
#expects THREE_D

// The stencil of diffusion.wgsl, with what a velocity carries from the upwind cell. It always has a plane for s.
// Each face is applied as one flux, so that what leaves a cell enters its neighbour to the last bit.

@group(0) @binding(3) var<storage, read> weights: array<Stored>;

// A face's velocity is positive along its axis.
struct Face {
    conductance: Real,
    velocity: Real,
}

struct Row {
    west: Face,
    east: Face,
    south: Face,
    north: Face,
    down: Face,
    up: Face,
    shift: Real,
}

fn load_face(i: i32, axis: i32, end: i32) -> Face {
    let at = face_index(i, axis, end);
    return Face(widen(weights[at]), widen(velocities[at]));
}

fn load_row(i: i32) -> Row {
    var row = Row(load_face(i, 0, 0), load_face(i, 0, 1), load_face(i, 1, 0), load_face(i, 1, 1), Face(), Face(), Real());
    if THREE_D {
        row.down = load_face(i, 2, 0);
        row.up = load_face(i, 2, 1);
    }
    row.shift = widen(weights[i + select(2, 3, THREE_D) * tiles.plane]);
    return row;
}

// From the cell `below` a face to the one `above` it.
fn flux(face: Face, below: Real, above: Real) -> Real {
    let upwind = choose(above, below, is_positive(face.velocity));
    return mul_add(face.velocity, upwind, mul(face.conductance, sub(below, above)));
}

alias Terms = array<Real, TERMS>;
const TERMS = select(5, 7, THREE_D);

fn terms_of(row: Row, u: Star) -> Terms {
    var terms = Terms();
    if THREE_D {
        terms[TERMS - 2] = neg(flux(row.down, u.down, u.centre));
        terms[TERMS - 1] = flux(row.up, u.centre, u.up);
    }
    terms[0] = mul(row.shift, u.centre);
    terms[1] = neg(flux(row.west, u.west, u.centre));
    terms[2] = flux(row.east, u.centre, u.east);
    terms[3] = neg(flux(row.south, u.south, u.centre));
    terms[4] = flux(row.north, u.centre, u.north);
    return terms;
}

fn apply(row: Row, u: Star) -> Real {
    let terms = terms_of(row, u);
    var sum = add(add(terms[1], terms[2]), add(terms[3], terms[4]));
    if THREE_D {
        sum = add(sum, add(terms[TERMS - 2], terms[TERMS - 1]));
    }
    return add(sum, terms[0]);
}

// The weight with which a face takes u from the cell below it to the one above, and the other way.
fn upward(face: Face) -> Real {
    return add(face.conductance, choose(Real(), face.velocity, is_positive(face.velocity)));
}

fn downward(face: Face) -> Real {
    return upward(Face(face.conductance, neg(face.velocity)));
}

// What all the faces take out of the cell, for a u of 1.
fn outflow(row: Row) -> Real {
    let flat = add(add(downward(row.west), upward(row.east)), add(downward(row.south), upward(row.north)));
    if THREE_D {
        return add(flat, add(downward(row.down), upward(row.up)));
    }
    return flat;
}

// What all the faces bring in, for the magnitudes of `u`.
fn inflow(row: Row, u: Star) -> Real {
    var sum = mul(upward(row.west), magnitude(u.west));
    if THREE_D {
        sum = mul_add(upward(row.down), magnitude(u.down), sum);
        sum = mul_add(downward(row.up), magnitude(u.up), sum);
    }
    sum = mul_add(downward(row.east), magnitude(u.east), sum);
    sum = mul_add(upward(row.south), magnitude(u.south), sum);
    return mul_add(downward(row.north), magnitude(u.north), sum);
}

fn off_diagonal(row: Row) -> Real {
    let one = real(1.0);
    return inflow(row, Star(one, one, one, one, one, one, one));
}

fn diagonal(row: Row) -> Real {
    return add(row.shift, outflow(row));
}

// What the diagonal has over the other entries, if anything.
fn shift_of(row: Row) -> Real {
    var divergence = add(sub(row.east.velocity, row.west.velocity), sub(row.north.velocity, row.south.velocity));
    if THREE_D {
        divergence = add(divergence, sub(row.up.velocity, row.down.velocity));
    }
    return larger(add(row.shift, divergence), Real());
}

// No block preconditioner takes this stencil.
fn coupling_below(row: Row) -> Real {
    return Real();
}

fn apply_magnitudes(row: Row, u: Star) -> Real {
    // An inflow through an open side has made the shift negative.
    return mul_add(add(magnitude(row.shift), outflow(row)), magnitude(u.centre), inflow(row, u));
}

fn has_overreached() -> bool {
    return false;
}
