// Face weights from the cells' conductivities, and a count of the cells that have a bad one.

@group(0) @binding(3) var<storage, read_write> weights: array<Stored>;
@group(0) @binding(8) var<storage, read> material: array<Stored>;

fn conductivity(i: i32) -> Real {
    if RESISTIVITY {
        return div(real(1.0), widen(material[i]));
    }
    return widen(material[i]);
}

fn mean(a: Real, b: Real) -> Real {
    let arithmetic = mul(real(0.5), add(a, b));
    if !HARMONIC || !is_positive(arithmetic) {
        return arithmetic;
    }
    // Not a b / arithmetic, whose product leaves the range long before the mean does.
    return mul(a, div(b, arithmetic));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var faults = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let here = conductivity(i);
        if !is_finite(widen(material[i])) || !is_finite(here) || is_positive(neg(here)) {
            faults[0] = real(1.0);
        }
        // The outer faces keep their zero: the sides are insulated.
        if walk.x > tiles.live.x {
            weights[i] = narrow(mul(widen(diffusion.per_x), mean(conductivity(i - 1), here)));
        }
        if y > tiles.live.y {
            weights[i + tiles.plane] = narrow(mul(widen(diffusion.per_y), mean(conductivity(i - tiles.pitch), here)));
        }
        i += tiles.pitch;
    }
    publish(tile, thread, faults);
}
