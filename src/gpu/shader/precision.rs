//! The number types that kernels work in.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::gpu::Mapped;
use crate::{Error, Result};

/// How values are stored and computed on the device. The host's arrays are converted as need be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// f64: the device's own where it has it, which wgpu offers only through Vulkan, and else emulated.
    #[default]
    Double,
    /// f64 by integer arithmetic, even on a device that has its own.
    Emulated,
    /// f32.
    Single,
}

/// `f32` or `f64`: what the host's column arrays may hold, whatever the precision on the device.
pub trait Real: sealed::Sealed {}

impl Real for f32 {}
impl Real for f64 {}

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        fn to_f64(self) -> f64;
        fn from_f64(value: f64) -> Self;
    }

    impl Sealed for f32 {
        fn to_f64(self) -> f64 {
            self.into()
        }

        fn from_f64(value: f64) -> Self {
            value as f32
        }
    }

    impl Sealed for f64 {
        fn to_f64(self) -> f64 {
            self
        }

        fn from_f64(value: f64) -> Self {
            value
        }
    }
}

/// A scalar shared with shaders: eight bytes in every precision, so that structs keep one layout.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub(crate) struct Number(u64);

impl Precision {
    /// The size of one value on the device.
    pub fn bytes(self) -> usize {
        match self {
            Self::Double | Self::Emulated => 8,
            Self::Single => 4,
        }
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Double | Self::Emulated => f64::EPSILON,
            Self::Single => f32::EPSILON.into(),
        }
    }

    /// A power of two, and its reciprocal, are normal numbers up to this exponent.
    pub(crate) fn safe_exponent(self) -> i32 {
        match self {
            Self::Double | Self::Emulated => 1020,
            Self::Single => 124,
        }
    }

    /// Below this a device may take a number for zero.
    pub(crate) fn least_normal(self) -> f64 {
        match self {
            Self::Double | Self::Emulated => f64::MIN_POSITIVE,
            Self::Single => f32::MIN_POSITIVE.into(),
        }
    }

    /// Whether `value` is too small for single precision, if this is that. The host has no smaller doubles
    /// than the device.
    pub(crate) fn underflows(self, value: f64) -> bool {
        self == Self::Single && value != 0.0 && value.abs() < self.least_normal()
    }

    pub(crate) fn number(self, value: f64) -> Number {
        Number(match self {
            Self::Double | Self::Emulated => value.to_bits(),
            Self::Single => (value as f32).to_bits().into(),
        })
    }

    /// Refuses a value that is not finite once it is on the device.
    pub(crate) fn finite(self, what: &str, value: f64) -> Result<Number> {
        let number = self.number(value);
        if self.value(number).is_finite() {
            return Ok(number);
        }
        Err(Error::Invalid(format!("{what} must be finite in {self} precision, not {value:e}")))
    }

    /// As [`Precision::finite`], and refuses a value that would become zero.
    pub(crate) fn normal(self, what: &str, value: f64) -> Result<Number> {
        if self.underflows(value) {
            return Err(Error::Invalid(format!(
                "{what} is {value:e}, which {self} precision takes for 0"
            )));
        }
        self.finite(what, value)
    }

    pub(crate) fn value(self, number: Number) -> f64 {
        match self {
            Self::Double | Self::Emulated => f64::from_bits(number.0),
            Self::Single => f32::from_bits(number.0 as u32).into(),
        }
    }

    /// Writes `values` as the device stores them.
    pub(crate) fn encode<T: Real>(self, values: &[T], mut bytes: Mapped<'_>) {
        match size_of::<T>() == self.bytes() {
            true => bytes.copy_from_slice(bytemuck::cast_slice(values)),
            false => self.encode_each(values.iter().map(|value| value.to_f64()), bytes),
        }
    }

    pub(crate) fn encode_each(self, values: impl Iterator<Item = f64>, bytes: Mapped<'_>) {
        match self {
            Self::Double | Self::Emulated => {
                bytes.into_chunks().0.write_iter(values.map(f64::to_ne_bytes))
            }
            Self::Single => {
                bytes.into_chunks().0.write_iter(values.map(|value| (value as f32).to_ne_bytes()))
            }
        }
    }

    pub(crate) fn encoded(self, values: &[f64]) -> Vec<u8> {
        let mut bytes = vec![0; values.len() * self.bytes()];
        self.encode(values, bytes.as_mut_slice().into());
        bytes
    }

    /// Reads what the device stored.
    pub(crate) fn decode<T: Real>(self, bytes: &[u8], values: &mut [T]) {
        fn convert<Stored: Real, T: Real>(bytes: &[u8], values: &mut [T]) {
            for (bytes, value) in bytes.chunks_exact(size_of::<Stored>()).zip(values) {
                *value = T::from_f64(bytemuck::pod_read_unaligned::<Stored>(bytes).to_f64());
            }
        }
        match self {
            _ if size_of::<T>() == self.bytes() => {
                bytemuck::cast_slice_mut(values).copy_from_slice(bytes)
            }
            Self::Double | Self::Emulated => convert::<f64, T>(bytes, values),
            Self::Single => convert::<f32, T>(bytes, values),
        }
    }

    /// The WGSL that every kernel starts with.
    pub(in crate::gpu) fn prelude(self) -> &'static str {
        match self {
            Self::Double => concat!(
                "alias Real = f64;\nconst EPSILON = 0x1p-52;\nconst SHRINK_TO_F32 = 0x1p-897lf;\n",
                include_str!("../../../shaders/common/native.wgsl")
            ),
            Self::Emulated => concat!(
                "const EPSILON = 0x1p-52;\n",
                include_str!("../../../shaders/common/emulated.wgsl")
            ),
            Self::Single => concat!(
                "alias Real = f32;\nconst EPSILON = 0x1p-23;\nconst SHRINK_TO_F32 = 1.0;\n",
                include_str!("../../../shaders/common/native.wgsl")
            ),
        }
    }
}

impl std::fmt::Display for Precision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Double => "double",
            Self::Emulated => "emulated",
            Self::Single => "single",
        })
    }
}
