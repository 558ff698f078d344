#import stencil/interface
#expects THREADS, conclude, visit

// Calls `visit` for each cell, from one place, so that a cell's bits do not depend on its tile.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    let walk = walk_of(tile, thread);
    let end = select(walk.first, walk.end, clock.is_stopped == 0u);
    here = walk.index;
    for (var y = walk.first; y < end; y++) {
        // The user's code can write to these variables, so each cell sets them anew.
        dt = widen(clock.dt);
        time = add(widen(clock.start_time), widen(clock.elapsed));
        locate(cell_of(walk, y));
        halocline_load_parameters();
        visit();
        here += tiles.pitch;
    }
    conclude(tile, thread);
}
