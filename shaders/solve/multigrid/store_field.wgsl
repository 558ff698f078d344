#import solve/multigrid/patch

// The cycle's last pass, whose x goes to one of the grid's fields.

@group(0) @binding(12) var<storage, read_write> x_out: array<Stored>;

fn store(i: i32, x: f32) {
    x_out[i] = narrow(mul(real(x), widen(scales.output)));
}
