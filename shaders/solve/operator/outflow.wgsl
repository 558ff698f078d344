#import solve/operator/discretisation

// The fluxes of a solution.

@group(0) @binding(8) var<storage, read> solution: array<Stored>;

// What the velocity carries out through a face, in its own units.
fn carried_out(cell: vec3<i32>, i: i32, axis: i32, end: i32, beyond: Real) -> Real {
    let outward = outward_velocity(i, axis, end);
    return mul(outward, choose(beyond, widen(solution[i]), is_positive(outward) || is_open_side(cell, axis, end)));
}

fn value_beyond(cell: vec3<i32>, i: i32, axis: i32, end: i32) -> Real {
    if is_outer(cell, axis, end) {
        return value_on_side(cell, axis, end);
    }
    return widen(solution[index_beyond(i, axis, end)]);
}

// The flux out through a face, for each unit of area.
fn outward_flux(cell: vec3<i32>, i: i32, axis: i32, end: i32) -> Real {
    let beyond = value_beyond(cell, i, axis, end);
    var unit = widen(axes[axis].spacing);
    if UNEVEN {
        unit = div(unit, relative_area(cell, axis));
    }
    var flux = neg(beyond);
    if !is_outer(cell, axis, end) || axes[axis].ends[end].kind != NEUMANN {
        flux = mul(mul(weight_at(i, axis, end), unit), sub(widen(solution[i]), beyond));
    }
    if ADVECTS {
        flux = mul_add(carried_out(cell, i, axis, end, beyond), unit, flux);
    }
    return flux;
}
