#import common/gather
#import solve/control

// The stopping rule, for the one thread that updates the scalars.

@group(0) @binding(5) var<storage, read_write> stored_control: Control;

// Loaded before the sums are gathered, so that the two waits for memory overlap.
var<private> control: Control;

// Gathers the sums. Only the thread for which `updates_scalars` may use them.
fn gather_with_control(thread: u32) -> Sums {
    if thread == 0u {
        control = stored_control;
    }
    return gather(thread);
}

fn updates_scalars(thread: u32) -> bool {
    return thread == 0u && control.status == RUNNING;
}

fn residual_is_small() -> bool {
    return control.iteration % control.residual_period == 0u
        && at_most(widen(control.residual), widen(control.residual_goal));
}

// Call after storing an iteration's `measure` and `residual`.
fn update_status() {
    let measure = widen(control.measure);
    let opened = control.iteration >= control.open_most
        || (control.iteration >= control.open_least && at_most(measure, widen(control.open_goal)));
    if !is_finite(measure) || at_most(measure, widen(control.measure_goal)) || residual_is_small() {
        control.status = FINISHED;
    } else if control.iteration >= control.limit {
        control.status = EXHAUSTED;
    } else if opened {
        control.status = HANDED_OVER;
    }
}

// The factor by which r . r has changed since `per_norm` was set. Only this ratio is sure to fit an f32.
fn change_of_norm(rr: Real) -> f32 {
    let per_norm = widen(control.per_norm);
    return clamp(single(mul(mul(rr, per_norm), per_norm)), 1e-30, 1e30);
}

// Brings `per_norm` up to a new r . r, and returns that factor.
fn follow_norm(rr: Real) -> f32 {
    let per_norm = widen(control.per_norm);
    let change = change_of_norm(rr);
    if control.keeps_per_norm == 0u {
        control.per_norm = narrow(mul(per_norm, real(inverseSqrt(change))));
    }
    return change;
}
