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
    clock.elapsed += clock.dt;
    clock.fault = u32(f32(found[1]));
    clock.limit = select(NO_LIMIT, clock.safety / rate, rate > 2.0 / NO_LIMIT);
    clock.is_stopped = u32(clock.fault >= BAD_LIMIT);
    if clock.is_adaptive != 0u {
        clock.dt = clock.limit;
        // The host takes the shortened step, as it keeps the time more exactly.
        clock.is_stopped |= u32(clock.limit >= clock.span - clock.elapsed);
    }
}
