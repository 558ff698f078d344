#import solve/operator/star
#import solve/operator/velocities
#expects THREE_D

// The stencil of diffusion.wgsl, with what a velocity carries from the upwind cell. It always has a plane for s.
// Each face is applied as one flux, so that what leaves a cell enters its neighbour to the last bit.

@group(0) @binding(3) var<storage, read> weights: array<Stored>;

const FACES = select(4, 6, THREE_D);

// Its faces are in the order of the sides, low x first.
struct Row {
    conductances: array<Real, FACES>,
    outward: array<Real, FACES>,
    shift: Real,
}

fn load_row(i: i32) -> Row {
    var row = Row();
    for (var face = 0; face < 6; face++) { // unrolled
        if face < FACES {
            row.conductances[face % FACES] = widen(weights[face_index(i, face / 2, face % 2)]);
            row.outward[face % FACES] = outward_velocity(i, face / 2, face % 2);
        }
    }
    row.shift = widen(weights[i + FACES / 2 * tiles.plane]);
    return row;
}

alias Terms = array<Real, TERMS>;
const TERMS = FACES + 1;

// From the cell `below` a face to the one `above` it.
fn flux(conductance: Real, velocity: Real, below: Real, above: Real) -> Real {
    return mul_add(velocity, choose(above, below, is_positive(velocity)), mul(conductance, sub(below, above)));
}

fn terms_of(row: Row, u: Star) -> Terms {
    var terms = Terms();
    let below = array(u.west, u.south, u.down);
    let above = array(u.east, u.north, u.up);
    for (var axis = 0; axis < 3; axis++) { // unrolled
        let low = 2 * axis % FACES;
        if 2 * axis < FACES {
            terms[low] = neg(flux(row.conductances[low], neg(row.outward[low]), below[axis], u.centre));
            terms[low + 1] = flux(row.conductances[low + 1], row.outward[low + 1], u.centre, above[axis]);
        }
    }
    terms[FACES] = mul(row.shift, u.centre);
    return terms;
}

fn apply(row: Row, u: Star) -> Real {
    let terms = terms_of(row, u);
    var sum = add(add(terms[0], terms[1]), add(terms[2], terms[3]));
    if THREE_D {
        sum = add(sum, add(terms[FACES - 2], terms[FACES - 1]));
    }
    return add(sum, terms[FACES]);
}

// Over the faces, the sum of each one's conductance and of the velocity that has this `sign`, times `values`.
fn weighted(row: Row, sign: f32, values: array<Real, 6>) -> Real {
    var sum = Real();
    for (var face = 0; face < 6; face++) { // unrolled
        if face < FACES {
            let outward = row.outward[face % FACES];
            let carried = larger(choose(outward, neg(outward), sign < 0.0), Real());
            sum = mul_add(add(row.conductances[face % FACES], carried), magnitude(values[face]), sum);
        }
    }
    return sum;
}

fn ones() -> array<Real, 6> {
    let one = real(1.0);
    return array(one, one, one, one, one, one);
}

fn off_diagonal(row: Row) -> Real {
    return weighted(row, -1.0, ones());
}

fn diagonal(row: Row) -> Real {
    return add(row.shift, weighted(row, 1.0, ones()));
}

// What the diagonal has over the other entries, if anything.
fn shift_of(row: Row) -> Real {
    var divergence = add(add(row.outward[0], row.outward[1]), add(row.outward[2], row.outward[3]));
    if THREE_D {
        divergence = add(divergence, add(row.outward[FACES - 2], row.outward[FACES - 1]));
    }
    return larger(add(row.shift, divergence), Real());
}

// No block preconditioner takes this stencil.
fn coupling_below(row: Row) -> Real {
    return Real();
}

fn apply_magnitudes(row: Row, u: Star) -> Real {
    let others = weighted(row, -1.0, array(u.west, u.east, u.south, u.north, u.down, u.up));
    // An inflow through an open side has made the shift negative.
    return mul_add(add(magnitude(row.shift), weighted(row, 1.0, ones())), magnitude(u.centre), others);
}

fn has_overreached() -> bool {
    return false;
}
