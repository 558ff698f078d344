//! What an MPI launcher tells the processes that it starts.

/// How many processes a launcher started, if more than one. Starting MPI without a launcher would cost a
/// third of a second, and can fail where there is no network.
pub fn launched_processes() -> Option<usize> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    // Open MPI's mpirun, MPICH's and Intel's, MVAPICH's, and Slurm's srun.
    let sizes = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
    let ranks = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK"];
    ranks.into_iter().find_map(number)?;
    sizes.into_iter().find_map(number).filter(|&size| size > 1)
}
