#import solve/multigrid/algebraic/prolongation
#import solve/multigrid/algebraic/strength
#import solve/multigrid/algebraic/structured | solve/multigrid/algebraic/sparse
#expects CANDIDATES, EXTENDS, MOST_PARENTS

// Forms the prolongation, in the matrix form of extended interpolation (Li, Sjögreen and Yang, 2021).
//
// A fine point takes the weighted mean of the rows of those that it depends on, cut to MOST_PARENTS entries. In
// the first pass only coarse points have rows. If EXTENDS, all have those of the first pass, in `parents`.

@group(0) @binding(8) var<storage, read> thresholds: array<f32>;
@group(0) @binding(9) var<storage, read> numbers: array<u32>;
@group(0) @binding(10) var<storage, read_write> new_parents: array<vec2<u32>>;

// The candidate parents are few enough for registers. Once all are taken, the lightest gives way.
var<private> candidates: array<u32, CANDIDATES>;
var<private> shares: array<f32, CANDIDATES>;

fn offer(coarse: u32, share: f32) {
    var is_known = false;
    var lightest = share;
    var place = -1;
    for (var c = 0; c < CANDIDATES; c++) { // unrolled
        let is_same = candidates[c] == coarse;
        shares[c] += select(0.0, share, is_same);
        is_known |= is_same;
        place = select(place, c, shares[c] < lightest);
        lightest = min(lightest, shares[c]);
    }
    place = select(place, -1, is_known);
    for (var c = 0; c < CANDIDATES; c++) { // unrolled
        candidates[c] = select(candidates[c], coarse, place == c);
        shares[c] = select(shares[c], share, place == c);
    }
}

// Takes the weightiest candidate out.
fn take_best() -> Entry {
    var best = Entry(NONE, 0.0);
    for (var c = 0; c < CANDIDATES; c++) { // unrolled
        best.column = select(best.column, candidates[c], shares[c] > best.weight);
        best.weight = max(best.weight, shares[c]);
    }
    for (var c = 0; c < CANDIDATES; c++) { // unrolled
        shares[c] = select(shares[c], 0.0, candidates[c] == best.column);
    }
    return best;
}

// This function and the next offer the rows of the points that a row depends on, and return the weight of those
// that have one.
fn offer_coarse_points(row: MatrixRow, threshold: f32) -> f32 {
    var reach = 0.0;
    for (var first = 0u; first < row.entries; first += u32(BATCH)) {
        for (var b = 0; b < BATCH; b++) { // unrolled
            let entry = entry_of(row, first + u32(b));
            let number = numbers[entry.column];
            let share = select(0.0, entry.weight, (entry.weight >= threshold) & (number != NONE));
            offer(number, share);
            reach += share;
        }
    }
    return reach;
}

fn offer_direct_rows(row: MatrixRow, threshold: f32) -> f32 {
    var reach = 0.0;
    // A thread first marks the strong ones of 32 entries, so that its neighbours do not wait through the weak.
    for (var start = 0u; start < row.entries; start += 32u) {
        var strong = 0u;
        for (var first = start; first < min(start + 32u, row.entries); first += u32(BATCH)) {
            for (var b = 0; b < BATCH; b++) { // unrolled
                strong |= u32(entry_of(row, first + u32(b)).weight >= threshold) << (first - start + u32(b));
            }
        }
        for (; strong != 0u; strong &= strong - 1u) {
            let entry = entry_of(row, start + firstTrailingBit(strong));
            var direct = parents_of(entry.column);
            reach += select(0.0, entry.weight, direct.coarse.x != NONE);
            while direct.coarse.x != NONE {
                offer(direct.coarse.x, entry.weight * direct.weights.x);
                direct = Parents(vec4(direct.coarse.yzw, NONE), vec4(direct.weights.yzw, 0.0), 0.0);
            }
        }
    }
    return reach;
}

// The weights add up to 1, whatever the deficit.
fn interpolation(i: u32, seed: u32) -> Parents {
    for (var c = 0; c < CANDIDATES; c++) { // unrolled
        candidates[c] = NONE;
        shares[c] = 0.0;
    }
    let row = matrix_row(i);
    var reach = 0.0;
    if EXTENDS {
        reach = offer_direct_rows(row, thresholds[i]);
    } else {
        reach = offer_coarse_points(row, thresholds[i]);
    }
    // Equal shares are common, and always taking the first would lean every row the same way.
    for (var c = 0; c < CANDIDATES; c++) { // unrolled
        shares[c] *= 1.0 + f32(scrambled(seed + candidates[c]) >> 24u) * 0x1p-20;
    }
    var found = Parents(vec4(NONE), vec4(0.0), 1.0);
    for (var k = 0; k < MOST_PARENTS; k++) { // unrolled
        let best = take_best();
        found.coarse[k] = best.column;
        found.weights[k] = best.weight;
    }
    if found.coarse.x != NONE {
        let sum = select(0.0, job.row_sum_factor * max(row.sum, 0.0), EXTENDS);
        found.weights /= dot(found.weights, vec4(1.0));
        found.deficit = sum / (sum + reach);
    }
    return found;
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    let n = task_of(thread);
    if n >= points.count {
        return;
    }
    let i = point_of(n);
    var row = Parents(vec4(numbers[i], NONE, NONE, NONE), vec4(1.0, 0.0, 0.0, 0.0), 0.0);
    if numbers[i] == NONE {
        row = interpolation(i, scrambled(points.first + n));
    }
    let deficit = bitcast<u32>(row.deficit) >> DEFICIT_SHIFT;
    let steps = vec3<u32>((1.0 - deficit_of(vec2(deficit))) * WEIGHT_STEPS * row.weights.yzw);
    let stored = vec4(row.coarse.x + 1u, select(vec3(0u), row.coarse.yzw + 1u, steps > vec3(0u)));
    new_parents[i] = stored.xy;
    new_parents[i + points.plane] = stored.zw;
    new_parents[i + 2u * points.plane] = vec2(deficit | (steps.x << 16u), steps.y | (steps.z << 16u));
}
