#import common/sweep
#import kernel/geometry
#expects ARRAYS, BOUNCES, INPUTS, REACH

// Finds the cells of a kernel's inputs and outputs, each of which has a layout of its own. Nothing is written beyond
// the grid's sides: a read there is turned into one of the cell that it shows.

// Mirrors `Operand` in src/kernel/cell/operands.rs.
struct Operand {
    strides: vec3<i32>,
    origin: i32,
    // The index of its last cell in the whole grid.
    last: vec3<i32>,
    unused: i32,
}

// Beyond a side, entry i is `fixed` plus `factor` times entry `pivot + slope * i`. Mirrors `Side` in the same file.
struct Side {
    pivot: i32,
    slope: i32,
    factor: i32,
    // 1 if the halo has the entries beyond it, as on a periodic axis that is cut.
    is_in_halo: i32,
    @size(8) fixed: Stored,
    unused_words: vec2<u32>,
}

// The inputs come first.
@group(0) @binding(2) var<uniform> operands: array<Operand, ARRAYS>;
// For each input, low x first.
@group(0) @binding(3) var<uniform> sides: array<Side, 6 * max(INPUTS, 1)>;

// The cell's index in the whole grid.
var<private> here: vec3<i32>;
var<private> is_near_side: bool;
var<private> has_overreached: bool;

fn index_in(operand: i32, at: vec3<i32>) -> i32 {
    return operands[operand].origin + dot(at - tiles.offset, operands[operand].strides);
}

fn has_cell(operand: i32) -> bool {
    return all(here <= operands[operand].last);
}

// What an entry is made of: `fixed` plus `factor` times the one at `index`.
struct Image {
    index: i32,
    factor: i32,
    fixed: Real,
    is_beyond_side: bool,
}

fn times(factor: i32, value: Real) -> Real {
    return choose(choose(value, neg(value), factor < 0), Real(), factor == 0);
}

// -1 below the grid and 1 above it. This is all signed and indexes no vector, since FXC has got that wrong.
fn sides_passed(input: i32, at: vec3<i32>, is_moved: vec3<bool>) -> vec3<i32> {
    return select(vec3(0), vec3<i32>(at > operands[input].last) - vec3<i32>(at < vec3(0)), is_moved);
}

// `overhang` is 1 along the axes where the kernel has a face more than the input has cells. Most tests cost nothing
// where the offset is a constant.
fn image_of(input: i32, offset: vec3<i32>, overhang: vec3<i32>) -> Image {
    let is_too_far = any(offset < -REACH) | any(offset > REACH);
    has_overreached |= is_too_far;
    var at = here + select(offset, vec3(0), is_too_far);
    let is_moved = (offset | overhang) != vec3(0);
    var beyond = sides_passed(input, at, is_moved);
    var image = Image(0, 1, Real(), is_near_side & any(beyond != vec3(0)));
    if image.is_beyond_side {
        // As if padded along x, then y, then z. A mirror may show what is beyond the other side.
        for (var n = 0; n < 3 * BOUNCES; n++) {
            if any(beyond != vec3(0)) {
                let axis = select(i32(beyond.y != 0), 2, beyond.z != 0);
                let is_axis = vec3(axis) == vec3(0, 1, 2);
                let side = sides[6 * input + 2 * axis + i32(any(is_axis & (beyond > vec3(0))))];
                at = select(at, side.pivot + side.slope * at, is_axis);
                image.fixed = add(image.fixed, times(image.factor, widen(side.fixed)));
                image.factor *= side.factor;
                beyond = select(beyond, sides_passed(input, at, is_moved) * (1 - side.is_in_halo), is_axis);
            }
        }
    }
    image.index = index_in(input, at);
    return image;
}

fn value_of(image: Image, entry: Stored) -> Real {
    if image.is_beyond_side {
        return add(times(image.factor, widen(entry)), image.fixed);
    }
    return widen(entry);
}
