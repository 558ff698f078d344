// The diffusion operator's constants. Mirrors `Uniforms` in src/solve/diffusion.rs.
struct Uniforms {
    @size(8) shift: Stored,
    // One over the squared spacing.
    @size(8) per_x: Stored,
    @size(8) per_y: Stored,
}

@group(0) @binding(2) var<uniform> diffusion: Uniforms;
