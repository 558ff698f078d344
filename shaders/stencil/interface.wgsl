#import common/sweep
#import kernel/geometry
#import stencil/clock
#expects DEPTH, HAS_CORNERS, State, VARIABLES, state_of, values_of

// What a user's functions can see. The variables are planes of one buffer, and the coefficients of another.

@group(0) @binding(7) var<storage, read> coefficients: array<Stored>;
@group(0) @binding(8) var<storage, read> current: array<Stored>;
@group(0) @binding(9) var<storage, read_write> next: array<Stored>;
@group(0) @binding(10) var<storage, read> origin: array<Stored>;
@group(0) @binding(11) var<uniform> clock: Clock;

alias Values = array<Real, VARIABLES>;

var<private> dt: Real;
var<private> time: Real;

// The index of the cell.
var<private> here: i32;
var<private> has_overreached: bool;

// The test costs nothing where the offset is a constant.
fn index_at(offset: vec3<i32>) -> i32 {
    let is_diagonal = dot(vec3<i32>(offset != vec3(0)), vec3(1)) > 1;
    let is_beyond = any(offset < -DEPTH) | any(offset > DEPTH) | (is_diagonal & !HAS_CORNERS);
    has_overreached |= is_beyond;
    return here + select(offset.x + offset.y * tiles.pitch + offset.z * tiles.slice, 0, is_beyond);
}

fn variable_at(plane: i32, offset: vec3<i32>) -> Real {
    return widen(current[index_at(offset) + plane * tiles.plane]);
}

fn coefficient_at(plane: i32, offset: vec3<i32>) -> Real {
    return widen(coefficients[index_at(offset) + plane * tiles.plane]);
}

fn neighbour(offset: vec3<i32>) -> State {
    let i = index_at(offset);
    var values: Values;
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        values[v] = widen(current[i + v * tiles.plane]);
    }
    return state_of(values);
}

fn along(axis: i32, distance: i32) -> State {
    has_overreached |= (axis < 0) | (axis > 2);
    return neighbour(select(vec3(0), vec3(distance), vec3(axis) == vec3(0, 1, 2)));
}

fn store(q: State) {
    let values = values_of(q);
    for (var v = 0; v < VARIABLES; v++) { // unrolled
        next[here + v * tiles.plane] = narrow(values[v]);
    }
}
