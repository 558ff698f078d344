#import solve/control_write
#import solve/method/convergence_rate
#expects THREADS

// The stopping rule, from the sum of mixed_cg.wgsl.

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let rr = gather_with_control(thread)[0];
    if updates_scalars(thread) {
        control.residual = narrow(rr);
        control.measure = control.residual;
        if !residual_is_small() && is_too_slow(rough_log2(change_of_norm(rr))) {
            control.status = HANDED_OVER;
        } else {
            update_status();
        }
        stored_control = control;
    }
}
