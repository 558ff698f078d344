// The tool's own shaders. They work on halocline's buffers where those lie.

// All fields of one grid have the same layout.
struct Placing {
    cells: vec2<u32>,
    origin: u32,
    pitch: u32,
}

@group(0) @binding(0) var<uniform> placing: Placing;
@group(0) @binding(1) var<storage, read> temperature: array<f32>;
@group(0) @binding(2) var<storage, read> conductivity: array<f32>;

fn element(cell: vec2<u32>) -> u32 {
    return placing.origin + cell.x + cell.y * placing.pitch;
}

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) place: vec2<f32>,
}

// One triangle that covers the viewport.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let place = 2.0 * vec2(f32(index & 1u), f32(index >> 1u));
    return Corner(vec4(2.0 * place.x - 1.0, 1.0 - 2.0 * place.y, 0.0, 1.0), place);
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4<f32> {
    let i = element(min(vec2<u32>(corner.place * vec2<f32>(placing.cells)), placing.cells - 1u));
    let u = temperature[i];
    let level = abs(u) / (abs(u) + 1.0);
    let glow = smoothstep(vec3(0.0, 0.35, 0.7), vec3(0.55, 0.95, 1.2), vec3(pow(level, 0.7)));
    let colour = select(glow.zyx, glow, u >= 0.0) + vec3(0.04, 0.04, 0.07) * (1.0 - level);
    // Conductors are hatched light, and insulators dark.
    let k = conductivity[i];
    let is_hatched = k != 1.0 && u32(corner.position.x + corner.position.y) % 8u < 2u;
    return vec4(mix(colour, vec3(select(0.35, 1.0, k > 1.0)), select(0.0, 0.4, is_hatched)), 1.0);
}
