//! Repeatable noise for made-up columns.

/// A repeatable value in [−1, 1) for each pair of numbers.
pub fn noise_at(stream: u64, index: usize) -> f64 {
    let mixed = (index as u64 ^ stream << 40).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (bits >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
}
