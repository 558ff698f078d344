//! Bytes that move between the host and a device, between devices, and between ranks.

pub(super) mod arrays;
pub(super) mod collectives;
#[cfg(feature = "mpi")]
pub(super) mod mpi;
pub(super) mod round_trips;
pub(super) mod staged;
pub(super) mod transfer;
