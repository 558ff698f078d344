#import common/hash
#import solve/control_read

// BiCGStab's shadow residual. Noise needs no memory, and a flow cannot carry the residual away from it.
// Its mean lets a step find the level of a closed flow, which the cycle's rounding would hide from pure noise.

fn shadow(cell: vec3<i32>) -> Real {
    return real(hashed(key_of(cell) + 0x632be5abu * control.seed));
}
