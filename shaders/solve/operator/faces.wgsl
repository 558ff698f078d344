#import common/publish
#import solve/operator/sides
#expects AXES, GIVEN, HARMONIC, ISOTROPIC, RESISTIVITY, THREADS

// Face weights from the conductivities in `material`. It has one plane if ISOTROPIC, or else one for each axis.
// GIVEN has a bit for each axis whose plane is of the cells' low faces, and RESISTIVITY for each that holds 1/k.
// It notes a bad conductivity, a closed face between cells, and an open Dirichlet face.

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

fn mean(a: Real, b: Real) -> Real {
    let arithmetic = mul(real(0.5), add(a, b));
    if !HARMONIC || !is_positive(arithmetic) {
        return arithmetic;
    }
    // Not a b / arithmetic, whose product leaves the range long before the mean does.
    return mul(a, div(b, arithmetic));
}

fn inner_weight(i: i32, axis: i32, end: i32) -> Real {
    let per_square = widen(axes[axis].per_square);
    if has_bit(GIVEN, axis) {
        return mul(per_square, widen(material[face_index(i, axis, end)]));
    }
    let above = i + end * stride_along(axis);
    return mul(per_square, mean(conductivity(above - stride_along(axis), axis), conductivity(above, axis)));
}

fn outer_weight(cell: vec3<i32>, i: i32, axis: i32, end: i32) -> Real {
    let side = axes[axis].ends[end];
    var k = conductivity(i, axis);
    if has_bit(GIVEN, axis) && end == 1 {
        k = widen(side_values[side.conductivities + place_on_side(cell, axis)]);
    }
    if side.kind == DIRICHLET {
        // The value is half a cell away.
        return mul(widen(axes[axis].per_square), add(k, k));
    }
    // No flux crosses a wall.
    if side.values >= 0 && !is_positive(k) {
        side_values[side.values + place_on_side(cell, axis)] = Stored();
    }
    return Real();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var seen = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let is_last = vec3(walk.x, y, walk.z) + 1 == vec3(tiles.extent, tiles.slices);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            if axis == 0 || !ISOTROPIC {
                let here = conductivity(i, axis);
                if !is_finite(material_at(i, axis)) || !is_finite(here) || is_positive(neg(here)) {
                    seen[0] = real(1.0);
                }
            }
            // A high face is the next cell's low one, if there is a next.
            for (var end = 0; end <= i32(is_last[axis]); end++) {
                var weight = Real();
                if is_outer(cell, axis, end) {
                    weight = outer_weight(cell, i, axis, end);
                    seen[2] = larger(seen[2], weight);
                } else if axes[axis].cells > 1 {
                    weight = inner_weight(i, axis, end);
                    seen[1] = larger(seen[1], real(f32(!is_positive(weight))));
                }
                weights[face_index(i, axis, end)] = narrow(weight);
            }
        }
        i += tiles.pitch;
    }
    publish(tile, thread, seen);
}
