// A coarse level's matrix: (A x)_i = s_i x_i + sum over j of w_ij (x_i - x_j). Applied as differences, it
// keeps a floating conductor's weak ties in f32.

// For each row: its first entry, the one past its last, and the bits of s and of the diagonal.
@group(0) @binding(3) var<storage, read> matrix_rows: array<vec4<u32>>;
@group(0) @binding(4) var<storage, read> matrix_columns: array<u32>;
@group(0) @binding(6) var<storage, read> matrix_weights: array<f32>;

// Loads in flight for a thread that has a row to itself.
const BATCH = 8;

struct MatrixRow {
    start: u32,
    entries: u32,
    sum: f32,
    diagonal: f32,
}

struct Entry {
    column: u32,
    weight: f32,
}

fn matrix_row(i: u32) -> MatrixRow {
    let words = matrix_rows[i];
    return MatrixRow(words.x, words.y - words.x, bitcast<f32>(words.z), bitcast<f32>(words.w));
}

// The row may not be empty. Past its end an entry has no weight.
fn entry_of(row: MatrixRow, k: u32) -> Entry {
    let at = row.start + min(k, row.entries - 1u);
    return Entry(matrix_columns[at], select(0.0, matrix_weights[at], k < row.entries));
}
