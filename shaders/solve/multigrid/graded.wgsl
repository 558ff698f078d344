#import solve/multigrid/patch

// The functions of pairs.wgsl for uneven cells, of which only the thin ones merge.

// For each index, three words of each kind: one for each axis. See `table` in src/solve/multigrid/grading.rs.
@group(0) @binding(14) var<storage, read> grading: array<i32>;

const PARENTS = 0;
const ARE_MERGED = 3;
const FIRST_CHILDREN = 6;
const GAP_RATIOS = 9;

fn looked_up(fine: Patch, kind: i32, index: vec3<i32>) -> vec3<i32> {
    let at = 12 * clamp(index, vec3(0), fine.cells) + kind;
    return vec3(grading[at.x], grading[at.y + 1], grading[at.z + 2]);
}

fn merged_at(fine: Patch, cell: vec3<i32>) -> vec3<i32> {
    return looked_up(fine, ARE_MERGED, cell);
}

fn parent_cell(fine: Patch, cell: vec3<i32>) -> vec3<i32> {
    return looked_up(fine, PARENTS, wrapped(cell, fine.cells));
}

fn first_child(fine: Patch, coarse_cell: vec3<i32>) -> vec3<i32> {
    return looked_up(fine, FIRST_CHILDREN, coarse_cell);
}

fn gap_ratios(fine: Patch, coarse: Patch, face: vec3<i32>) -> vec3<f32> {
    return bitcast<vec3<f32>>(looked_up(fine, GAP_RATIOS, face));
}
