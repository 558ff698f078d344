#import stencil/walk
#import stencil/findings
#expects update

// A step's last substep. It examines what it stores, which spares the next dt a pass of its own.

fn visit() {
    let q = update();
    store(q);
    time = clock.opening_time + (clock.elapsed + clock.dt);
    examine(q);
}
