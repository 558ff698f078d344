#import solve/operator/planes

// The velocity on each face, times its area over the mean cell's volume.

const ADVECTS = true;

@group(0) @binding(14) var<storage, read> velocities: array<Stored>;

fn outward_velocity(i: i32, axis: i32, end: i32) -> Real {
    let velocity = widen(velocities[face_index(i, axis, end)]);
    return choose(neg(velocity), velocity, end == 1);
}
