// One iteration's alpha and beta, from which the host forms the Lanczos matrix.
// Mirrors a pair of `Number`s in src/gpu/shader/precision.rs.
struct CgCoefficients {
    @size(8) alpha: Stored,
    @size(8) beta: Stored,
}

@group(0) @binding(8) var<storage, read_write> history: array<CgCoefficients>;
