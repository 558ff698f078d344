// A pass whose x stays on its level.

@group(0) @binding(12) var<storage, read_write> x_out: array<f32>;

fn store(i: i32, x: f32) {
    x_out[i] = x;
}
