//! Buffers on the devices, and the host memory through which they are filled and read.

pub(super) mod buffer;
pub(super) mod cache;
pub(super) mod flags;
pub(super) mod ring;
pub(super) mod shared;
pub(super) mod staging;
