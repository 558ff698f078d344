#import common/sweep

// The held cells: a plane for the mask, and one for the values. Both reach one cell into the halo.

const HOLDS = true;

@group(0) @binding(16) var<storage, read> held: array<Stored>;

fn is_held(i: i32) -> bool {
    return is_positive(magnitude(widen(held[i])));
}

fn held_value(i: i32) -> Real {
    return widen(held[i + tiles.plane]);
}
