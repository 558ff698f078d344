// A solve's scalars and stop flag. Mirrors `Control` in src/solve/control.rs, which explains them.
struct Control {
    status: u32,
    iteration: u32,
    limit: u32,
    applications: u32,
    residual_period: u32,
    open_least: u32,
    open_most: u32,
    allowance: u32,
    excess: f32,
    rate: f32,
    keeps_per_norm: u32,
    seed: u32,
    @size(8) scale: Stored,
    @size(8) unscale: Stored,
    @size(8) measure_goal: Stored,
    @size(8) residual_goal: Stored,
    @size(8) open_goal: Stored,
    @size(8) measure: Stored,
    @size(8) residual: Stored,
    @size(8) rz: Stored,
    @size(8) alpha: Stored,
    @size(8) beta: Stored,
    @size(8) step: Stored,
    @size(8) previous_step: Stored,
    @size(8) checkpoint: Stored,
    @size(8) per_norm: Stored,
    @size(8) omega: Stored,
    @size(8) product_unit: Stored,
}

const RUNNING = 0u;
const FINISHED = 1u;
const HANDED_OVER = 2u;
const EXHAUSTED = 3u;
