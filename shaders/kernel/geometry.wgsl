#import kernel/outline
#import kernel/even | kernel/uneven
#expects Real3

// Where a cell is, as a user's text sees it.

var<private> cell: vec3<i32>;
var<private> cells: vec3<i32>;
var<private> spacing: Real3;
var<private> position: Real3;

// Call `locate` for each cell, as the user's code can write to the variables that it sets.
fn locate(index: vec3<i32>) {
    cell = index;
    cells = geometry.cells;
    spacing = spacing_of(index);
    position = position_of(index);
}

fn spacing_beside(offset: vec3<i32>) -> Real3 {
    return spacing_of(cell + offset);
}
