#import common/publish
#import solve/operator/diffusion | solve/operator/advection | solve/operator/custom
#import solve/operator/jumps | solve/operator/no_jumps
#import solve/operator/no_operand
#expects THREADS

// Maxima over the matrix, in the order of `Survey::take` in src/solve/operator/survey.rs.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let one = real(1.0);
    var most = Sums();
    var fault = 0.0;
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let row = load_row(i);
        let centre = diagonal(row);
        let bound = add(magnitude(centre), off_diagonal(row));
        most[0] = larger(most[0], bound);
        if is_positive(centre) {
            most[1] = larger(most[1], div(bound, centre));
            most[2] = larger(most[2], div(one, centre));
        }
        most[3] = larger(most[3], shift_of(row));
        if is_positive(shift_of(row)) {
            most[5] = larger(most[5], div(one, shift_of(row)));
        } else {
            most[4] = one;
        }
        if has_jump(row, cell_of(walk, y)) {
            most[6] = one;
        }
        if !is_finite(bound) || is_positive(neg(shift_of(row))) {
            fault = 2.0;
        } else if is_positive(bound) && !is_positive(centre) {
            fault = max(fault, 1.0);
        }
        i += tiles.pitch;
    }
    most[7] = real(select(fault, 3.0, has_overreached()));
    publish(tile, thread, most);
}
