#import solve/control_write
#expects THREADS

// Finishes a Jacobi iteration's sums and applies the stopping rule.

// The iteration has stalled if this many bring no progress...
const WINDOW = 16u;
// ...while the change is within this factor of the rounding in u.
const NEAR_FLOOR = 100.0;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if !updates_scalars(thread) {
        return;
    }
    let change = sums[0];
    control.iteration += 1u;
    control.measure = narrow(change);
    control.residual = narrow(sums[2]);
    update_status();
    if control.iteration % WINDOW == 0u {
        let no_progress = control.iteration > WINDOW && at_most(widen(control.checkpoint), change);
        if no_progress && at_most(change, mul(real(NEAR_FLOOR), sums[1])) {
            control.status = FINISHED;
        }
        control.checkpoint = narrow(change);
    }
    stored_control = control;
}
