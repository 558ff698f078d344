#import solve/control_write
#import solve/method/history
#expects THREADS

// Alpha and beta from the sums of mixed_cg_dots.wgsl. `rz` holds p . A p, in the units of the finest level.

// If conjugation leaves less than this share of z's energy, rounding decides the rest, and CG restarts.
const LEAST_ENERGY_SHARE = 0.002;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if updates_scalars(thread) {
        let ratio = neg(div(sums[1], widen(control.rz)));
        let conjugate = mul_add(ratio, sums[1], sums[0]);
        let has_beta = control.iteration > 0u && is_finite(ratio) && at_most(mul(real(LEAST_ENERGY_SHARE), sums[0]), conjugate);
        let beta = choose(Real(), ratio, has_beta);
        let energy = choose(sums[0], conjugate, has_beta);
        let unit = div(widen(control.product_unit), widen(control.per_norm));
        let alpha = mul(div(mul_add(beta, sums[3], sums[2]), energy), unit);
        if is_positive(energy) && is_positive(magnitude(alpha)) && is_finite(alpha) {
            if control.iteration - 1u < arrayLength(&history) {
                history[control.iteration - 1u] = CgCoefficients(control.alpha, narrow(beta));
            }
            control.iteration += 1u;
            control.rz = narrow(energy);
            control.alpha = narrow(alpha);
            control.beta = narrow(beta);
            control.previous_step = control.step;
            control.step = narrow(mul(alpha, widen(control.unscale)));
            _ = follow_norm(widen(control.residual));
        } else {
            // A breakdown. The host judges what has been reached by the true residual.
            control.status = FINISHED;
        }
        stored_control = control;
    }
}
