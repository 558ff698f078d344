#import common/sweep
#import solve/control_read
#import solve/operator/diffusion
#import solve/operator/no_operand
#import solve/precondition/none | solve/precondition/diagonal
#import solve/method/chebyshev_common
#expects DEPTH, THREADS

// DEPTH Chebyshev steps in one pass over memory, with a preconditioner that works cell by cell.
//
// A workgroup is a line of threads along x that marches up its tile. Each thread is a pipeline: as row y
// comes in, level t makes step t of row y - 1 - t, and the last level's row goes out. Neighbours along y
// are in registers and those along x in workgroup memory. The DEPTH columns at each end of the line, and
// DEPTH rows below and above the tile, are computed only to feed the rest.

// What every step of one cell needs.
struct Cell {
    row: Row,
    rhs: Real,
    reciprocal_pivot: Real,
}

struct Fetched {
    cell: Cell,
    x: Real,
    d: Real,
}

// The last entry is only the row below the last level's.
var<private> cells: array<Cell, DEPTH + 1>;
var<private> x_here: array<Real, DEPTH>;
var<private> x_below: array<Real, DEPTH>;
var<private> d_here: array<Real, DEPTH>;

// Each level's x_here across the line. Rows use the two halves in turn, so one barrier a row is enough.
var<workgroup> lines: array<Stored, 2 * DEPTH * THREADS>;

// Everything outside the grid reads as the nearest ghost cell, which is zero. What is read past the
// halo feeds no cell that is kept.
fn fetch(x: i32, y: i32) -> Fetched {
    let at = clamp(vec2(x, y), tiles.readable.xy, tiles.readable.zw);
    let i = tiles.origin + at.x + at.y * tiles.pitch;
    let cell = Cell(load_row(i), widen(rhs[i]), reciprocal_pivot(i));
    return Fetched(cell, widen(x_in[source(i)]), widen(d_in[source(i)]));
}

// Takes in row y and returns x and d of row y - DEPTH.
fn push_row(lane: i32, x: i32, y: i32, half: i32, incoming: Fetched) -> array<Real, 2> {
    let in_columns = x >= tiles.live.x && x < tiles.live.z;
    let west = max(lane - 1, 0);
    let east = min(lane + 1, THREADS - 1);
    var x_above = incoming.x;
    var d_above = incoming.d;
    for (var t = 0; t < DEPTH; t++) { // unrolled
        let line = (half * DEPTH + t) * THREADS;
        let star = flat_star(x_here[t], widen(lines[line + west]), widen(lines[line + east]), x_below[t], x_above);
        lines[((1 - half) * DEPTH + t) * THREADS + lane] = narrow(x_above);

        var z = sub(cells[t].rhs, apply(stacked(cells[t].row, cells[t + 1].row), star));
        if PRECONDITIONED {
            z = mul(z, cells[t].reciprocal_pivot);
        }
        // Ghost cells stay zero.
        let inside = in_columns && u32(y - tiles.live.y - 1 - t) < u32(tiles.live.w - tiles.live.y);
        let gain = choose(Real(), widen(block.steps[t].gain), inside);
        let d = mul_add(gain, z, mul(widen(block.steps[t].keep), d_here[t]));

        x_below[t] = star.centre;
        x_here[t] = x_above;
        d_here[t] = d_above;
        x_above = mul_add(widen(block.steps[t].advance), d, star.centre);
        d_above = d;
    }
    for (var t = 0; t < DEPTH; t++) { // unrolled
        cells[DEPTH - t] = cells[DEPTH - t - 1];
    }
    cells[0] = incoming.cell;
    return array(x_above, d_above);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    if control.status != RUNNING || tile >= tiles.count {
        return;
    }
    let lane = i32(thread);
    let x = i32(tile % tiles.across) * (THREADS - 2 * DEPTH) - DEPTH + lane;
    let first = i32(tile / tiles.across) * tiles.rows;
    let end = min(first + tiles.rows, tiles.extent.y);
    let writes = lane >= DEPTH && lane < THREADS - DEPTH && x < tiles.extent.x;

    // Two rows are always on their way from memory.
    var ahead = array(fetch(x, first - DEPTH), fetch(x, first - DEPTH + 1));
    for (var pair = first - DEPTH; pair < end + DEPTH; pair += 2) {
        for (var half = 0; half < 2; half++) { // unrolled
            let y = pair + half;
            let done = push_row(lane, x, y, half, ahead[half]);
            ahead[half] = fetch(x, y + 2);
            if writes && y - DEPTH >= first && y - DEPTH < end {
                let i = tiles.origin + x + (y - DEPTH) * tiles.pitch;
                x_out[i] = narrow(done[0]);
                d_out[i] = narrow(done[1]);
            }
            workgroupBarrier();
        }
    }
}
