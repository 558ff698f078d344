// Mirrors `Clock` in src/stencil/clock.rs, which explains the fields.
struct Clock {
    steps: u32,
    fault: u32,
    is_stopped: u32,
    is_adaptive: u32,
    @size(8) dt: Real,
    @size(8) opening_time: Real,
    @size(8) elapsed: Real,
    @size(8) span: Real,
    @size(8) safety: Real,
    @size(8) limit: Real,
}

const NO_LIMIT: Real = 1e30;

// The worst fault wins.
const NEGATIVE = 1u;
const BAD_LIMIT = 2u;
const NOT_FINITE = 3u;
const OVERREACH = 4u;
