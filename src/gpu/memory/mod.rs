//! Buffers, their cache, and staging buffers. They are made through a `Gpu`, and know nothing of it.

pub(super) mod buffer;
pub(super) mod cache;
pub(super) mod staging;
pub(super) mod usage;
