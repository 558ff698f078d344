#import stencil/walk
#import stencil/findings
#expects updated

// A step's last substep. It examines what it stores, which spares the next dt a pass of its own.

fn visit() {
    let q = updated();
    store(q);
    time = add(widen(clock.start_time), add(widen(clock.elapsed), widen(clock.dt)));
    examine(q);
}
