//! The crate's error type.

use std::path::PathBuf;
use std::time::Duration;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

const HOW_TO_GET_AN_ADAPTER: &str = if cfg!(windows) {
    "Install your GPU's driver; DX12 needs Windows 10 or later"
} else if cfg!(target_vendor = "apple") {
    "Metal is part of the system, but a virtual machine or a sandbox can hide it"
} else {
    "Install your GPU's Vulkan driver or, to run on the CPU, Mesa's (Debian and Ubuntu: apt-get install \
     mesa-vulkan-drivers libvulkan1)"
};

/// Everything that can go wrong. The messages say what was asked, what is possible and what to change.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The machine has no adapter that runs compute shaders.
    #[error(
        "no GPU adapter was found. {HOW_TO_GET_AN_ADAPTER}. If WGPU_BACKEND is set, check that it names \
         a backend this machine has"
    )]
    NoAdapter,

    /// No adapter has the index or name that was asked for.
    #[error("no adapter matches {wanted:?}; this machine has: {}", available.join("; "))]
    #[non_exhaustive]
    NoSuchAdapter {
        /// The index or the part of a name.
        wanted: String,
        /// The adapters that there are.
        available: Vec<String>,
    },

    /// This error is never returned: [stencils](crate::stencil) run in emulated doubles too.
    #[error("a stencil cannot run in emulated doubles; use single precision, or adapters with f64")]
    NoDoubles,

    /// The job passes one of the device's limits. Nothing was allocated for it.
    #[error("{what} needs {}, but the limit is {} ({limit_name})", Bytes(*needed), Bytes(u128::from(*limit)))]
    #[non_exhaustive]
    TooLarge {
        /// What was asked for.
        what: String,
        /// The bytes it needs.
        needed: u128,
        /// The bytes it may have.
        limit: u64,
        /// Which limit that is.
        limit_name: String,
    },

    /// The device ran out of memory.
    #[error("the device ran out of memory, with {} of ours on it", Bytes(u128::from(*held)))]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that this crate held on the device.
        held: u64,
    },

    /// The device or its driver failed.
    #[error("the device failed: {0}")]
    Device(String),

    /// The device did not finish its work in time.
    #[error("the device did not answer within {} s", .0.as_secs())]
    Timeout(Duration),

    /// Another MPI rank failed or left. Nothing more can be done on these devices.
    #[error("rank {rank}: {message}")]
    #[non_exhaustive]
    Rank {
        /// The rank at fault.
        rank: usize,
        /// What it reported.
        message: String,
    },

    /// A file could not be written. What was there before is unchanged.
    #[error("cannot write {}: {message}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        message: String,
        /// Where the new file is, if it was finished and only its sync or its rename failed.
        kept: Option<PathBuf>,
    },

    /// An argument cannot be used.
    #[error("{0}")]
    Invalid(String),

    /// A deck cannot be used.
    #[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
    #[non_exhaustive]
    Deck {
        /// The line at fault, from 1, if it is one line.
        line: Option<usize>,
        /// What is wrong.
        message: String,
    },

    /// A user's WGSL cannot be used.
    #[error("{}{message}", line.map(|line| format!("line {line} of the WGSL: ")).unwrap_or_default())]
    #[non_exhaustive]
    Wgsl {
        /// The line at fault in the user's own text, from 1, if it is one line.
        line: Option<usize>,
        /// What is wrong.
        message: String,
    },

    /// A simulation holds a value that it may not.
    #[error("`{variable}` is {value} in cell {cell:?} after {steps} steps")]
    #[non_exhaustive]
    Unhealthy {
        /// The variable's name.
        variable: String,
        /// The first such cell in the whole grid, with an index for each axis.
        cell: Vec<usize>,
        /// The value there.
        value: f64,
        /// The steps taken.
        steps: u64,
    },

    /// A solve ended short of its tolerance. The solution holds what was reached.
    #[error(
        "no convergence {}: after {iterations} iterations the true residual's norm is \
         {residual:.3e}, from {initial_residual:.3e}{}{}{advice}",
        if *stalled { "(restarting no longer helps)" } else { "within the iteration limit" },
        error_estimate.map(|error| format!(
            ", and the estimated error is {error:.1e} of the largest value"
        )).unwrap_or_default(),
        if advice.is_empty() { "" } else { ". " }
    )]
    #[non_exhaustive]
    NotConverged {
        /// The iterations done.
        iterations: u32,
        /// ‖b − A·u‖₂ at the end.
        residual: f64,
        /// ‖b − A·u‖₂ at the first guess.
        initial_residual: f64,
        /// Whether progress stopped before the iteration limit.
        stalled: bool,
        /// The estimated error, if that was too large while the residual met the rule.
        error_estimate: Option<f64>,
        /// What would help, for people to read. It may be empty.
        advice: &'static str,
    },

    /// A singular problem has no solution, as more flows into a piece of the grid than leaves it.
    #[error(
        "the right-hand side does not balance on the {cells} cells that are joined to cell {cell:?}: \
         with the fluxes through the sides its mean there is {mean:.3e}, or {share:.1e} of its mean \
         magnitude. With no shift and no Dirichlet side that mean must be 0. If it is only rounding, drop it with \
         `imbalance_tolerance(1.0)`, or `--imbalance drop` on the command line"
    )]
    #[non_exhaustive]
    Unbalanced {
        /// The piece's first cell, with an index for each axis.
        cell: Vec<usize>,
        /// The cells in the piece.
        cells: usize,
        /// What would have to be taken from f in each of them.
        mean: f64,
        /// |Σf|/Σ|f| over the piece.
        share: f64,
    },

    /// A tridiagonal system cannot be solved without pivoting.
    #[error(
        "column {column} has a zero or non-finite pivot at level {level} (both counted from 0), or one that is \
         only rounding. `Tridiagonal::with_zero_mean` solves columns that are closed at both ends"
    )]
    #[non_exhaustive]
    BadPivot {
        /// The first such column, among all of the host's.
        column: usize,
        /// Its first such level.
        level: usize,
    },

    /// A solve met NaN or infinity.
    #[error(
        "the residual is NaN or infinite after {iterations} iterations: the input holds such a \
         value, or its values are too large for this precision"
    )]
    #[non_exhaustive]
    NotFinite {
        /// The iterations done.
        iterations: u32,
    },
}

/// Shows a size exactly, and in a unit that can be taken in.
struct Bytes(u128);

impl std::fmt::Display for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mebibytes = self.0 as f64 / f64::from(1 << 20);
        if mebibytes < 1024.0 {
            write!(f, "{mebibytes:.1} MiB = {} bytes", self.0)
        } else {
            write!(f, "{:.1} GiB = {} bytes", mebibytes / 1024.0, self.0)
        }
    }
}
