#import exchange/as_stored | exchange/to_single | exchange/to_double
#expects READ_LANES, Read, WRITE_LANES, Written

// What the two kernels that move a box of elements share. The host states `Element`, and `Read` and
// `Written`: vectors of READ_LANES and WRITE_LANES elements, which it knows to be aligned.

// Mirrors `BoxUniforms` in src/exchange/mover.rs. The source's fastest axis comes first.
struct Box {
    extent: vec3<u32>,
    // Workgroups along the dispatch's x axis, which may be too short for them all.
    fold: u32,
    source_strides: vec3<u32>,
    source_start: u32,
    destination_strides: vec3<u32>,
    destination_start: u32,
}

@group(0) @binding(0) var<uniform> moved: Box;
@group(0) @binding(1) var<storage, read> source: array<Fetched>;
@group(0) @binding(2) var<storage, read_write> destination: array<Written>;

fn read_at(place: vec3<u32>) -> Read {
    return converted(source[(moved.source_start + dot(place, moved.source_strides)) / u32(READ_LANES)]);
}

fn write_at(place: vec3<u32>, value: Written) {
    let element = moved.destination_start + dot(place, moved.destination_strides);
    destination[element / u32(WRITE_LANES)] = value;
}
