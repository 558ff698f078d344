//! Messages between devices and between ranks.

#[cfg(feature = "mpi")]
pub(super) mod mpi;
pub(super) mod ranks;
pub(super) mod round_trips;
pub(super) mod transfer;
