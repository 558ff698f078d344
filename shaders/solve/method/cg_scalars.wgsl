#import solve/control_write
#import solve/method/history
#import solve/method/convergence_rate
#expects SUMS, THREADS

// CG's scalars. Each entry point finishes the reduction of the sweep before it.

fn record_history() {
    if control.iteration <= arrayLength(&history) {
        history[control.iteration - 1u].alpha = control.alpha;
        history[control.iteration - 1u].beta = control.beta;
    }
}

// After cg_dots, before the first iteration.
@compute @workgroup_size(THREADS)
fn begin(@builtin(local_invocation_index) thread: u32) {
    let rz = gather_with_control(thread)[0];
    if updates_scalars(thread) {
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
    if updates_scalars(thread) {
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
    if updates_scalars(thread) {
        control.beta = narrow(div(sums[0], widen(control.rz)));
        control.rz = narrow(sums[0]);
        control.measure = narrow(magnitude(sums[0]));
        control.residual = narrow(sums[SUMS - 1]);
        record_history();
        update_status();
        stored_control = control;
    }
}

// After cg_residual, when the preconditioner is still to run and may be spared.
@compute @workgroup_size(THREADS)
fn test_residual(@builtin(local_invocation_index) thread: u32) {
    let rr = gather_with_control(thread)[0];
    if updates_scalars(thread) {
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
    if updates_scalars(thread) {
        let change = neg(mul(widen(control.alpha), sums[SUMS - 1]));
        control.applications += 1u;
        control.beta = narrow(div(change, widen(control.rz)));
        if SUMS > 1 {
            control.rz = narrow(sums[0]);
        }
        control.measure = narrow(magnitude(change));
        record_history();
        update_status();
        stored_control = control;
    }
}
