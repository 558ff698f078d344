#import solve/control_write

// Whether a multigrid cycle is on course for more iterations than it is allowed.

// The first iterations say little: the residual often rises in one, and its rough part falls at once.
const FIRST_JUDGED = 4u;
// The latest iteration's weight in the moving average of the rate.
const SMOOTHING = 0.35;

// log2 to within 0.06. It calls no built-in function, whose last bits differ between drivers.
fn rough_log2(x: f32) -> f32 {
    return f32(bitcast<u32>(x)) * 0x1p-23 - 126.96;
}

// Records an iteration's change in log2 of r . r.
fn is_too_slow(change: f32) -> bool {
    control.excess += change;
    control.rate = select(fma(SMOOTHING, change - control.rate, control.rate), change, control.iteration <= 2u);
    // However late it is, a few more iterations cost less than another preconditioner.
    let left = max(f32(control.allowance) - f32(control.iteration), 3.0);
    return control.allowance > 0u && control.iteration >= FIRST_JUDGED && control.excess + left * control.rate > 0.0;
}
