#import exchange/box
#expects Element, READS, READ_LANES, Read, THREADS, TILE_READ, TILE_WRITTEN, WRITES, WRITE_LANES, keep

// Moves a box that is read along its first axis and written along its second. A workgroup transposes one tile
// round in its memory, so that both sides move in whole cache lines.

const TILE = vec2<u32>(TILE_READ, TILE_WRITTEN);
const LANES = vec2<u32>(READ_LANES, WRITE_LANES);
const VECTORS = TILE / LANES;

var<workgroup> tile: array<Element, TILE_READ * TILE_WRITTEN>;

// Each row is rotated by its number, which spreads a column over the banks without padding.
fn slot(place: vec2<u32>) -> u32 {
    return place.y * TILE.x + (place.x + place.y) % TILE.x;
}

fn read_place(vector: u32) -> vec2<u32> {
    return vec2((vector % VECTORS.x) * LANES.x, vector / VECTORS.x);
}

fn written_place(vector: u32) -> vec2<u32> {
    return vec2(vector / VECTORS.y, (vector % VECTORS.y) * LANES.y);
}

// The axis with fewer tiles goes first, so a tile's neighbours on both axes are in flight with it.
fn corner_of(index: u32) -> vec3<u32> {
    let tiles = (moved.extent.xy + TILE - 1u) / TILE;
    let within = index % (tiles.x * tiles.y);
    let fewer = min(tiles.x, tiles.y);
    var place = vec2(within % fewer, within / fewer);
    if tiles.y < tiles.x {
        place = place.yx;
    }
    return vec3(place * TILE, index / (tiles.x * tiles.y));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let corner = corner_of(group.x + group.y * moved.fold);
    if corner.z >= moved.extent.z {
        return;
    }
    // Loads past the edge are moved back, not skipped, so that all of them start at once.
    let last = moved.extent.xy - vec2(LANES.x, 1u);
    var held: array<Read, READS>;
    for (var item = 0; item < READS; item++) { // unrolled
        let place = corner.xy + read_place(thread + u32(item * THREADS));
        held[item] = read_at(vec3(min(place, last), corner.z));
    }
    for (var item = 0; item < READS; item++) { // unrolled
        keep(read_place(thread + u32(item * THREADS)), held[item]);
    }
    workgroupBarrier();
    for (var item = 0; item < WRITES; item++) { // unrolled
        let place = written_place(thread + u32(item * THREADS));
        let value = gathered(place);
        if all(corner.xy + place < moved.extent.xy) {
            write_at(vec3(corner.xy + place, corner.z), value);
        }
    }
}
