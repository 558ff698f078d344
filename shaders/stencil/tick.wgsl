#import common/gather
#import stencil/clock
#expects THREADS

// Ends a step: advances the clock, and chooses the next dt from what findings.wgsl published.

@group(0) @binding(8) var<storage, read_write> clock: Clock;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let found = gather(thread);
    if thread != 0u || clock.is_stopped != 0u {
        return;
    }
    let rate = found[0];
    clock.steps += 1u;
    clock.elapsed = narrow(add(widen(clock.elapsed), widen(clock.dt)));
    clock.fault = u32(single(found[1]));
    let limit = choose(div(widen(clock.safety), rate), real(UNLIMITED), at_most(rate, real(2.0 / UNLIMITED)));
    clock.limit = narrow(limit);
    clock.is_stopped = u32(clock.fault >= BAD_LIMIT);
    if clock.is_adaptive != 0u {
        clock.dt = clock.limit;
        // The host takes the shortened step, as it keeps the time more exactly.
        clock.is_stopped |= u32(at_most(sub(widen(clock.span), widen(clock.elapsed)), limit));
    }
}
