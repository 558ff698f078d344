//! What an exchanged array can hold.

use super::Rule;
use super::transform::{Transform, sum};
use crate::{Boundary, Precision};

/// A number, or a short array of numbers, of 4, 8 or 16 bytes. Exchanges only move its bits, so `f64`
/// needs no adapter that has it.
pub trait Element: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        /// The bits that negation flips, if it is that simple.
        const SIGN: Option<Self>;
    }
}

macro_rules! elements {
    ($($element:ty: $sign:expr),+ $(,)?) => {$(
        impl Element for $element {}

        impl sealed::Sealed for $element {
            const SIGN: Option<Self> = $sign;
        }
    )+};
}

elements! {
    f32: Some(-0.0), [f32; 2]: Some([-0.0; 2]), [f32; 4]: Some([-0.0; 4]),
    f64: Some(-0.0), [f64; 2]: Some([-0.0; 2]),
    u32: None, [u32; 2]: None, [u32; 4]: None, u64: None, [u64; 2]: None,
    i32: None, [i32; 2]: None, [i32; 4]: None, i64: None, [i64; 2]: None,
}

impl Rule {
    /// `None` if `boundary` negates what has no sign bit.
    pub(crate) fn of<T: Element>(boundary: Boundary<T>) -> Option<Self> {
        let bits = |element: T| {
            let mut words = [0; 4];
            bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()]
                .copy_from_slice(bytemuck::bytes_of(&element));
            words
        };
        Some(match boundary {
            Boundary::Periodic => Self::Periodic,
            Boundary::Reflective => Self::Mirrored(Transform::default()),
            Boundary::NegatedReflective => Self::Mirrored(Transform::flipping(bits(T::SIGN?))),
            Boundary::Dirichlet(value) => Self::Fixed(bits(value)),
            Boundary::Neumann => Self::Nearest,
            Boundary::Untouched => Self::Untouched,
            Boundary::FaceValue(value) => {
                let mask = bits(T::SIGN?);
                // A double's first word has no sign. WGSL can take the bits of an emulated one alone.
                let precision = if mask[0] == 0 { Precision::Emulated } else { Precision::Single };
                let twice = sum(bits(value), bits(value), precision);
                Self::Mirrored(Transform { mask, offset: Some((twice, precision)) })
            }
        })
    }

    pub(crate) fn of_real(boundary: Boundary<f64>, precision: Precision) -> Self {
        match precision {
            Precision::Double | Precision::Emulated => Self::of(boundary),
            Precision::Single => Self::of(boundary.map(|value| value as f32)),
        }
        .expect("floats can be negated")
    }
}
