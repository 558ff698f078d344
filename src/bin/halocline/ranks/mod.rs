//! This process's place among those that an MPI launcher started.

#[cfg(not(feature = "mpi"))]
mod alone;
#[cfg(feature = "mpi")]
mod world;

#[cfg(not(feature = "mpi"))]
pub use alone::Ranks;
#[cfg(feature = "mpi")]
pub use world::Ranks;

/// Whether a launcher started more than one process. Starting MPI without one would cost a third of a
/// second, and can fail where there is no network.
fn is_launched() -> bool {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    // Open MPI's mpirun, MPICH's, and Slurm's srun.
    let sizes = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
    let speaks_mpi = ["PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"].into_iter().find_map(number);
    speaks_mpi.is_some() && sizes.into_iter().find_map(number).is_some_and(|size| size > 1)
}
