#import column/pivots
#import column/tridiagonal
#expects LEVELS, THREADS, ZERO_MEAN

// Finds the columns that are singular to rounding and, if ZERO_MEAN, solves those that are closed. A thread takes
// a column.

fn lower(column: i32, level: i32) -> Real {
    return choose(Real(), entry(LOWER, index_of(column, level)), level > 0);
}

fn upper(column: i32, level: i32) -> Real {
    return choose(Real(), entry(UPPER, index_of(column, level)), level < LEVELS - 1);
}

// Rows times these weights make a symmetric matrix.
fn next_weight(weight: Real, column: i32, level: i32) -> Real {
    if level == LEVELS - 1 {
        return weight;
    }
    return mul(weight, div(upper(column, level), lower(column, level + 1)));
}

@compute @workgroup_size(THREADS)
fn vet(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let column = first_column(group) + i32(thread);
    if column >= chunk.cells {
        return;
    }
    var gamma = Real();
    // The last pivot's rounding, over its size.
    var doubt = Real();
    var weight = real(1.0);
    var is_closed = ZERO_MEAN;
    var level = 0;
    for (; level < LEVELS; level++) {
        let a = lower(column, level);
        let b = entry(DIAGONAL, index_of(column, level));
        let c = upper(column, level);
        let pivot = mul_add(neg(a), gamma, b);
        let rounding = mul(real(EPSILON), magnitude(b));
        doubt = next_doubt(doubt, mul(a, gamma), b, div(real(1.0), pivot));
        gamma = div(c, pivot);
        if ZERO_MEAN {
            weight = next_weight(weight, column, level);
            let sums_to_zero = at_most(magnitude(add(add(a, b), c)), mul(real(4.0), rounding));
            is_closed &= sums_to_zero & is_finite(b) & is_finite(weight) & is_positive(weight);
        }
        if !is_sound(pivot, doubt) {
            break;
        }
    }
    is_closed &= level == LEVELS - 1;
    if ZERO_MEAN {
        set_entry(UPPER, index_of(column, LEVELS - 1), real(f32(is_closed)));
    }
    if level < LEVELS && !is_closed {
        report_pivot(column, level);
    }
}

// In a closed column the differences of x follow one from another, with no pivot.
@compute @workgroup_size(THREADS)
fn solve_closed(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let column = first_column(group) + i32(thread);
    if column >= chunk.cells || !is_marked_closed(column) {
        return;
    }
    var weight = real(1.0);
    var total = Real();
    var sum = Real();
    for (var level = 0; level < LEVELS; level++) {
        total = add(total, weight);
        sum = mul_add(weight, widen(rhs[index_of(column, level)]), sum);
        weight = next_weight(weight, column, level);
    }

    let rhs_mean = div(sum, total);
    var x = Real();
    var difference = Real();
    weight = real(1.0);
    sum = Real();
    for (var level = 0; level < LEVELS; level++) {
        let i = index_of(column, level);
        solution[i] = narrow(x);
        sum = mul_add(weight, x, sum);
        weight = next_weight(weight, column, level);
        if level < LEVELS - 1 {
            difference = div(mul_add(lower(column, level), difference, sub(widen(rhs[i]), rhs_mean)), upper(column, level));
            x = add(x, difference);
        }
    }

    let mean = div(sum, total);
    for (var level = 0; level < LEVELS; level++) {
        let i = index_of(column, level);
        solution[i] = narrow(sub(widen(solution[i]), mean));
    }
}
