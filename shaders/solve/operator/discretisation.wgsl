#import grid/volumes
#import solve/operator/sides
#import solve/operator/still | solve/operator/velocities
#import solve/operator/free | solve/operator/held
#expects AXES

// The faces of a diffusion problem, before anything is eliminated. The flux out of a cell, times the face's area over
// the mean cell's volume, is weight (u - u beyond) + outward velocity (the upwind u).

@group(0) @binding(3) var<storage, read> weights: array<Stored>;

// The shift follows the faces' planes. A grid of one dimension has two of those.
const SHIFT_PLANE = max(AXES, 2);

fn weight_at(i: i32, axis: i32, end: i32) -> Real {
    return widen(weights[face_index(i, axis, end)]);
}

// Whether an inflow there brings the cell's own u, for want of one beyond.
fn is_open_side(cell: vec3<i32>, axis: i32, end: i32) -> bool {
    return is_outer(cell, axis, end) && axes[axis].ends[end].kind != DIRICHLET;
}

// What the flux out of the cell gains from its own u.
fn outflow_weight(i: i32, axis: i32, end: i32) -> Real {
    if ADVECTS {
        return add(weight_at(i, axis, end), larger(outward_velocity(i, axis, end), Real()));
    }
    return weight_at(i, axis, end);
}

// What the flux out of the cell loses to the u beyond.
fn inflow_weight(cell: vec3<i32>, i: i32, axis: i32, end: i32) -> Real {
    if ADVECTS && !is_open_side(cell, axis, end) {
        return add(weight_at(i, axis, end), larger(neg(outward_velocity(i, axis, end)), Real()));
    }
    return weight_at(i, axis, end);
}
