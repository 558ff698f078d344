#import grid/even | grid/uneven

// A cell's volume and the areas of its faces, over those of the mean cell. Even cells take no arithmetic.

fn relative_area(cell: vec3<i32>, axis: i32) -> Real {
    let fast = i32(axis == 0);
    return mul(relative_width(fast, cell[fast]), relative_width(3 - axis - fast, cell[3 - axis - fast]));
}

fn relative_volume(cell: vec3<i32>) -> Real {
    return mul(relative_width(0, cell.x), relative_area(cell, 0));
}

fn times_area(value: Real, cell: vec3<i32>, axis: i32) -> Real {
    if UNEVEN {
        return mul(value, relative_area(cell, axis));
    }
    return value;
}

fn times_volume(value: Real, cell: vec3<i32>) -> Real {
    if UNEVEN {
        return mul(value, relative_volume(cell));
    }
    return value;
}
