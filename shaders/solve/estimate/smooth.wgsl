#import common/publish
#import solve/operator/diffusion | solve/operator/advection
#expects THREADS

// A damped Jacobi step on A x = r, with the largest |x| and |r - A x| before it.

@group(0) @binding(8) var<storage, read> residual: array<Stored>;
@group(0) @binding(9) var<storage, read> input: array<Stored>;
@group(0) @binding(10) var<storage, read_write> output: array<Stored>;

const DAMPING = 0.8;

fn operand(i: i32) -> Real {
    return widen(input[i]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    var most = Sums();
    var i = walk.index;
    var star = star_before(i);
    for (var y = walk.first; y < walk.end; y++) {
        star = next_star(star, i);
        let row = load_row(i);
        let left = sub(widen(residual[i]), apply(row, star));
        // A held cell has no diagonal.
        let change = choose(Real(), div(left, diagonal(row)), is_positive(diagonal(row)));
        output[i] = narrow(mul_add(real(DAMPING), change, star.centre));
        most[0] = larger(most[0], magnitude(star.centre));
        most[1] = larger(most[1], magnitude(left));
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
