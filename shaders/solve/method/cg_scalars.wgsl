#import solve/control_write
#expects SUMS, THREADS

// CG's scalars. Each entry point finishes the reduction of the sweep before it.

// One iteration's alpha and beta, from which the host forms the Lanczos matrix.
// Mirrors a pair of `Number`s in src/gpu/shader/precision.rs.
struct Logged {
    @size(8) alpha: Stored,
    @size(8) beta: Stored,
}

@group(0) @binding(8) var<storage, read_write> history: array<Logged>;

fn note_iteration() {
    if control.iteration <= arrayLength(&history) {
        history[control.iteration - 1u].alpha = control.alpha;
        history[control.iteration - 1u].beta = control.beta;
    }
}

// After cg_dots, before the first iteration.
@compute @workgroup_size(THREADS)
fn begin(@builtin(local_invocation_index) thread: u32) {
    let rz = gather_with_control(thread)[0];
    if is_on_duty(thread) {
        control.applications += 1u;
        control.rz = narrow(rz);
        control.measure = narrow(magnitude(rz));
        update_status();
        stored_control = control;
    }
}

// After cg_direction. Flexible CG steps by r . p: once its preconditioner is exact to rounding, that is
// no longer r . z, and a step by the latter would overshoot.
@compute @workgroup_size(THREADS)
fn step_length(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if is_on_duty(thread) {
        let pw = sums[0];
        let rp = choose(widen(control.rz), sums[SUMS - 1], SUMS > 1);
        var alpha = div(rp, pw);
        if is_positive(pw) && is_positive(magnitude(alpha)) && is_finite(alpha) {
            control.rz = narrow(rp);
        } else {
            // A breakdown. The host judges what has been reached by the true residual.
            alpha = Real();
            control.status = FINISHED;
        }
        control.iteration += 1u;
        control.alpha = narrow(alpha);
        control.previous_step = control.step;
        control.step = narrow(mul(alpha, widen(control.unscale)));
        stored_control = control;
    }
}

// After cg_residual, when it has applied the preconditioner.
@compute @workgroup_size(THREADS)
fn conclude(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if is_on_duty(thread) {
        control.beta = narrow(div(sums[0], widen(control.rz)));
        control.rz = narrow(sums[0]);
        control.measure = narrow(magnitude(sums[0]));
        control.residual = narrow(sums[SUMS - 1]);
        note_iteration();
        update_status();
        stored_control = control;
    }
}

// The first iterations say little: the residual often rises in one, and its rough part falls at once.
const FIRST_JUDGED = 4u;
// The latest iteration's share in the pace.
const RECENCY = 0.35;

// Within 0.06. It takes no built-in function, whose last bits differ between drivers.
fn rough_log2(x: f32) -> f32 {
    return f32(bitcast<u32>(x)) * 0x1p-23 - 126.96;
}

// Notes an iteration's change in log2 of r . r.
fn is_too_slow(change: f32) -> bool {
    control.excess += change;
    control.pace = select(fma(RECENCY, change - control.pace, control.pace), change, control.iteration <= 2u);
    // However late it is, a few more iterations cost less than another preconditioner.
    let left = max(f32(control.allowance) - f32(control.iteration), 3.0);
    return control.allowance > 0u && control.iteration >= FIRST_JUDGED && control.excess + left * control.pace > 0.0;
}

// After cg_residual, when the preconditioner is still to run and may be spared.
@compute @workgroup_size(THREADS)
fn test_residual(@builtin(local_invocation_index) thread: u32) {
    let rr = gather_with_control(thread)[0];
    if is_on_duty(thread) {
        control.residual = narrow(rr);
        let change = follow_norm(rr);
        if residual_is_small() {
            control.status = FINISHED;
        } else if is_too_slow(rough_log2(change)) {
            control.status = HANDED_OVER;
        }
        stored_control = control;
    }
}

// After cg_dots. Flexible CG takes beta from (r_new - r_old) . z = -alpha w . z.
@compute @workgroup_size(THREADS)
fn conclude_flexibly(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if is_on_duty(thread) {
        let change = neg(mul(widen(control.alpha), sums[SUMS - 1]));
        control.applications += 1u;
        control.beta = narrow(div(change, widen(control.rz)));
        if SUMS > 1 {
            control.rz = narrow(sums[0]);
        }
        control.measure = narrow(magnitude(change));
        note_iteration();
        update_status();
        stored_control = control;
    }
}
