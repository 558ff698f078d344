#expects Row

// For a stencil that the geometric cycle does not take. See jumps.wgsl.
fn has_jump(row: Row, cell: vec3<i32>) -> bool {
    return false;
}
