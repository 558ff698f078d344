#import exchange/box
#expects ITEMS, READ_LANES, Read, THREADS

// Moves a box whose fastest axis is the same on both sides, ITEMS vectors a thread.

fn place_of(vector: u32) -> vec3<u32> {
    let across = moved.extent.x / u32(READ_LANES);
    let row = vector / across;
    return vec3((vector % across) * u32(READ_LANES), row % moved.extent.y, row / moved.extent.y);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = (group.x + group.y * moved.fold) * u32(THREADS * ITEMS) + thread;
    let count = moved.extent.x / u32(READ_LANES) * moved.extent.y * moved.extent.z;
    var held: array<Read, ITEMS>;
    for (var item = 0; item < ITEMS; item++) { // unrolled
        held[item] = read_at(place_of(min(first + u32(item * THREADS), count - 1u)));
    }
    for (var item = 0; item < ITEMS; item++) { // unrolled
        let vector = first + u32(item * THREADS);
        if vector < count {
            write_at(place_of(vector), held[item]);
        }
    }
}
