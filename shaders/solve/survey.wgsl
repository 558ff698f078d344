// Maxima over the matrix: Gershgorin's bound, the shift, and 1 for a row that cannot be used.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let one = real(1.0);
    var most = Sums();
    var i = walk.index;
    for (var y = walk.first; y < walk.end; y++) {
        let row = load_row(i);
        let bound = apply_magnitudes(row, Star(one, one, one, one, one));
        most[0] = larger(most[0], bound);
        most[1] = larger(most[1], shift_of(row));
        if !is_finite(bound) || is_positive(neg(shift_of(row))) {
            most[2] = one;
        }
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
