#import solve/control_write
#import solve/method/bicgstab_factor
#expects SUMS, THREADS

// BiCGStab's scalars. Each entry point finishes the reduction of the sweep before it. `rz` holds shadow . r.

// After a breakdown the host judges the true residual, and starts again from it with another shadow.
fn take_step(step_size: Real) {
    control.step = narrow(step_size);
    if !is_finite(step_size) || !is_positive(magnitude(step_size)) {
        control.status = FINISHED;
    }
}

// After an update with no step, before the first iteration.
@compute @workgroup_size(THREADS)
fn begin(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if updates_scalars(thread) {
        control.rz = narrow(sums[SUMS - 1]);
        stored_control = control;
    }
}

// After the first product.
@compute @workgroup_size(THREADS)
fn step_length(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if updates_scalars(thread) {
        control.iteration += 1u;
        take_step(div(widen(control.rz), sums[0]));
        control.alpha = control.step;
        stored_control = control;
    }
}

// After the first update, which may spare the second half.
@compute @workgroup_size(THREADS)
fn test_residual(@builtin(local_invocation_index) thread: u32) {
    let rr = gather_with_control(thread)[0];
    if updates_scalars(thread) {
        control.residual = narrow(rr);
        control.measure = control.residual;
        if !is_finite(rr) || at_most(rr, widen(control.measure_goal)) || residual_is_small() {
            control.status = FINISHED;
        }
        stored_control = control;
    }
}

// The limit of Sleijpen and van der Vorst (1995). Where t is nearly at right angles to r, the best omega is tiny and stalls the method.
const LEAST_COSINE = 0.7;

// After the second product.
@compute @workgroup_size(THREADS)
fn stabilise(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if updates_scalars(thread) {
        let best = div(sums[0], sums[SUMS - 1]);
        let squared_cosine = max(single(mul(best, div(sums[0], widen(control.residual)))), 1e-36);
        let lengthening = max(1.0, LEAST_COSINE * inverseSqrt(squared_cosine));
        take_step(mul(mul(best, real(lengthening)), product_factor(control)));
        control.omega = control.step;
        stored_control = control;
    }
}

// After the second update. Both halves of an iteration have had the same `per_norm`, and so it cancels.
@compute @workgroup_size(THREADS)
fn conclude(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if updates_scalars(thread) {
        let ratio = div(widen(control.alpha), widen(control.omega));
        control.beta = narrow(mul(div(sums[SUMS - 1], widen(control.rz)), ratio));
        control.rz = narrow(sums[SUMS - 1]);
        control.residual = narrow(sums[0]);
        control.measure = control.residual;
        follow_norm(sums[0]);
        update_status();
        stored_control = control;
    }
}
