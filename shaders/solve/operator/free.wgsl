// For an operator without held cells. See held.wgsl.

const HOLDS = false;

fn is_held(i: i32) -> bool {
    return false;
}

fn held_value(i: i32) -> Real {
    return Real();
}
