#import common/reduce
#expects THREADS, WEIGHTED

// Sums a field over bundles of its cells, and shifts each bundle's values. A workgroup takes one bundle.
// If WEIGHTED, each cell's value in a sum, or its shift, is multiplied by its volume.

// Mirrors `Bundle` in src/solve/driver/means.rs.
struct Bundle {
    first: u32,
    end: u32,
    is_void: u32,
}

// Cells that follow one another in the field: the first's index, and how many.
@group(0) @binding(8) var<storage, read> segments: array<vec2<i32>>;
@group(0) @binding(9) var<storage, read> bundles: array<Bundle>;
@group(0) @binding(10) var<storage, read_write> values: array<Stored>;
@group(0) @binding(11) var<storage, read> volumes: array<Stored>;

fn weighted(value: Real, i: i32) -> Real {
    if WEIGHTED {
        return mul(value, widen(volumes[i]));
    }
    return value;
}

fn bundle_at(index: u32) -> Bundle {
    if index < arrayLength(&bundles) {
        return bundles[index];
    }
    return Bundle();
}

// Leaves the sum of the values, and of their magnitudes, in `partials`.
@compute @workgroup_size(THREADS)
fn sum_up(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group.x + group.y * groups.x;
    let bundle = bundle_at(index);
    var sums = Sums();
    for (var s = bundle.first; s < bundle.end; s++) {
        let segment = segments[s];
        for (var k = i32(thread); k < segment.y; k += THREADS) {
            let value = weighted(widen(values[segment.x + k]), segment.x + k);
            sums[0] = add(sums[0], value);
            sums[1] = add(sums[1], magnitude(value));
        }
    }
    sums = reduce(thread, sums);
    if thread == 0u && bundle.first < bundle.end {
        partials[2u * index] = narrow(sums[0]);
        partials[2u * index + 1u] = narrow(sums[1]);
    }
}

// Subtracts what the host has put in `partials`, one number for each bundle. Void cells become zero.
@compute @workgroup_size(THREADS)
fn subtract(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group.x + group.y * groups.x;
    let bundle = bundle_at(index);
    for (var s = bundle.first; s < bundle.end; s++) {
        let segment = segments[s];
        for (var k = i32(thread); k < segment.y; k += THREADS) {
            let shifted = sub(widen(values[segment.x + k]), weighted(widen(partials[index]), segment.x + k));
            values[segment.x + k] = narrow(choose(shifted, Real(), bundle.is_void != 0u));
        }
    }
}
