//! The keywords of both dialects, and what each does to the settings.

use super::settings::{Dialect, Settings};
use crate::tealeaf::mesh::Geometry;
use crate::{Method, Preconditioner, SolverOptions};

/// What follows a keyword, and where it goes.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Flag(fn(&mut Settings)),
    Real(Sign, fn(&mut Settings, f64)),
    /// A whole number, with its least and largest values.
    Whole(u64, u64, fn(&mut Settings, u64)),
    State,
    Preconditioner,
    /// The keyword names a library whose multigrid upstream would call.
    Library,
}

#[derive(Clone, Copy)]
pub(super) enum Sign {
    Any,
    Positive,
    NotNegative,
}

/// The dialects that know a keyword.
#[derive(Clone, Copy, PartialEq)]
enum Availability {
    Everywhere,
    /// With `tl_` before it in the reference's dialect, and bare in the C++ port's.
    Solver(&'static str),
    Reference,
    /// A bare solver keyword, which marks the C++ dialect.
    CppSolver,
}

use Action::{Flag, Real, Whole};
use Availability::{CppSolver, Everywhere, Reference, Solver};

const ANY: u64 = u64::MAX;
const COUNT: u64 = u32::MAX as u64;
const CELLS: u64 = usize::MAX as u64;
const INNER: u64 = SolverOptions::MAX_INNER_STEPS as u64;
const NO_EFFECT: Action = Flag(|_| {});
const UNUSED_COUNT: Action = Whole(0, ANY, |_, _| {});

#[rustfmt::skip]
const KEYWORDS: &[(&str, Availability, Action)] = &[
    ("state", Everywhere, Action::State),
    ("x_cells", Everywhere, Whole(1, CELLS, |s, n| s.mesh.cells[0] = n as usize)),
    ("y_cells", Everywhere, Whole(1, CELLS, |s, n| s.mesh.cells[1] = n as usize)),
    ("xmin", Everywhere, Real(Sign::Any, |s, x| s.mesh.low[0] = x)),
    ("ymin", Everywhere, Real(Sign::Any, |s, y| s.mesh.low[1] = y)),
    ("xmax", Everywhere, Real(Sign::Any, |s, x| s.mesh.high[0] = x)),
    ("ymax", Everywhere, Real(Sign::Any, |s, y| s.mesh.high[1] = y)),
    ("z_cells", Everywhere, Whole(1, CELLS, |s, n| (s.mesh.axes, s.mesh.cells[2]) = (3, n as usize))),
    ("zmin", Everywhere, Real(Sign::Any, |s, z| (s.mesh.axes, s.mesh.low[2]) = (3, z))),
    ("zmax", Everywhere, Real(Sign::Any, |s, z| (s.mesh.axes, s.mesh.high[2]) = (3, z))),
    ("initial_timestep", Everywhere, Real(Sign::Positive, |s, dt| s.timestep = dt)),
    ("end_time", Everywhere, Real(Sign::NotNegative, |s, t| s.end_time = t)),
    ("end_step", Everywhere, Whole(0, ANY, |s, n| s.end_step = n)),
    ("summary_frequency", Everywhere, Whole(0, ANY, |s, n| s.summary_frequency = n)),
    ("visit_frequency", Everywhere, Whole(0, ANY, |s, n| s.visit_frequency = n)),
    ("test_problem", Everywhere, Whole(0, ANY, |s, n| s.test_problem = n)),
    ("reflective_boundary", Everywhere, Flag(|s| s.reflective = true)),
    ("verbose_on", Everywhere, Flag(|s| s.verbose = true)),
    ("profiler_on", Everywhere, Flag(|s| s.profiler = true)),

    ("tl_use_jacobi", Solver("use_jacobi"), Flag(|s| s.method = Method::Jacobi)),
    ("tl_use_cg", Solver("use_cg"), Flag(|s| s.method = Method::Cg)),
    ("tl_use_chebyshev", Solver("use_chebyshev"), Flag(|s| s.method = Method::Chebyshev)),
    ("tl_use_ppcg", Solver("use_ppcg"), Flag(|s| s.method = Method::Ppcg)),
    ("tl_max_iters", Solver("max_iters"), Whole(1, COUNT, |s, n| s.max_iterations = n as u32)),
    ("tl_eps", Solver("eps"), Real(Sign::NotNegative, |s, eps| s.eps = eps)),
    ("tl_ch_cg_presteps", Solver("presteps"), Whole(0, COUNT, |s, n| s.presteps = n as u32)),
    ("tl_ch_cg_epslim", Solver("epslim"), Real(Sign::NotNegative, |s, e| s.epslim = Some(e))),
    ("tl_ppcg_inner_steps", Solver("ppcg_inner_steps"), Whole(0, INNER, |s, n| s.inner_steps = Some(n as u32))),
    ("tl_check_result", Solver("check_result"), Flag(|s| s.check_result = true)),
    ("tl_coefficient_density", Solver("coefficient_density"), Flag(|s| s.inverse_density = false)),
    ("tl_coefficient_inverse_density", Solver("coefficient_inverse_density"), Flag(|s| s.inverse_density = true)),
    ("tl_preconditioner_type", Reference, Action::Preconditioner),
    ("use_hypre", Everywhere, Action::Library),
    ("use_petsc", Everywhere, Action::Library),
    ("use_trilinos", Everywhere, Action::Library),
    ("errswitch", CppSolver, Flag(|s| s.errswitch = true)),

    // These keywords say how upstream divides its work, and have no effect on the answer.
    ("halo_depth", Everywhere, Whole(1, COUNT, |s, n| s.halo_depth = Some(n as usize))),
    ("tiles_per_task", Everywhere, UNUSED_COUNT),
    ("tiles_per_problem", Everywhere, UNUSED_COUNT),
    ("sub_tiles_per_tile", Everywhere, UNUSED_COUNT),
    ("num_chunks_per_rank", Everywhere, UNUSED_COUNT),
    ("cuda_device", Everywhere, UNUSED_COUNT),
    ("use_fortran_kernels", Everywhere, NO_EFFECT),
    ("use_cuda_kernels", Everywhere, NO_EFFECT),
    ("use_opencl_kernels", Everywhere, NO_EFFECT),
    ("use_c_kernels", Everywhere, NO_EFFECT),
    ("preconditioner_on", Everywhere, NO_EFFECT),
];

pub(super) const STATE_KEYWORDS: [&str; 10] =
    ["density", "energy", "geometry", "xmin", "ymin", "zmin", "xmax", "ymax", "zmax", "radius"];

pub(super) const GEOMETRIES: [(&str, Geometry); 5] = [
    ("rectangle", Geometry::Rectangle),
    ("cuboid", Geometry::Cuboid),
    ("circle", Geometry::Circle),
    ("circular", Geometry::Circle),
    ("point", Geometry::Point),
];

pub(super) const PRECONDITIONERS: [(&str, Preconditioner); 3] = [
    ("none", Preconditioner::None),
    ("jac_diag", Preconditioner::Diagonal),
    ("jac_block", Preconditioner::Block),
];

/// The keywords as `dialect` spells them.
pub(super) fn of(dialect: Dialect) -> impl Iterator<Item = (&'static str, Action)> {
    KEYWORDS.iter().filter_map(move |&(name, availability, action)| match (availability, dialect) {
        (Solver(bare), Dialect::Cpp) => Some((bare, action)),
        (Reference, Dialect::Cpp) | (CppSolver, Dialect::Reference) => None,
        _ => Some((name, action)),
    })
}

/// The solver keywords of `dialect`, which the other lacks.
pub(super) fn marks_of(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().filter_map(move |&(name, availability, _)| match (availability, dialect) {
        (Solver(bare), Dialect::Cpp) => Some(bare),
        (Solver(_) | Reference, Dialect::Reference) | (CppSolver, Dialect::Cpp) => Some(name),
        _ => None,
    })
}
