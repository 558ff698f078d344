#import kernel/outline
#expects Real3

// The size and the centre of a cell, where all are alike.

fn spacing_of(index: vec3<i32>) -> Real3 {
    return Real3(widen(geometry.dx), widen(geometry.dy), widen(geometry.dz));
}

fn position_of(index: vec3<i32>) -> Real3 {
    // An f32 holds each part exactly.
    let fine = vec3<f32>(index & vec3(0xfff)) + geometry.first_centre;
    let coarse = vec3<f32>(index & vec3(~0xfff));
    var centre = spacing_of(index);
    for (var axis = 0; axis < 3; axis++) { // unrolled
        centre[axis] = mul(add(real(coarse[axis]), real(fine[axis])), centre[axis]);
    }
    return centre;
}
