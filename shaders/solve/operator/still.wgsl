// For an operator without a velocity. See velocities.wgsl.

const ADVECTS = false;

fn outward_velocity(i: i32, axis: i32, end: i32) -> Real {
    return Real();
}
