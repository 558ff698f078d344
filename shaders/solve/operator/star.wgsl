#import common/sweep
#expects THREE_D, operand

// A cell and its nearest neighbours, read through the kernel's `operand(i)`.

struct Star {
    centre: Real,
    west: Real,
    east: Real,
    south: Real,
    north: Real,
    down: Real,
    up: Real,
}

fn flat_star(centre: Real, west: Real, east: Real, south: Real, north: Real) -> Star {
    return Star(centre, west, east, south, north, Real(), Real());
}

// What `next_star` needs to give the star at i.
fn star_before(i: i32) -> Star {
    return flat_star(operand(i - tiles.pitch), Real(), Real(), Real(), operand(i));
}

// Walks a star up a column.
fn next_star(below: Star, i: i32) -> Star {
    var star = flat_star(below.north, operand(i - 1), operand(i + 1), below.centre, operand(i + tiles.pitch));
    if THREE_D {
        star.down = operand(i - tiles.slice);
        star.up = operand(i + tiles.slice);
    }
    return star;
}
