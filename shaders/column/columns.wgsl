#expects COLUMNS, LEVELS, STRIDE, THREADS

// Where a thread works. A workgroup takes COLUMNS whole columns of LEVELS levels, and its threads go
// through them in memory order, ITEMS places each. Recurrences along a column run from workgroup
// memory, where columns lie STRIDE apart so that their threads use different banks.

// Mirrors `ChunkUniforms` in src/column/launch.rs.
struct Chunk {
    cells: i32,
    // The distance between arrays that share a buffer.
    plane: i32,
    // Workgroups along the dispatch's x axis, which may be too short for them all.
    fold: u32,
    index: u32,
}

@group(0) @binding(0) var<uniform> chunk: Chunk;

const SLOTS = COLUMNS * STRIDE;

struct Place {
    // If not, the rest is that of the workgroup's last place, so loads need no test.
    inside: bool,
    column: i32,
    level: i32,
    // The index in arrays of LEVELS entries a column, and in those of LEVELS + 1.
    layer: i32,
    face: i32,
    slot: i32,
    // How far back the level below is: 1, or 0 at the ground.
    down: i32,
}

fn first_column(group: vec3<u32>) -> i32 {
    return i32(group.x + group.y * chunk.fold) * COLUMNS;
}

fn columns_from(first: i32) -> i32 {
    return min(COLUMNS, chunk.cells - first);
}

fn place_of(first: i32, thread: u32, item: i32) -> Place {
    let count = columns_from(first) * LEVELS;
    let wanted = i32(thread) + item * THREADS;
    let at = min(wanted, count - 1);
    let column = i32(u32(at) / u32(LEVELS));
    let level = at - column * LEVELS;
    let layer = first * LEVELS + at;
    let face = layer + first + column;
    return Place(wanted < count, first + column, level, layer, face, column * STRIDE + level, min(level, 1));
}
