#import solve/multigrid/algebraic/points
#import solve/multigrid/algebraic/numbering

// Finds the points that a block refers to and does not own, and then turns numbers into its indices.

// The first word, the one past the last, and what each has been raised by.
@group(0) @binding(2) var<uniform> job: vec4<u32>;
@group(0) @binding(8) var<storage, read_write> words: array<u32>;
// A count, and then as many of the numbers as fit, in any order and with repeats.
@group(0) @binding(9) var<storage, read_write> found: array<atomic<u32>>;

fn number_at(i: u32) -> u32 {
    if i >= job.y {
        return NONE;
    }
    return words[i] - job.z;
}

@compute @workgroup_size(THREADS)
fn find_ghosts(thread: Thread) {
    let number = number_at(job.x + task_of(thread));
    if number != NONE && !is_own(number) {
        let place = atomicAdd(&found[0], 1u) + 1u;
        if place < arrayLength(&found) {
            atomicStore(&found[place], number);
        }
    }
}

@compute @workgroup_size(THREADS)
fn renumber(thread: Thread) {
    let i = job.x + task_of(thread);
    let number = number_at(i);
    if number != NONE {
        words[i] = local_index(number) + job.z;
    }
}
