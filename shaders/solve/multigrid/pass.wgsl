#import solve/control_read
#import solve/multigrid/pairs | solve/multigrid/graded
#import solve/multigrid/row
#import solve/multigrid/store_level | solve/multigrid/store_field
#expects AXES, FROM_ZERO, PERIODIC, PROLONGS

// Some weighted Jacobi steps in one pass over a level, with the transfers between levels fused in.
//
// x starts from one step off zero if FROM_ZERO, or else from `x_in`, to which the coarse correction is
// added if PROLONGS. If it restricts, the last stage forms the residual instead, and sums it over each
// coarse cell.

// Mirrors `PassRecord` in src/solve/multigrid/smoothing.rs.
struct Pass {
    level: Patch,
    coarse: Patch,
    // The cells that are stored.
    first: vec3<i32>,
    across: u32,
    end: vec3<i32>,
    down: u32,
    // The cells whose residual is summed.
    children_first: vec3<i32>,
    count: u32,
    children_end: vec3<i32>,
    layers: i32,
    // The strides of `x_out`, where `first` is at `origin`.
    strides: vec3<i32>,
    origin: i32,
    // The relaxation factor of each stage, and of the step off zero.
    omegas: vec4<f32>,
    first_omega: f32,
    fold: u32,
}

@group(0) @binding(0) var<uniform> job: Pass;
@group(0) @binding(8) var<storage, read> rhs: array<f32>;
@group(0) @binding(9) var<storage, read> x_in: array<f32>;
@group(0) @binding(10) var<storage, read> coarse_x: array<f32>;
@group(0) @binding(11) var<storage, read_write> coarse_rhs: array<f32>;

struct Cell {
    row: Row,
    b: f32,
    reciprocal: f32,
}

struct Fetched {
    row: Row,
    b: f32,
    x: f32,
    correction: f32,
}

// A cell that is coupled to nothing gets no correction.
fn reciprocal_diagonal(row: Row) -> f32 {
    var diagonal = row.shift;
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        diagonal += row.low[axis] + row.high[axis];
    }
    return select(0.0, 1.0 / diagonal, diagonal > 0.0);
}

// Differences first, or a strong face would drown the weak ones in rounding.
fn residual(row: Row, b: f32, x: f32, below: vec3<f32>, above: vec3<f32>) -> f32 {
    var sum = fma(-row.shift, x, b);
    for (var axis = 0; axis < AXES; axis++) { // unrolled
        sum = fma(row.low[axis], below[axis] - x, sum);
        sum = fma(row.high[axis], above[axis] - x, sum);
    }
    return sum;
}

fn is_within(cell: vec3<i32>, first: vec3<i32>, end: vec3<i32>) -> bool {
    return all(vec3<u32>(cell - first) < vec3<u32>(end - first));
}

fn parent_of(cell: vec3<i32>) -> i32 {
    return index_in(job.coarse, parent_cell(job.level, cell));
}

fn fetch(cell: vec3<i32>) -> Fetched {
    let i = index_in(job.level, cell);
    var fetched = Fetched(load_row(job.level, cell, i), rhs[i], 0.0, 0.0);
    if !FROM_ZERO {
        fetched.x = x_in[i];
    }
    if PROLONGS {
        fetched.correction = coarse_x[parent_of(cell)];
    }
    return fetched;
}

// Cells beyond the sides stay zero.
fn prepared(cell: vec3<i32>, fetched: Fetched) -> Cell {
    let is_inside = all(PERIODIC | (vec3<u32>(cell) < vec3<u32>(job.level.cells)));
    return Cell(fetched.row, fetched.b, select(0.0, reciprocal_diagonal(fetched.row), is_inside));
}

fn first_x(cell: Cell, fetched: Fetched) -> f32 {
    var x = fetched.x;
    if FROM_ZERO {
        x = job.first_omega * cell.reciprocal * fetched.b;
    }
    if PROLONGS {
        x += select(0.0, fetched.correction, cell.reciprocal > 0.0);
    }
    return x;
}
