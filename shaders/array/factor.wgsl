// The number that a field is filled with or multiplied by.

struct Factor {
    @size(8) a: Stored,
    unused: vec2<u32>,
}

@group(0) @binding(2) var<uniform> factor: Factor;
