#import common/sweep
#import solve/operator/diffusion | solve/operator/advection | solve/operator/custom
#import solve/operator/no_operand
#expects DIAGONAL_WEIGHT, RUN, THREADS

// Factors the preconditioner: the reciprocal pivots of each run of RUN cells along y.
// On entry `pivots` holds whatever is to be added to the diagonal.

@group(0) @binding(4) var<storage, read_write> pivots: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let walk = walk_of(tile_of(group), thread);
    var below = Real();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let row = load_row(i);
        var pivot = mul_add(real(DIAGONAL_WEIGHT), diagonal(row), widen(pivots[i]));
        if y % RUN != 0 {
            pivot = sub(pivot, mul(coupling_below(row), mul(coupling_below(row), below)));
        }
        // A cell that is coupled to nothing gets no correction.
        below = choose(Real(), div(real(1.0), pivot), is_positive(pivot));
        pivots[i] = narrow(below);
        i += tiles.pitch;
    }
}
