#import stencil/walk
#expects updated

// Any substep but a step's last.

@group(0) @binding(13) var<storage, read_write> overreach: u32;

fn visit() {
    store(updated());
}

fn conclude(tile: u32, thread: u32) {
    if has_overreached {
        overreach = OVERREACH;
    }
}
