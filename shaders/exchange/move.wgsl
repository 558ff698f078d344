#import exchange/add_singles | exchange/add_doubles
#expects Bits, OFFSETS, THREADS, bits_of, words_of

// Moves boxes of elements between buffers: into a halo, into a message, or out of one. Elements are
// only bits, of the type that the prelude names as `Bits`.

// Mirrors `MoveRecord` in src/exchange/batch.rs. Along each axis, the box's k-th element comes from
// (first + step * k) % wrap.
struct Move {
    extent: vec3<i32>,
    // The moves' workgroups follow one another.
    first_group: u32,
    first: vec3<i32>,
    // Which buffer, or -1 to start from zero.
    source: i32,
    step: vec3<i32>,
    source_origin: i32,
    wrap: vec3<i32>,
    destination: i32,
    source_strides: vec2<i32>,
    destination_strides: vec2<i32>,
    // The bits to flip, which changes a sign or makes a fixed value.
    mask: vec4<u32>,
    // What is then added, if `has_offset`.
    offset: vec4<u32>,
    destination_origin: i32,
    has_offset: u32,
}

@group(0) @binding(0) var<storage, read> moves: array<Move>;
@group(0) @binding(1) var<storage, read_write> slot_0: array<Bits>;
@group(0) @binding(2) var<storage, read_write> slot_1: array<Bits>;
@group(0) @binding(3) var<storage, read_write> slot_2: array<Bits>;
@group(0) @binding(4) var<storage, read_write> slot_3: array<Bits>;
@group(0) @binding(5) var<storage, read_write> slot_4: array<Bits>;
@group(0) @binding(6) var<storage, read_write> slot_5: array<Bits>;
@group(0) @binding(7) var<storage, read_write> slot_6: array<Bits>;

fn load(slot: i32, i: i32) -> Bits {
    switch slot {
        case 0: { return slot_0[i]; }
        case 1: { return slot_1[i]; }
        case 2: { return slot_2[i]; }
        case 3: { return slot_3[i]; }
        case 4: { return slot_4[i]; }
        case 5: { return slot_5[i]; }
        case 6: { return slot_6[i]; }
        default: { return Bits(); }
    }
}

fn store(slot: i32, i: i32, bits: Bits) {
    switch slot {
        case 0: { slot_0[i] = bits; }
        case 1: { slot_1[i] = bits; }
        case 2: { slot_2[i] = bits; }
        case 3: { slot_3[i] = bits; }
        case 4: { slot_4[i] = bits; }
        case 5: { slot_5[i] = bits; }
        default: { slot_6[i] = bits; }
    }
}

fn move_of(group: u32) -> Move {
    var low = 0u;
    var high = arrayLength(&moves);
    while high - low > 1u {
        let middle = (low + high) / 2u;
        if moves[middle].first_group <= group {
            low = middle;
        } else {
            high = middle;
        }
    }
    return moves[low];
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = id.x + id.y * groups.x;
    let box = move_of(group);
    let extent = vec3<u32>(box.extent);
    let element = (group - box.first_group) * THREADS + thread;
    let row = element / extent.x;
    if row >= extent.y * extent.z {
        return;
    }
    let k = vec3<i32>(vec3(element % extent.x, row % extent.y, row / extent.y));
    let cell = vec3<i32>(vec3<u32>(box.first + box.step * k) % vec3<u32>(box.wrap));
    var bits = load(box.source, box.source_origin + cell.x + dot(cell.yz, box.source_strides)) ^ bits_of(box.mask);
    if OFFSETS && box.has_offset != 0u {
        bits = bits_of(add_words(words_of(bits), box.offset));
    }
    store(box.destination, box.destination_origin + k.x + dot(k.yz, box.destination_strides), bits);
}
