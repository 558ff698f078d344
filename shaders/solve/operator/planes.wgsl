#import common/sweep

// Faces are held as planes, one for each axis. A cell holds its low faces, and a ghost those on a high side.

// Where a cell's low (0) or high (1) face is.
fn face_index(i: i32, axis: i32, end: i32) -> i32 {
    return i + axis * tiles.plane + end * stride_along(axis);
}

// The cell on the other side of that face.
fn index_beyond(i: i32, axis: i32, end: i32) -> i32 {
    return i + (2 * end - 1) * stride_along(axis);
}

// Whether a cell is the last of its box along each axis, and so must write its high face too.
fn is_last_of(walk: Walk, y: i32) -> vec3<bool> {
    return vec3(walk.x, y, walk.z) + 1 == vec3(tiles.extent, tiles.slices);
}
