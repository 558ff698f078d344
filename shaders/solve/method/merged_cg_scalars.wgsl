#import solve/control_write
#expects SUMS, THREADS

// The scalars of CG with one reduction. The sums are p . w, r . z, z . w, q . w times `product_unit` squared and,
// if SUMS is 5, r . r.
//
// Beta comes from a prediction of the next r . z. The next reduction forms that again, and only that one is
// used for alpha and for the stopping rule, so rounding does not build up.

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let sums = gather_with_control(thread);
    if updates_scalars(thread) {
        control.measure = narrow(magnitude(sums[1]));
        control.residual = narrow(sums[select(1, SUMS - 1, SUMS > 4)]);
        update_status();
        let alpha = div(sums[1], sums[0]);
        let scaled = div(alpha, widen(control.product_unit));
        let change = sub(mul(scaled, mul(scaled, sums[3])), mul(add(alpha, alpha), sums[2]));
        let beta = div(add(sums[1], change), sums[1]);
        let goes_on = control.status == RUNNING;
        if goes_on && is_positive(sums[0]) && is_positive(magnitude(alpha)) && is_finite(alpha) {
            control.iteration += 1u;
            control.alpha = narrow(alpha);
            control.beta = narrow(choose(Real(), beta, is_finite(beta) && is_positive(beta)));
            control.previous_step = control.step;
            control.step = narrow(mul(alpha, widen(control.unscale)));
        } else if goes_on {
            // A breakdown. The host judges what has been reached by the true residual.
            control.status = FINISHED;
        }
        stored_control = control;
    }
}
