#import common/publish
#import grid/volumes
#import solve/operator/sides
#expects AXES, EXPONENTIAL, THREADS

// Scales the caller's velocities as the weights are, and if EXPONENTIAL takes from each weight what upwinding adds.
// Its maxima are those of `Velocity::form` in src/solve/operator/velocity.rs.

@group(0) @binding(3) var<storage, read_write> weights: array<Stored>;
@group(0) @binding(14) var<storage, read_write> velocities: array<Stored>;

// From this Peclet number on, less than 1e-26 of a weight is left, and that counts as none.
const MOST_PECLET = 64.0;
const HALVINGS = 8;

// (exp(x) - 1) / x, for x from 0 to MOST_PECLET.
fn growth(x: Real) -> Real {
    var y = mul(x, real(1.0 / f32(1 << HALVINGS)));
    var ratio = real(1.0);
    for (var n = 14; n > 1; n--) {
        ratio = mul_add(div(y, real(f32(n))), ratio, real(1.0));
    }
    for (var n = 0; n < HALVINGS; n++) {
        ratio = mul(ratio, mul_add(mul(real(0.5), y), ratio, real(1.0)));
        y = add(y, y);
    }
    return ratio;
}

fn fitted(weight: Real, speed: Real) -> Real {
    if at_most(mul(real(MOST_PECLET), weight), speed) {
        return Real();
    }
    return div(weight, growth(div(speed, weight)));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var seen = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let cell = cell_of(walk, y);
        let is_last = is_last_of(walk, y);
        for (var axis = 0; axis < AXES; axis++) { // unrolled
            for (var end = 0; end <= i32(is_last[axis]); end++) {
                let face = face_index(i, axis, end);
                var given = widen(velocities[face]);
                if end == 1 && cell[axis] == axes[axis].cells - 1 {
                    let last = along_side(axes[axis].ends[1].velocities, cell, axis);
                    given = choose(given, last, is_outer(cell, axis, 1));
                    seen[0] = choose(real(1.0), seen[0], is_finite(last));
                    seen[1] = larger(seen[1], magnitude(sub(last, given)));
                }
                let velocity = div(times_area(given, cell, axis), widen(axes[axis].spacing));
                let speed = magnitude(velocity);
                velocities[face] = narrow(velocity);
                seen[0] = choose(real(1.0), seen[0], is_finite(velocity));
                seen[2] = larger(seen[2], magnitude(given));
                seen[3] = larger(seen[3], speed);
                if is_outer(cell, axis, end) && axes[axis].ends[end].kind != DIRICHLET {
                    seen[4] = larger(seen[4], choose(velocity, neg(velocity), end == 1));
                } else if is_positive(speed) {
                    if EXPONENTIAL {
                        weights[face] = narrow(fitted(widen(weights[face]), speed));
                    }
                    seen[5] = choose(real(1.0), seen[5], is_positive(widen(weights[face])));
                }
            }
        }
        i += tiles.pitch;
    }
    publish(tile, thread, seen);
}
