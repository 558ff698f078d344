#expects THREADS, WIDTH

// Where a thread works. A workgroup takes one tile, and each thread walks up a column of it.

// The box of cells that one dispatch covers. Mirrors `Tiles` in src/grid/tiles.rs.
struct Tiles {
    extent: vec2<i32>,
    // Cell (x, y, z) is at origin + x + y * pitch + z * slice. Element 0 is padding, and always zero.
    origin: i32,
    pitch: i32,
    slice: i32,
    // The distance between fields that share a buffer.
    plane: i32,
    rows: i32,
    across: u32,
    down: u32,
    count: u32,
    // Workgroups along the dispatch's x axis, which may be too short for all the tiles.
    fold: u32,
    // Where this box's partial sums start.
    first_partial: u32,
    // The grid's index of cell (0, 0, 0).
    offset: vec3<i32>,
    // The extent along z.
    slices: i32,
    // The cells in the buffer that belong to the grid, halo included: first x and y, and the end of each.
    live: vec4<i32>,
    // The first and the last x and y that can be read. Those beyond the grid's sides are zero.
    readable: vec4<i32>,
}

@group(0) @binding(0) var<uniform> tiles: Tiles;

struct Walk {
    x: i32,
    z: i32,
    first: i32,
    end: i32,
    // The index of cell (x, first).
    index: i32,
}

fn tile_of(group: vec3<u32>) -> u32 {
    return group.x + group.y * tiles.fold;
}

// A thread beyond the grid gets an empty walk.
fn walk_of(tile: u32, thread: u32) -> Walk {
    let band = tile / tiles.across;
    let x = i32(tile % tiles.across) * WIDTH + i32(thread) % WIDTH;
    let y = (i32(band % tiles.down) * (THREADS / WIDTH) + i32(thread) / WIDTH) * tiles.rows;
    if tile >= tiles.count || x >= tiles.extent.x || y >= tiles.extent.y {
        return Walk(0, 0, 0, 0, tiles.origin);
    }
    let z = i32(band / tiles.down);
    let index = tiles.origin + x + y * tiles.pitch + z * tiles.slice;
    return Walk(x, z, y, min(y + tiles.rows, tiles.extent.y), index);
}

// The grid's index of the cell in row y of a walk.
fn cell_of(walk: Walk, y: i32) -> vec3<i32> {
    return tiles.offset + vec3(walk.x, y, walk.z);
}

fn stride_along(axis: i32) -> i32 {
    return vec3(1, tiles.pitch, tiles.slice)[axis];
}
