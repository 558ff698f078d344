// The number that a field is filled with or multiplied by.

struct Factor {
    @size(8) a: Stored,
    // The plane that is filled, in a buffer of several fields.
    plane: i32,
    unused: u32,
}

@group(0) @binding(2) var<uniform> factor: Factor;
