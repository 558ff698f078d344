// Cells of one size. See uneven.wgsl.

const UNEVEN = false;

fn relative_width(axis: i32, index: i32) -> Real {
    return real(1.0);
}
