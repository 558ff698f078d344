//! This process's place among those that an MPI launcher started.

#[cfg(not(feature = "mpi"))]
mod alone;
mod stopping;
#[cfg(feature = "mpi")]
mod world;

#[cfg(not(feature = "mpi"))]
pub use alone::Ranks;
pub use stopping::Stopping;
#[cfg(feature = "mpi")]
pub use world::Ranks;
