#import solve/control_read
#expects NORMALISES, WIDENS

// Carries whole buffers to f32 and back, times `factor` and, if NORMALISES, the control's `per_norm`.
// On the way back it divides by the latter.

const THREADS = 64u;
// Elements for each thread, which share its division.
const STRIDES = 16u;

@group(0) @binding(2) var<uniform> factor: Stored;
@group(0) @binding(8) var<storage, read_write> doubles: array<Stored>;
@group(0) @binding(9) var<storage, read_write> singles: array<f32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    var by = widen(factor);
    if NORMALISES && WIDENS {
        by = div(by, widen(control.per_norm));
    } else if NORMALISES {
        by = mul(by, widen(control.per_norm));
    }
    let first = (group.x + group.y * groups.x) * THREADS * STRIDES + thread;
    let end = min(first + THREADS * STRIDES, min(arrayLength(&doubles), arrayLength(&singles)));
    for (var i = first; i < end; i += THREADS) {
        if WIDENS {
            doubles[i] = narrow(mul(by, real(singles[i])));
        } else {
            singles[i] = single(mul(by, widen(doubles[i])));
        }
    }
}
