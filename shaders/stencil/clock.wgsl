// Mirrors `Clock` in src/stencil/clock.rs, which explains the fields.
struct Clock {
    steps: u32,
    fault: u32,
    is_stopped: u32,
    is_adaptive: u32,
    @size(8) dt: Stored,
    @size(8) start_time: Stored,
    @size(8) elapsed: Stored,
    @size(8) span: Stored,
    @size(8) safety: Stored,
    @size(8) limit: Stored,
}

const UNLIMITED = 1e30;

// The worst fault wins.
const NEGATIVE = 1u;
const BAD_LIMIT = 2u;
const NOT_FINITE = 3u;
const OVERREACH = 4u;
