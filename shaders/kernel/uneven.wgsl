#import kernel/outline
#expects Real3

// The size and the centre of a cell, where widths vary. Beyond a side, a cell is as wide as the nearest.

// For each index, a width and a centre along each axis.
@group(0) @binding(40) var<storage, read> extents: array<Stored>;

fn extents_at(index: vec3<i32>, which: i32) -> Real3 {
    let at = 6 * clamp(index, vec3(0), geometry.cells) + vec3(0, 2, 4) + which;
    return Real3(widen(extents[at.x]), widen(extents[at.y]), widen(extents[at.z]));
}

fn spacing_of(index: vec3<i32>) -> Real3 {
    return extents_at(index, 0);
}

fn position_of(index: vec3<i32>) -> Real3 {
    return extents_at(index, 1);
}
