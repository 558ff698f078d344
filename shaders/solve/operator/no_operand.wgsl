// For a kernel that reads the matrix, and applies it to nothing.
fn operand(i: i32) -> Real {
    return Real();
}
