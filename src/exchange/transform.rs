//! What happens to an element on its way into a ghost cell.

use crate::gpu::Precision;

/// An element's bits, in the first of these words.
pub(crate) type Bits = [u32; 4];

/// Flips some bits, which changes a sign or makes a fixed value, and then may add an offset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Transform {
    pub mask: Bits,
    /// The offset, with the precision of the numbers in an element.
    pub offset: Option<(Bits, Precision)>,
}

impl Transform {
    pub fn flipping(mask: Bits) -> Self {
        Self { mask, offset: None }
    }

    /// `inner` followed by this, whose mask has only sign bits.
    pub fn after(self, inner: Self) -> Self {
        let carried = inner.offset.map(|(bits, precision)| (flipped(bits, self.mask), precision));
        let offset = match (carried, self.offset) {
            (Some((a, precision)), Some((b, _))) => Some((sum(a, b, precision), precision)),
            (one, other) => one.or(other),
        };
        Self { mask: flipped(self.mask, inner.mask), offset }
    }
}

fn flipped(bits: Bits, by: Bits) -> Bits {
    std::array::from_fn(|word| bits[word] ^ by[word])
}

pub(super) fn sum(a: Bits, b: Bits, precision: Precision) -> Bits {
    let (mut numbers, mut sum) = ([[0.0; 4]; 2], [0; 4]);
    let count = size_of::<Bits>() / precision.bytes();
    for (bits, numbers) in [a, b].iter().zip(&mut numbers) {
        precision.decode::<f64>(bytemuck::bytes_of(bits), &mut numbers[..count]);
    }
    let sums = [0, 1, 2, 3].map(|lane| numbers[0][lane] + numbers[1][lane]);
    precision.encode(&sums[..count], bytemuck::bytes_of_mut(&mut sum).into());
    sum
}
