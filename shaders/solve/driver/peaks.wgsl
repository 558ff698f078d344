#import common/publish
#import solve/operator/diffusion | solve/operator/advection | solve/operator/custom
#expects THREADS

// The largest residual and the largest |A| |u| + |b|, from which the host picks a scale that keeps
// sums of squares in range.

@group(0) @binding(8) var<storage, read> rhs: array<Stored>;
@group(0) @binding(9) var<storage, read> solution: array<Stored>;

fn operand(i: i32) -> Real {
    return widen(solution[i]);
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
        let b = widen(rhs[i]);
        most[0] = larger(most[0], magnitude(sub(b, apply(row, star))));
        most[1] = larger(most[1], add(magnitude(b), apply_magnitudes(row, star)));
        i += tiles.pitch;
    }
    publish(tile, thread, most);
}
