// From the numbers of a level's points to a block's indices for them.

// Mirrors `Numbering` in src/solve/multigrid/algebraic/blocks.rs.
struct Numbering {
    first: u32,
    own: u32,
    ghosts: u32,
    unused: u32,
}

@group(0) @binding(1) var<uniform> numbering: Numbering;
// In rising order.
@group(0) @binding(11) var<storage, read> ghost_numbers: array<u32>;

fn is_own(number: u32) -> bool {
    return number - numbering.first < numbering.own;
}

fn local_index(number: u32) -> u32 {
    if is_own(number) {
        return number - numbering.first;
    }
    var range = vec2(0u, numbering.ghosts);
    while range.x + 1u < range.y {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(middle, range.y), vec2(range.x, middle), number < ghost_numbers[middle]);
    }
    return numbering.own + range.x;
}
