// Walks a star up a column of the values that the kernel's `operand(i)` gives.

// What `next_star` needs to give the star at i.
fn star_before(i: i32) -> Star {
    return Star(operand(i - tiles.pitch), Real(), Real(), Real(), operand(i));
}

fn next_star(below: Star, i: i32) -> Star {
    return Star(below.north, operand(i - 1), operand(i + 1), below.centre, operand(i + tiles.pitch));
}
