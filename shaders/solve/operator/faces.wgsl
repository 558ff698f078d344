#import common/publish
#import grid/volumes
#import solve/operator/sides
#expects AXES, GIVEN, HARMONIC, ISOTROPIC, RESISTIVITY, ROBINS, THREADS

// Face weights from the conductivities in `material`. It has one plane if ISOTROPIC, or else one for each axis.
// GIVEN has a bit for each axis whose plane is of the cells' low faces, and RESISTIVITY for each that holds 1/k.
// Its maxima are those of `DiffusionBuilder::form_faces` in src/solve/operator/diffusion/faces.rs.

@group(0) @binding(3) var<storage, read_write> weights: array<Stored>;
@group(0) @binding(8) var<storage, read> material: array<Stored>;

fn has_bit(mask: u32, axis: i32) -> bool {
    return ((mask >> u32(axis)) & 1u) != 0u;
}

fn material_at(i: i32, axis: i32) -> Real {
    return widen(material[i + select(axis * tiles.plane, 0, ISOTROPIC)]);
}

fn conductivity(i: i32, axis: i32) -> Real {
    if has_bit(RESISTIVITY, axis) {
        return div(real(1.0), material_at(i, axis));
    }
    return material_at(i, axis);
}

fn conducts(i: i32, axis: i32) -> bool {
    return is_positive(material_at(i, axis));
}

struct Face {
    // The face's k over the distance that it spans, in mean widths. That of a side is taken for a whole cell's.
    conductivity: Real,
    // Whether the caller's numbers make that positive.
    is_open: bool,
}

fn harmonic_mean(a: Real, b: Real) -> Real {
    let arithmetic = mul(real(0.5), add(a, b));
    if !is_positive(arithmetic) {
        return arithmetic;
    }
    // Not a b / arithmetic, whose product leaves the range long before the mean does.
    return mul(choose(b, a, at_most(a, b)), div(larger(a, b), arithmetic));
}

// `k` over the mean width of two cells along `axis`.
fn over_width(k: Real, axis: i32, first: i32, second: i32) -> Real {
    if UNEVEN {
        return div(k, mul(real(0.5), add(relative_width(axis, first), relative_width(axis, second))));
    }
    return k;
}

// `at` is the index of the cell above the face, along `axis`.
fn inner_face(i: i32, axis: i32, end: i32, at: i32) -> Face {
    if has_bit(GIVEN, axis) {
        let k = widen(material[face_index(i, axis, end)]);
        return Face(over_width(k, axis, at - 1, at), is_positive(k));
    }
    let above = i + end * stride_along(axis);
    let below = above - stride_along(axis);
    let sides = vec2(conducts(below, axis), conducts(above, axis));
    let k = array(conductivity(below, axis), conductivity(above, axis));
    if HARMONIC {
        return Face(harmonic_mean(over_width(k[0], axis, at - 1, at - 1), over_width(k[1], axis, at, at)), all(sides));
    }
    return Face(over_width(mul(real(0.5), add(k[0], k[1])), axis, at - 1, at), any(sides));
}

fn last_face(cell: vec3<i32>, axis: i32) -> Real {
    return along_side(axes[axis].ends[1].conductivities, cell, axis);
}

// On a periodic axis the last face must be the first face again. The host names the face, and allows less.
fn is_last_face_usable(cell: vec3<i32>, i: i32, axis: i32) -> bool {
    let k = last_face(cell, axis);
    let first = choose(k, widen(material[face_index(i, axis, 1)]), axes[axis].ends[1].kind == PERIODIC);
    return is_finite(k) & !is_positive(neg(k)) & at_most(magnitude(sub(k, first)), mul(real(0x1p-21), k));
}

fn outer_face(cell: vec3<i32>, i: i32, axis: i32, end: i32) -> Face {
    var face = Face(conductivity(i, axis), conducts(i, axis));
    if has_bit(GIVEN, axis) && end == 1 {
        let k = last_face(cell, axis);
        face = Face(k, is_positive(k));
    }
    face.conductivity = over_width(face.conductivity, axis, cell[axis], cell[axis]);
    return face;
}

// Half a cell of this weight in series with a side's transfer, as the weight of a whole cell.
fn with_transfer(weight: Real, transfer: Real, cell: vec3<i32>, axis: i32) -> Real {
    let film = div(times_area(transfer, cell, axis), widen(axes[axis].spacing));
    if !is_finite(add(film, film)) {
        return weight;
    }
    return mul(real(0.25), harmonic_mean(add(weight, weight), film));
}

const BAD_CONDUCTIVITY = 2.0;
const UNDERFLOW = 1.0;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var seen = Sums();
    var fault = 0.0;
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let is_last = is_last_of(walk, y);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            if axis == 0 || !ISOTROPIC {
                let here = conductivity(i, axis);
                if !is_finite(material_at(i, axis)) || !is_finite(here) || is_positive(neg(here)) {
                    fault = BAD_CONDUCTIVITY;
                }
            }
            if has_bit(GIVEN, axis) && cell[axis] == axes[axis].cells - 1 && !is_last_face_usable(cell, i, axis) {
                fault = BAD_CONDUCTIVITY;
            }
            // A high face is the next cell's low one, if there is a next.
            for (var end = 0; end <= i32(is_last[axis]); end++) {
                let side = axes[axis].ends[end];
                let is_on_side = is_outer(cell, axis, end);
                var face = Face();
                if is_on_side {
                    face = outer_face(cell, i, axis, end);
                } else if axes[axis].cells > 1 {
                    face = inner_face(i, axis, end, cell[axis] + end);
                }
                var weight = Real();
                if select(axes[axis].cells > 1, side.kind != NEUMANN, is_on_side) {
                    weight = mul(mul(face.conductivity, widen(axes[axis].per_spacing)), widen(axes[axis].per_spacing_again));
                    weight = times_area(weight, cell, axis);
                    let is_robin = ROBINS && is_on_side && side.kind == ROBIN;
                    if is_robin {
                        let transfer = along_side(side.transfers, cell, axis);
                        weight = with_transfer(weight, transfer, cell, axis);
                        face.is_open &= is_positive(transfer);
                    }
                    let resistance = div(real(1.0), weight);
                    if is_positive(weight) && is_finite(resistance) {
                        if is_robin {
                            seen[6] = larger(seen[6], resistance);
                        } else {
                            seen[3 + axis] = larger(seen[3 + axis], resistance);
                        }
                    } else {
                        seen[1] = real(1.0);
                        fault = max(fault, select(0.0, UNDERFLOW, face.is_open));
                    }
                } else if is_on_side && side.values >= 0 && !face.is_open {
                    // No flux crosses a wall.
                    side_values[side.values + place_on_side(cell, axis)] = Stored();
                }
                if is_on_side {
                    // A side is half a cell away.
                    weight = add(weight, weight);
                    seen[2] = larger(seen[2], weight);
                }
                weights[face_index(i, axis, end)] = narrow(weight);
            }
        }
        i += tiles.pitch;
    }
    seen[0] = real(fault);
    publish(tile, thread, seen);
}
