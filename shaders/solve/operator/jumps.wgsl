#import solve/operator/diffusion
#import solve/operator/sides

// Whether two opposite faces of a cell differ by more than coarse cells can stand for.

// A jump of 4,000 in k makes them differ by this much.
const JUMP = 2000.0;

// A wall is no jump, and nor is a Robin side.
fn is_jump(faces: array<Real, 2>, shift: Real, cell: vec3<i32>, axis: i32) -> bool {
    let end = i32(at_most(faces[1], faces[0]));
    let weak = choose(faces[0], faces[1], end == 1);
    let is_robin = is_outer(cell, axis, end) && axes[axis].ends[end].kind == ROBIN;
    return is_positive(weak) && !is_robin && !at_most(larger(faces[0], faces[1]), mul_add(real(JUMP), weak, shift));
}

fn has_jump(row: Row, cell: vec3<i32>) -> bool {
    let shift = shift_of(row);
    return is_jump(array(row.west, row.east), shift, cell, 0) || is_jump(array(row.south, row.north), shift, cell, 1)
        || is_jump(array(row.down, row.up), shift, cell, 2);
}
