//! The general problem, and the solver that is kept for it.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use halocline::{Advection, Axis, Cycle, Error, Field, Method, Precision};
use halocline_common::keys::{Key, Value};
use halocline_common::problem::{self, KeptSolver, Problem};

use crate::arguments::{self, Growing, count, one_of};
use crate::arrays::{Array, Layout, with_real};
use crate::grid::{Grid, Local};
use crate::handles;
use crate::status::{Result, invalid, status};

/// A method: multigrid, or BiCGStab if there is a velocity.
pub const HALOCLINE_METHOD_AUTO: i64 = 0;
pub const HALOCLINE_METHOD_MULTIGRID: i64 = 51;
pub const HALOCLINE_METHOD_BICGSTAB: i64 = 52;
pub const HALOCLINE_METHOD_CG: i64 = 53;
pub const HALOCLINE_METHOD_CHEBYSHEV: i64 = 54;
pub const HALOCLINE_METHOD_PPCG: i64 = 55;
pub const HALOCLINE_METHOD_JACOBI: i64 = 56;

/// Multigrid's cycle: the algebraic one for rough materials, and otherwise the geometric one.
pub const HALOCLINE_CYCLE_AUTO: i64 = 0;
pub const HALOCLINE_CYCLE_GEOMETRIC: i64 = 61;
pub const HALOCLINE_CYCLE_ALGEBRAIC: i64 = 62;

/// The flux through a face that has a velocity: exact along a line without sources.
pub const HALOCLINE_ADVECTION_EXPONENTIAL: i64 = 0;
/// Of first order.
pub const HALOCLINE_ADVECTION_UPWIND: i64 = 71;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct SolverOptions {
    pub size: usize,
    /// One of HALOCLINE_METHOD_*.
    pub method: i64,
    /// One of HALOCLINE_CYCLE_*.
    pub cycle: i64,
    /// One of HALOCLINE_ADVECTION_*.
    pub advection: i64,
    /// If not 0, the mean is taken out of an f that must sum to zero and does not.
    pub drop_imbalance: i64,
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for SolverOptions {}

/// When a solve ends.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Stop {
    pub size: usize,
    /// The residual's norm at which to stop, over that of the right-hand side. 0 stands for 1e-10.
    pub tolerance: f64,
    /// If not 0, it stops by the error instead: the most that u may be wrong, over its largest value.
    pub max_error: f64,
    /// The iterations after which it fails. 0 stands for 100,000.
    pub max_iterations: i64,
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for Stop {}

/// How far a solve came. What is not known is NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Report {
    pub size: usize,
    pub iterations: i64,
    /// The 2-norm of b - A u at the end.
    pub residual: f64,
    /// The residual at the first guess.
    pub initial_residual: f64,
    /// An estimate of max|u - exact| over max|u|.
    pub error_estimate: f64,
    /// What was taken from a singular problem's f.
    pub dropped_mean: f64,
}
// SAFETY: it has only numbers, and starts with its size.
unsafe impl Growing for Report {}

impl Report {
    fn of(outcome: &halocline::Result<halocline::Report>) -> Self {
        let (iterations, norms, estimate, dropped_mean) = match *outcome {
            Ok(ref it) => (
                it.iterations,
                [it.residual, it.initial_residual],
                it.error_estimate,
                it.dropped_mean,
            ),
            Err(Error::NotConverged {
                iterations,
                residual,
                initial_residual,
                error_estimate,
                ..
            }) => (iterations, [residual, initial_residual], error_estimate, f64::NAN),
            Err(Error::NotFinite { iterations, .. }) => (iterations, [f64::NAN; 2], None, f64::NAN),
            Err(_) => (0, [f64::NAN; 2], None, f64::NAN),
        };
        let ([residual, initial_residual], error_estimate) = (norms, estimate.unwrap_or(f64::NAN));
        let (size, iterations) = (size_of::<Self>(), iterations.into());
        Self { size, iterations, residual, initial_residual, error_estimate, dropped_mean }
    }
}

/// The problem s u + div(v u - k grad u) = f on a grid, with its solver and its latest answer.
pub struct Solver {
    pub grid: Grid,
    pub problem: Problem,
    /// Whether the problem has changed since the operator was formed.
    pub has_changed: bool,
    options: halocline::SolverOptions,
    /// Made by the first solve.
    kept: Option<KeptSolver>,
    rhs: Field,
    pub u: Field,
    /// Whether `u` is the answer for the kept operator, and no mere guess.
    is_solved: bool,
}

impl Solver {
    fn new(grid: &Grid, options: Result<SolverOptions>) -> Result<Self> {
        let methods = [
            (HALOCLINE_METHOD_AUTO, Method::Auto),
            (HALOCLINE_METHOD_MULTIGRID, Method::Multigrid),
            (HALOCLINE_METHOD_BICGSTAB, Method::Bicgstab),
            (HALOCLINE_METHOD_CG, Method::Cg),
            (HALOCLINE_METHOD_CHEBYSHEV, Method::Chebyshev),
            (HALOCLINE_METHOD_PPCG, Method::Ppcg),
            (HALOCLINE_METHOD_JACOBI, Method::Jacobi),
        ];
        let cycles = [
            (HALOCLINE_CYCLE_AUTO, Cycle::Auto),
            (HALOCLINE_CYCLE_GEOMETRIC, Cycle::Geometric),
            (HALOCLINE_CYCLE_ALGEBRAIC, Cycle::Algebraic),
        ];
        let fluxes = [
            (HALOCLINE_ADVECTION_EXPONENTIAL, Advection::Exponential),
            (HALOCLINE_ADVECTION_UPWIND, Advection::Upwind),
        ];
        let checked = options.and_then(|options| {
            let chosen = (
                one_of("method", "HALOCLINE_METHOD_*", options.method, &methods)?,
                one_of("cycle", "HALOCLINE_CYCLE_*", options.cycle, &cycles)?,
                one_of("advection", "HALOCLINE_ADVECTION_*", options.advection, &fluxes)?,
                (options.drop_imbalance != 0).then_some(1.0),
            );
            Ok((chosen, chosen))
        });
        let (method, cycle, advection, imbalance_tolerance) =
            grid.ranks.agree("solver_create", checked)?;
        Ok(Self {
            grid: grid.for_new_handle(),
            problem: Problem::new(&grid.cells, advection, imbalance_tolerance),
            has_changed: true,
            options: halocline::SolverOptions::new(method).cycle(cycle).tuner(grid.tuner.clone()),
            kept: None,
            rhs: grid.run(|| grid.cells.zeros())?,
            u: grid.run(|| grid.cells.zeros())?,
            is_solved: false,
        })
    }

    fn key(&self, name: &str) -> Result<Key> {
        let is_on_grid = |key: &Key| key.axis().is_none_or(|axis| axis < self.grid.cells.axes());
        let keys: Vec<_> = Key::all().filter(|key| *key != Key::Rhs && is_on_grid(key)).collect();
        keys.iter().copied().find(|key| key.name() == name).ok_or_else(|| {
            let names: Vec<_> = keys.iter().map(|key| key.name()).collect();
            invalid(format!("`{name}` is none of this problem's keys: {}", names.join(", ")))
        })
    }

    fn coefficient(&self, key: Key, array: Array) -> Result<Local> {
        let own = key.faces().map_or(self.grid.own(), |axis| self.grid.own_faces(Axis::ALL[axis]));
        let local = Local::new(array, own)?;
        if self.u.precision() == Precision::Single && key.is_conductivity() {
            let array = &local.array;
            let lost =
                with_real!(array, |Real| key.underflow_in_single(array.own_values::<Real>()));
            lost.map_or(Ok(()), |what| Err(invalid(format!("`{}` {what}", key.name()))))?;
        }
        Ok(local)
    }

    /// `None` stands for the default.
    fn set(&mut self, key: Key, value: Option<Value>) -> halocline::Result<()> {
        self.is_solved &= key != Key::Guess;
        self.has_changed |= key != Key::Guess;
        match (key, value) {
            (Key::Guess, None) => self.u.fill(0.0),
            (Key::Guess, Some(Value::Number(number))) => self.u.fill(number),
            (Key::Guess, Some(Value::Field(guess))) => self.u.copy_from(&guess),
            (_, Some(value)) => self.problem.arrays.set(key, value, &self.grid.cells),
            (_, None) => {
                self.problem.arrays.remove(key);
                Ok(())
            }
        }
    }

    fn solve(
        &mut self,
        rhs: &Local,
        stop: halocline::Stop,
    ) -> halocline::Result<halocline::Report> {
        self.is_solved = false;
        rhs.write_to(&mut self.rhs)?;
        let kept = match &mut self.kept {
            Some(kept) if self.has_changed => {
                kept.set_operator(self.problem.operator()?).map(|()| kept)?
            }
            Some(kept) => kept,
            none => none.insert(KeptSolver::new(self.problem.operator()?, self.options.clone())?),
        };
        self.has_changed = false;
        let outcome = kept.solver()?.solve(&self.rhs, &mut self.u, stop);
        self.is_solved = outcome.is_ok();
        // The next solve starts from what this one leaves.
        if let Err(Error::NotFinite { .. }) = outcome {
            self.u.fill(0.0)?;
        }
        outcome
    }

    /// The operator of the latest answer.
    pub fn operator(&self) -> Result<&halocline::Diffusion> {
        let kept = self.kept.as_ref().filter(|_| self.is_solved);
        kept.map(|kept| &**kept.operator())
            .ok_or_else(|| invalid("there is no answer; solve first"))
    }
}

/// Makes a solver for a problem with k = 1, no shift and insulated sides. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_create(
    grid: *const Grid,
    options: *const SolverOptions,
    solver: Option<&mut MaybeUninit<*mut Solver>>,
) -> c_int {
    // SAFETY: the header's terms.
    let make = |grid: &mut Grid| {
        Solver::new(grid, unsafe { arguments::read_or_default("options", options) })
    };
    status(|| handles::create(solver, || handles::with(grid, make)))
}

/// Gives `key` one value everywhere, until it is set again. The next solve checks it.
///
/// Keys of cells are "k", "kx", "ky", "kz", "shift", "held" (not 0 in the cells that keep a value), "held_value" and
/// "guess". Keys of faces are "face_kx", "face_ky", "face_kz", "vx", "vy" and "vz". Along x, "kx" or "face_kx" counts
/// in place of "k", whichever of the two was set last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_set_number(
    solver: *mut Solver,
    key: *const c_char,
    value: f64,
) -> c_int {
    let set = |solver: &mut Solver| {
        // SAFETY: the header's terms.
        let key = unsafe { arguments::text("key", key) }.and_then(|name| solver.key(&name));
        let key = solver
            .grid
            .ranks
            .agree("solver_set_number", key.map(|key| (key, (key.name(), value))))?;
        solver.set(key, Some(Value::Number(value))).map_err(|error| solver.grid.failure(error))
    };
    status(|| handles::with(solver, set))
}

/// Gives `key` a value for each of this rank's cells. An array of faces has both of each cell's along its axis, so
/// it is one longer there. Of a face that two ranks share, only the value of the rank above the cut is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_set_array(
    solver: *mut Solver,
    key: *const c_char,
    values: *const c_void,
    layout: *const Layout,
) -> c_int {
    let set = |solver: &mut Solver| {
        let checked = || {
            // SAFETY: the header's terms.
            let (name, array) =
                unsafe { (arguments::text("key", key)?, Array::real("values", values, layout)?) };
            let key = solver.key(&name)?;
            Ok(((key, solver.coefficient(key, array)?), name))
        };
        let (key, local) = solver.grid.ranks.agree("solver_set_array", checked())?;
        let field = solver.grid.run(|| {
            let mut field = key.grid_on(&solver.grid.cells)?.zeros()?;
            local.write_to(&mut field).map(|()| field)
        })?;
        solver
            .set(key, Some(Value::Field(field.into())))
            .map_err(|error| solver.grid.failure(error))
    };
    status(|| handles::with(solver, set))
}

/// Puts `key` back as if it had never been set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_reset(solver: *mut Solver, key: *const c_char) -> c_int {
    let reset = |solver: &mut Solver| {
        // SAFETY: the header's terms.
        let key = unsafe { arguments::text("key", key) }.and_then(|name| solver.key(&name));
        let key = solver.grid.ranks.agree("solver_reset", key.map(|key| (key, key.name())))?;
        solver.set(key, None).map_err(|error| solver.grid.failure(error))
    };
    status(|| handles::with(solver, reset))
}

/// Solves for f in `rhs`, and puts the answer in `u`, which may be the same array. A failure leaves `u` as it was.
/// `stop` and `report` may be NULL.
///
/// `u` is not read. The solve starts from where the last one ended, or from "guess" if that has been set since. The
/// first one tunes and compiles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_solve(
    solver: *mut Solver,
    rhs: *const c_void,
    rhs_layout: *const Layout,
    u: *mut c_void,
    u_layout: *const Layout,
    stop: *const Stop,
    report: *mut Report,
) -> c_int {
    let solve = |solver: &mut Solver| {
        let own = solver.grid.own();
        let checked = || {
            // SAFETY: the header's terms.
            let (rhs, u, stop, fill_in) = unsafe {
                (
                    Local::new(Array::real("rhs", rhs, rhs_layout)?, own)?,
                    Local::new(Array::real("u", u, u_layout)?, own)?,
                    arguments::read_or_default("stop", stop)?,
                    arguments::writer("report", report)?,
                )
            };
            let [tolerance, max_error] =
                [stop.tolerance, stop.max_error].map(|it| (it != 0.0).then_some(it));
            let most =
                Some(count("max_iterations", stop.max_iterations)? as u32).filter(|&most| most > 0);
            let rule = problem::stop(tolerance, max_error, most)?;
            Ok(((rhs, u, rule, fill_in), (tolerance, max_error, most)))
        };
        let (rhs, mut u, stop, fill_in) = solver.grid.ranks.agree("solver_solve", checked())?;
        let outcome = solver.solve(&rhs, stop);
        fill_in(Report::of(&outcome));
        // SAFETY: `u` is not const, and `rhs` is no longer in use.
        solver.grid.run(|| outcome.and_then(|_| unsafe { u.read_from(&solver.u) }))
    };
    status(|| handles::with(solver, solve))
}

/// The latest answer's k du/dx - v u, or the same along another axis, on this rank's faces across that axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_flux(
    solver: *const Solver,
    axis: i64,
    fluxes: *mut c_void,
    layout: *const Layout,
) -> c_int {
    let read = |solver: &mut Solver| {
        let Solver { grid, u, .. } = &*solver;
        let checked = arguments::axis(axis, grid.cells.axes()).and_then(|axis| {
            // SAFETY: the header's terms.
            let array = unsafe { Array::real("fluxes", fluxes, layout) }?;
            Ok(((axis, Local::new(array, grid.own_faces(axis))?, solver.operator()?), axis))
        });
        let (axis, mut local, operator) = grid.ranks.agree("solver_flux", checked)?;
        // SAFETY: the array is not const, and it is the only one.
        let read = |local: &mut Local, field: &Field| unsafe { local.read_from(field) };
        grid.run(|| {
            if grid.own().extent[axis as usize] == grid.cells.extent()[axis as usize] {
                let mut faces = grid.cells.faces(axis)?.zeros()?;
                return operator
                    .face_fluxes(u, axis, &mut faces)
                    .and_then(|()| read(&mut local, &faces));
            }
            // In a field of faces, a rank's last ones would be its neighbour's.
            let (mut low, mut high) = (grid.cells.zeros()?, grid.cells.zeros()?);
            operator.cell_fluxes(u, axis, [&mut low, &mut high])?;
            read(&mut local, &low)?;
            local.region.first[axis as usize] -= 1;
            read(&mut local, &high)
        })
    };
    status(|| handles::with(solver, read))
}

#[unsafe(no_mangle)]
pub extern "C" fn halocline_solver_free(solver: *mut Solver) -> c_int {
    status(|| handles::free(solver))
}
