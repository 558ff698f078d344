#import solve/multigrid/algebraic/prolongation
#import solve/multigrid/algebraic/numbering

// Forms the restriction R, which is P transposed: for each coarse point, the slots of its entries in P.
// A thread takes one fine point.

// The entries of each row. Once scanned, where its next entry goes.
@group(0) @binding(8) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(9) var<storage, read_write> unsorted: array<u32>;
// Where each row starts and where the last ends, and from job.x on, the slots.
@group(0) @binding(10) var<storage, read_write> restriction: array<u32>;
@group(0) @binding(2) var<uniform> job: vec4<u32>;

// The row of R for each of the point's slots.
fn rows_of(n: u32) -> vec4<u32> {
    var rows = vec4(NONE);
    if n < points.count {
        rows = parents_of(point_of(n)).coarse;
    }
    for (var k = 0; k < 4; k++) { // unrolled
        if rows[k] != NONE {
            rows[k] = local_index(rows[k]);
        }
    }
    return rows;
}

@compute @workgroup_size(THREADS)
fn count(thread: Thread) {
    let rows = rows_of(task_of(thread));
    for (var k = 0; k < 4; k++) { // unrolled
        if rows[k] != NONE {
            atomicAdd(&counts[rows[k]], 1u);
        }
    }
}

@compute @workgroup_size(THREADS)
fn fill(thread: Thread) {
    let rows = rows_of(task_of(thread));
    for (var k = 0; k < 4; k++) { // unrolled
        if rows[k] != NONE {
            unsorted[atomicAdd(&counts[rows[k]], 1u)] = 4u * point_of(task_of(thread)) + u32(k);
        }
    }
}

fn place_in_row(row: u32, slot: u32) -> u32 {
    var place = restriction[row];
    let end = restriction[row + 1u];
    for (var other = place; other < end; other++) {
        place += u32(unsorted[other] < slot);
    }
    return place;
}

// Threads filled the rows in any order, and sums over them must repeat.
@compute @workgroup_size(THREADS)
fn sort(thread: Thread) {
    let rows = rows_of(task_of(thread));
    for (var k = 0; k < 4; k++) { // unrolled
        if rows[k] != NONE {
            let slot = 4u * point_of(task_of(thread)) + u32(k);
            restriction[job.x + place_in_row(rows[k], slot)] = slot;
        }
    }
}
