//! The command line.

use std::fs::File;
use std::io::Read;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use halocline::{Advection, Cycle, Effort, Method, Precision, Tuner};

use crate::common::boundary::BoundaryRule;
use crate::common::choice::Choice;
use crate::failure::Failure;
use crate::formats::Destination;

const EXIT_STATUS: &str = "Exit status: 0 done; 1 a device or I/O failure; 2 bad input or usage; \
                           3 no convergence, or a failed test_problem; 130 interrupted.";

/// Implicit solvers for structured grids, on any GPU.
#[derive(Parser)]
#[command(name = "halocline", version, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object on stdout, and nothing else there
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a TeaLeaf deck
    Run(Run),
    /// Solve s·u + ∇·(v·u − k∇u) = f for arrays from an npz file
    Solve(Solve),
    /// Run an MPAS column kernel on arrays from npz files
    Columns(Columns),
    /// List the adapters and what each can do
    Adapters(Adapters),
    /// Time the kernels, and verify their answers
    Bench(Bench),
    /// Time the variants of kernels ahead of a run, and store the fastest
    Tune(Tune),
}

#[derive(Args)]
pub struct Run {
    /// The deck, in the reference's dialect or the C++ port's
    #[arg(default_value = "tea.in")]
    pub deck: PathBuf,
    /// The folder for tea.out and the VTK dumps
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub out: PathBuf,
    /// Save the final temperature as .npy, .vti, .vtr or .png; may be repeated
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    pub save: Vec<Destination>,
    /// Use this solver in place of the deck's
    #[arg(long, ignore_case = true)]
    pub solver: Option<SolverName>,
    /// Multigrid's cycle; `auto` turns to the algebraic one for rough materials
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub cycle: CycleName,
    /// Cut the grid into this many parts, x first, and deal them over the devices [default: as few as will do]
    #[arg(long, value_name = "PxQ[xR]", value_parser = counts)]
    pub subdomains: Option<Counts>,
    /// Save the run here every so many steps, on Ctrl-C and at the end
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The steps between two checkpoints
    #[arg(long, value_name = "STEPS", default_value = "100", requires = "checkpoint")]
    pub checkpoint_every: NonZeroU64,
    /// Go on from this checkpoint; the split, the solver and the deck's end may differ
    #[arg(long, value_name = "FILE")]
    pub resume: Option<PathBuf>,
    #[command(flatten)]
    pub device: Device,
}

#[derive(Args)]
pub struct Solve {
    /// Holds any of `rhs` (f), `k`, `shift` (s), `spacing` (x first), `held`, `held_value` and `guess`, and for each axis such as `kx`, `face_kx`, `dx` and `vx`
    #[arg(value_name = "PROBLEM.npz")]
    pub problem: PathBuf,
    /// SIDE is x, y, z, x-low, x-high and so on, or all; KIND is neumann[:FLUX], dirichlet[:VALUE], robin:TRANSFER:AMBIENT or periodic; a later one overrides [default: all=neumann]
    #[arg(long = "boundary", value_name = "SIDE=KIND")]
    pub boundaries: Vec<BoundaryRule>,
    /// The flux through a face that has a velocity
    #[arg(long, default_value = "exponential", ignore_case = true)]
    pub advection: AdvectionName,
    /// The residual's norm at which to stop, over that of the right-hand side
    #[arg(long, value_name = "T", default_value = "1e-10", allow_hyphen_values = true, value_parser = tolerance)]
    pub tolerance: f64,
    /// Stop by the error itself: the most that u may be wrong, over its largest value
    #[arg(long, value_name = "E", allow_hyphen_values = true, value_parser = tolerance, conflicts_with = "tolerance")]
    pub max_error: Option<f64>,
    /// What to do if f does not sum to zero where it must
    #[arg(long, default_value = "refuse", ignore_case = true)]
    pub imbalance: Imbalance,
    /// Save u as .npy, .vti, .vtr or .png, or u and its fluxes as .npz; may be repeated
    #[arg(long, value_name = "FILE", required = true, value_parser = PathBufValueParser::new().try_map(Target::new))]
    pub save: Vec<Target>,
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub solver: SolverName,
    /// Multigrid's cycle; `auto` turns to the algebraic one for rough materials
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub cycle: CycleName,
    /// Cut the grid into this many parts, x first, and deal them over the devices [default: as few as will do]
    #[arg(long, value_name = "PxQ[xR]", value_parser = counts)]
    pub subdomains: Option<Counts>,
    #[command(flatten)]
    pub device: Device,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Imbalance {
    /// Fail, unless the rounding of f's type explains it
    Refuse,
    /// Take the mean out of f
    Drop,
}

#[derive(Args)]
pub struct Columns {
    #[arg(ignore_case = true)]
    pub kernel: ColumnKernel,
    /// The arrays, under MPAS's names; a later file overrides an earlier one
    #[arg(value_name = "IN.npz", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Where the outputs go
    #[arg(long, value_name = "OUT.npz", value_parser = PathBufValueParser::new().try_map(npz_path))]
    pub save: PathBuf,
    #[command(flatten)]
    pub device: Device,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ColumnKernel {
    /// The vertically implicit coefficients
    Coefficients,
    /// One acoustic step
    Step,
}

#[derive(Args)]
pub struct Adapters {
    /// Test each one's arithmetic and kernels against the CPU, and print a report to paste into a bug
    #[arg(long)]
    pub check: bool,
    /// Check only this one: an index, or part of a name; may be repeated
    #[arg(long = "adapter", value_name = "INDEX|NAME", requires = "check")]
    pub adapters: Vec<Choice>,
    /// Check only this number type [default: each that the adapter has]
    #[arg(long, ignore_case = true, requires = "check")]
    pub precision: Option<PrecisionName>,
}

#[derive(Args)]
pub struct Bench {
    /// The kernels to time [default: all but `solve` and `transfer`; with --problem, `solve` alone]
    #[arg(value_name = "KERNEL", ignore_case = true)]
    pub kernels: Vec<KernelName>,
    /// The fastest axis first: x by y (by z), or levels by cells [default: those of docs/performance.md on a GPU, small on a software adapter]
    #[arg(long, value_name = "NxM[xK]", value_parser = counts)]
    pub size: Option<Counts>,
    /// Cut grids into this many parts, x first [default: as few as will do; for `halo` on one device, 2 along each axis]; for `permute`, P by Q pencils
    #[arg(long, value_name = "PxQ[xR]", value_parser = counts)]
    pub subdomains: Option<Counts>,
    /// Multigrid's cycle; `auto` turns to the algebraic one for rough materials
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub cycle: CycleName,
    /// The problem of `solve`, as for `halocline solve`
    #[arg(long, value_name = "FILE", conflicts_with = "size")]
    pub problem: Option<PathBuf>,
    /// A side of that problem, as for `halocline solve`
    #[arg(long = "boundary", value_name = "SIDE=KIND", requires = "problem")]
    pub boundaries: Vec<BoundaryRule>,
    /// The flux of that problem's velocity
    #[arg(long, default_value = "exponential", ignore_case = true, requires = "problem")]
    pub advection: AdvectionName,
    /// The layers of ghost cells [default: the solvers' own choice; for `halo`, 2]
    #[arg(long, value_name = "LAYERS")]
    pub halo_depth: Option<NonZeroUsize>,
    /// Let the device stand for this many, whose halos go through the host and back to it
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub loopback: Option<u16>,
    /// The size of an element of `permute` [default: that of the precision]
    #[arg(long, value_name = "BYTES")]
    pub element_bytes: Option<ElementBytes>,
    #[command(flatten)]
    pub device: Device,
}

#[derive(Args)]
pub struct Tune {
    /// Tune the solver of this deck, and not the kernels of `bench`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kernels", "size", "problem", "halo_depth", "element_bytes"])]
    pub deck: Option<PathBuf>,
    /// Use this solver in place of the deck's
    #[arg(long, ignore_case = true, requires = "deck")]
    pub solver: Option<SolverName>,
    /// Also save the choices here, with those of --choices, to ship with an application
    #[arg(long, value_name = "FILE")]
    pub export: Option<PathBuf>,
    #[command(flatten)]
    pub bench: Bench,
}

#[derive(Args)]
pub struct Device {
    /// An index from `halocline adapters`, part of a name, or `all`; repeat it for several devices [default: the fastest kind]
    #[arg(long = "adapter", value_name = "INDEX|NAME|all")]
    pub adapters: Vec<Choice>,
    /// Give each device a share of the cells by its measured speed, and not an equal one
    #[arg(long)]
    pub balance: bool,
    /// The most threads for transfers and for compiling [default: up to one for each core]
    #[arg(long, value_name = "COUNT")]
    pub threads: Option<NonZeroUsize>,
    /// The number type on the device; `double` is emulated where there is no f64 [default: double; for `columns`, the input's]
    #[arg(long, ignore_case = true)]
    precision: Option<PrecisionName>,
    /// How hard to look for the fastest kernels; HALOCLINE_CACHE_DIR moves the stored choices
    #[arg(long, default_value = "quick", ignore_case = true)]
    tune: EffortName,
    /// Take the kernels that `halocline tune --export` chose, wherever they are for this adapter and size
    #[arg(long, value_name = "FILE")]
    choices: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ElementBytes {
    #[value(name = "4")]
    Four,
    #[value(name = "8")]
    Eight,
    #[value(name = "16")]
    Sixteen,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SolverName {
    Auto,
    Multigrid,
    Cg,
    Chebyshev,
    Ppcg,
    Jacobi,
    Bicgstab,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AdvectionName {
    /// Exact along a line without sources
    Exponential,
    /// Of first order
    Upwind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum KernelName {
    Cg,
    Chebyshev,
    Ppcg,
    Multigrid,
    Coefficients,
    Acoustic,
    Tridiagonal,
    Halo,
    Permute,
    ShallowWater,
    Transfer,
    Solve,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CycleName {
    Auto,
    Geometric,
    Algebraic,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PrecisionName {
    Double,
    Emulated,
    Single,
}

#[derive(Clone, Copy, ValueEnum)]
enum EffortName {
    Off,
    Quick,
    Full,
}

impl From<SolverName> for Method {
    fn from(name: SolverName) -> Self {
        match name {
            SolverName::Auto => Self::Auto,
            SolverName::Multigrid => Self::Multigrid,
            SolverName::Cg => Self::Cg,
            SolverName::Chebyshev => Self::Chebyshev,
            SolverName::Ppcg => Self::Ppcg,
            SolverName::Jacobi => Self::Jacobi,
            SolverName::Bicgstab => Self::Bicgstab,
        }
    }
}

impl From<AdvectionName> for Advection {
    fn from(name: AdvectionName) -> Self {
        match name {
            AdvectionName::Exponential => Self::Exponential,
            AdvectionName::Upwind => Self::Upwind,
        }
    }
}

impl From<CycleName> for Cycle {
    fn from(name: CycleName) -> Self {
        match name {
            CycleName::Auto => Self::Auto,
            CycleName::Geometric => Self::Geometric,
            CycleName::Algebraic => Self::Algebraic,
        }
    }
}

impl From<PrecisionName> for Precision {
    fn from(name: PrecisionName) -> Self {
        match name {
            PrecisionName::Double => Self::Double,
            PrecisionName::Emulated => Self::Emulated,
            PrecisionName::Single => Self::Single,
        }
    }
}

impl Device {
    pub fn precision(&self) -> Precision {
        self.stated_precision().unwrap_or_default()
    }

    pub fn stated_precision(&self) -> Option<Precision> {
        self.precision.map(Precision::from)
    }

    pub fn effort(&self) -> Effort {
        match self.tune {
            EffortName::Off => Effort::Off,
            EffortName::Quick => Effort::Quick,
            EffortName::Full => Effort::Full,
        }
    }

    pub fn tuner(&self) -> Result<Tuner, Failure> {
        let tuner = Tuner::new(self.effort());
        let Some(path) = &self.choices else { return Ok(tuner) };
        let read = || {
            let mut text = String::new();
            File::open(path)?
                .take(Tuner::MAX_CHOICES_BYTES as u64 + 1)
                .read_to_string(&mut text)
                .map(|_| text)
        };
        let choices =
            read().map_err(Failure::input).and_then(|text| Ok(tuner.with_choices(&text)?));
        choices.map_err(|failure| failure.at(path.display()))
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let tolerance = text.trim().parse().ok().filter(|&t: &f64| t >= 0.0 && t.is_finite());
    tolerance.ok_or("expected a number that is not negative, such as 1e-8")
}

/// One `--save` of `solve`.
#[derive(Clone)]
pub enum Target {
    Field(Destination),
    WithFluxes(PathBuf),
}

impl Target {
    fn new(path: PathBuf) -> Result<Self, &'static str> {
        let archive = npz_path(path.clone()).map(Self::WithFluxes);
        let target = archive.or_else(|_| Destination::new(path).map(Self::Field));
        target.map_err(|_| "the name must end in .npy, .vti, .vtr, .png or .npz")
    }
}

fn npz_path(path: PathBuf) -> Result<PathBuf, &'static str> {
    let is_npz = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"));
    is_npz.then_some(path).ok_or("the name must end in .npz")
}

/// A positive number for each of two or three axes.
#[derive(Clone)]
pub struct Counts(pub Vec<usize>);

impl Counts {
    /// As subdomains of a grid with this many axes, where `PxQx1` is the same as `PxQ`.
    pub fn for_axes(&self, axes: usize) -> Vec<usize> {
        match (&self.0[..], axes) {
            (&[p, q], 3) => vec![p, q, 1],
            (&[p, q, 1], 2) => vec![p, q],
            (&[p, 1] | &[p, 1, 1], 1) => vec![p],
            (counts, _) => counts.to_vec(),
        }
    }
}

fn counts(text: &str) -> Result<Counts, &'static str> {
    let count = |text: &str| text.trim().parse().ok().filter(|&count| count > 0);
    let counts: Option<Vec<_>> = text.split(['x', 'X', '×']).map(count).collect();
    let counts = counts.filter(|counts| (2..=3).contains(&counts.len()));
    counts.map(Counts).ok_or("expected two or three positive whole numbers, such as 4x2")
}
