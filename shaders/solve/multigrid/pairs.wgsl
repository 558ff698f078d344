#import solve/multigrid/patch
#expects PERIODIC

// How a level's cells make up the next level's, where all pairs along an axis merge or none does.

// 1 along the axes where the cell merges with its partner. Pairs start on even indices.
fn merged_at(fine: Patch, cell: vec3<i32>) -> vec3<i32> {
    return fine.merged;
}

fn parent_cell(fine: Patch, cell: vec3<i32>) -> vec3<i32> {
    return wrapped(cell, fine.cells) >> vec3<u32>(fine.merged);
}

// The index of the fine face under a coarse one, which is also that of a coarse cell's first child.
fn first_child(fine: Patch, coarse_cell: vec3<i32>) -> vec3<i32> {
    return min(coarse_cell << vec3<u32>(fine.merged), fine.cells);
}

// Twice the distance between the centres on both sides, along each axis, at the faces of these indices.
fn gaps(p: Patch, face: vec3<i32>) -> vec3<f32> {
    let below = select(widths(p, face - 1), select(vec3(0.0), p.last_width, PERIODIC), face == vec3(0));
    let above = select(widths(p, face), select(vec3(0.0), widths(p, vec3(0)), PERIODIC), face == p.cells);
    return below + above;
}

// The gap at the fine face under a coarse one, over the gap at the coarse face.
fn gap_ratios(fine: Patch, coarse: Patch, face: vec3<i32>) -> vec3<f32> {
    return gaps(fine, first_child(fine, face)) / gaps(coarse, face);
}
