//! The public solver: it owns the kernels and fields, and runs one solve at a time.

use std::time::{Duration, Instant};

use super::driver::{Algorithm, Driver, Problem, Workspace};
use super::precondition::SingleSystem;
use super::system::System;
use super::tuning::{self, Family};
use super::variant::Variant;
use super::{
    Cycle, Diffusion, Method, Opening, Operator, Preconditioner, Progress, Report, SolverOptions,
    SolverState, Status, Stop, method,
};
use crate::array::Field;
use crate::gpu::PerKind;
use crate::tune::Tuner;
use crate::{Error, Result};

/// Solves A·u = b for one operator, as often as it is asked.
///
/// Building it tunes, compiles and allocates. Solving does none of these, unless [`Cycle::Auto`] turns to the
/// algebraic cycle, or multigrid has to check another method's answer. With the same variants on the same device,
/// the same input gives the same bits.
#[derive(Debug)]
pub struct Solver {
    method: Method,
    is_cycle_named: bool,
    variant: PerKind<Variant>,
    workspace: Workspace,
    algorithm: Box<dyn Algorithm>,
    /// The solve under way.
    driver: Option<Driver>,
}

impl Solver {
    /// The fastest solver for `operator`, with default options.
    ///
    /// # Errors
    /// As [`Solver::new`].
    pub fn auto(operator: &impl AsRef<Operator>) -> Result<Self> {
        Self::new(operator, &SolverOptions::new(Method::Auto))
    }

    /// Tunes, compiles and allocates a solver. It blocks meanwhile.
    ///
    /// # Errors
    /// [`Error::Invalid`] for too many inner steps, or a method or a cycle that cannot serve the operator.
    /// Others come from allocating, as for [`Grid::zeros`](crate::Grid::zeros). Algebraic levels that do not fit
    /// are an error only if that cycle was named.
    pub fn new(operator: &impl AsRef<Operator>, options: &SolverOptions) -> Result<Self> {
        Self::with_padding(operator.as_ref(), options, None)
    }

    /// `padding` is added to the diagonal that Jacobi and the preconditioners use. It changes the path
    /// to the answer, and not the answer.
    pub(crate) fn with_padding(
        operator: &Operator,
        options: &SolverOptions,
        padding: Option<Field>,
    ) -> Result<Self> {
        if let Some(steps) = options.inner_steps.filter(|&m| m > SolverOptions::MAX_INNER_STEPS) {
            let most = SolverOptions::MAX_INNER_STEPS;
            return Err(Error::Invalid(format!("{steps} inner steps pass the limit of {most}")));
        }
        let grid = operator.grid();
        let method = method_for(operator, options)?;
        let tuner = options.tuner.clone().unwrap_or_else(|| Tuner::default_for(grid.gpus()));
        let mut options = SolverOptions { method, tuner: Some(tuner.clone()), ..options.clone() };
        if method.has_cycle_on(operator) {
            options.preconditioner = Preconditioner::None;
        }
        let single_fields =
            if SingleSystem::serves(operator, method) { SingleSystem::FIELDS } else { 0 };
        grid.check_memory(options.fields() + single_fields + Diffusion::planes_on(grid), 1)?;
        let system = System::new(operator, options.preconditioner_in_use(), padding)?;
        let single = SingleSystem::of(&system, method)?;
        let family = match method {
            Method::Jacobi => Family::Jacobi,
            Method::Chebyshev | Method::Ppcg => Family::Chebyshev,
            _ if method.has_cycle_on(operator) => Family::Multigrid,
            _ => Family::Cg,
        };
        let tuned = single.as_ref().map_or(&system, |single| &single.system);
        let variant = tuning::choose(&tuner, tuned, family, options.expected_solves)?;
        // The trial's fields are freed only once the device is known to be done with them.
        grid.gpus().wait()?;
        Self::assemble(system, single, &options, variant)
    }

    pub(super) fn assemble(
        system: System,
        single: Option<SingleSystem>,
        options: &SolverOptions,
        variant: PerKind<Variant>,
    ) -> Result<Self> {
        let (workspace, algorithm) = system.gpus().clone().compiling(|| {
            let workspace = Workspace::new(system)?;
            let algorithm = method::new(&workspace, single, options, variant)?;
            if options.precompiles {
                workspace.precompile(&*algorithm)?;
            }
            Ok((workspace, algorithm))
        })?;
        let (method, is_cycle_named) = (options.method, options.cycle != Cycle::Auto);
        let mut solver =
            Self { method, is_cycle_named, variant, workspace, algorithm, driver: None };
        if solver.cycle() == Some(Cycle::Algebraic) {
            solver.prepare()?;
        }
        Ok(solver)
    }

    /// Solves for `operator` from here on, and gives up any solve that is under way. This is far cheaper
    /// than a new solver: multigrid chooses its cycle afresh, and forms its levels again on the device. It keeps
    /// algebraic levels while all weights have changed by much the same factor. Otherwise it forms them in the next
    /// solve or, if that cycle was named, here.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the operator is like the first: on the same grid, with the same periodic axes, and
    /// with a uniform shift, held cells, a velocity or the same WGSL just if that had. Others are as for [`Solver::new`].
    pub fn set_operator(&mut self, operator: &impl AsRef<Operator>) -> Result<()> {
        let (work, operator) = (&mut self.workspace, operator.as_ref());
        operator.grid().check_owns(&work.residual, "the solver")?;
        if !operator.is_shaped_as(&work.system.operator) {
            return Err(Error::Invalid(
                "the operator differs from the solver's in its widths, its periodic axes, in whether its shift \
                 is uniform, in having held cells or a velocity, or in its WGSL; make a new solver for it"
                    .to_owned(),
            ));
        }
        self.driver = None;
        work.set_operator(operator)?;
        self.algorithm.set_operator(&work.system)?;
        if self.is_cycle_named && self.cycle() == Some(Cycle::Algebraic) {
            self.prepare()?;
        }
        Ok(())
    }

    /// Forms multigrid's levels now, which would otherwise be left to the next solve, and gives up any solve that
    /// is under way. It blocks until they are queued.
    ///
    /// # Errors
    /// As [`Solver::new`].
    pub fn prepare(&mut self) -> Result<()> {
        (self.driver, self.workspace.is_blocking) = (None, true);
        self.workspace.stream.fit_into(None);
        while !self.workspace.prepare(&mut *self.algorithm)? {}
        Ok(())
    }

    /// The wall time that this solver has spent on forming multigrid's levels, within solves or not.
    pub fn level_time(&self) -> Duration {
        self.workspace.preparing
    }

    /// The multigrid cycle that the next iteration will use, which is never [`Cycle::Auto`].
    pub fn cycle(&self) -> Option<Cycle> {
        self.state().cycle
    }

    /// The method in use, which is never [`Method::Auto`].
    pub fn method(&self) -> Method {
        self.method
    }

    /// Describes the main kernel's variant, for people to read.
    pub fn variant(&self) -> String {
        self.variant.to_string()
    }

    /// The Chebyshev steps that are made in one pass over memory, or 1.
    #[doc(hidden)]
    #[deprecated(note = "`Solver::variant` names the depth")]
    pub fn blocking_depth(&self) -> u32 {
        self.variant.depth()
    }

    /// Sets how Chebyshev and PPCG open their solves from here on. Other methods ignore it.
    pub fn set_opening(&mut self, opening: Opening) {
        self.workspace.opening = Some(opening);
    }

    /// Improves `solution`, which holds the first guess, until `stop` is met. It blocks until then.
    ///
    /// # Errors
    /// [`Error::NotConverged`], [`Error::NotFinite`] and [`Error::Unbalanced`]; [`Error::Invalid`] for a
    /// field of another grid, a bad tolerance or a source in a void cell; or a failure of the device.
    pub fn solve(&mut self, rhs: &Field, solution: &mut Field, stop: Stop) -> Result<Report> {
        self.start(rhs, solution, stop)?;
        self.workspace.stream.fit_into(None);
        self.workspace.is_blocking = true;
        loop {
            if let Status::Converged(report) = self.advance_once()? {
                return Ok(report);
            }
        }
    }

    /// Estimates max|u − exact| over max|u| for a `solution` from anywhere, by a multigrid cycle. It blocks until
    /// then, and gives up any solve that is under way. A custom operator has no estimate.
    ///
    /// As in a solve, `solution` gets a mean of zero on singular pieces, and becomes zero if b is.
    ///
    /// # Errors
    /// As [`Solver::solve`].
    pub fn estimate_error(&mut self, rhs: &Field, solution: &mut Field) -> Result<Option<f64>> {
        if self.workspace.system.operator.diffusion().is_none() {
            return Ok(None);
        }
        Ok(self.solve(rhs, solution, Stop::measuring(0.0))?.error_estimate)
    }

    /// Begins a solve for [`Solver::advance`] to carry on, and gives up any that is under way.
    ///
    /// Until it ends, the solver goes on using both fields. `solution` can be drawn meanwhile, but lags
    /// behind: by an iteration or two, or with Chebyshev and BiCGStab by most of the solve.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a field of another grid or a bad tolerance, or a failure of the device.
    pub fn start(&mut self, rhs: &Field, solution: &mut Field, stop: Stop) -> Result<()> {
        let grid = self.workspace.system.grid();
        grid.check_owns(rhs, "the right-hand side")?;
        grid.check_owns(solution, "the solution")?;
        if rhs.store.shares_memory_with(&solution.store) {
            return Err(Error::Invalid(
                "the right-hand side and the solution share a buffer".to_owned(),
            ));
        }
        stop.check()?;
        let (is_multigrid, asks_for_error) = (
            self.method.has_cycle_on(&self.workspace.system.operator),
            stop.error_bound().is_some(),
        );
        if asks_for_error && self.workspace.system.operator.diffusion().is_none() {
            return Err(Error::Invalid(
                "a custom operator has no estimate of the error; stop by the residual".to_owned(),
            ));
        }
        let stop = if is_multigrid || asks_for_error { stop.by_residual() } else { stop };
        self.driver = None;
        self.workspace.stream.drain()?;
        let problem = Problem { rhs: rhs.alias(), solution: solution.alias() };
        self.driver = Some(Driver::new(problem, stop, is_multigrid));
        Ok(())
    }

    /// Does some tens of milliseconds of the solve that was started, at most, and blocks for those.
    ///
    /// # Errors
    /// As [`Solver::solve`], or [`Error::Invalid`] if no solve is under way. An error ends the solve.
    pub fn advance(&mut self) -> Result<Status> {
        self.workspace.stream.fit_into(None);
        self.workspace.is_blocking = false;
        self.advance_once()
    }

    /// Advances for about `budget`, or until the solve ends, as a frame of a desktop tool can afford.
    ///
    /// Every call makes some progress, so it can overrun by the time of one kernel or of a check of the
    /// residual. Up to a quarter of the budget's work may still be queued when it returns. To pause, stop
    /// calling it. The budgets do not change the answer's bits. Under MPI, rank 0's budget counts, and
    /// the pieces of work keep their usual length. The first time that multigrid has to check another method's
    /// answer, one call compiles it.
    ///
    /// ```
    /// use std::time::Duration;
    /// use halocline::{Diffusion, Gpus, Grid, Solver, Status, Stop};
    ///
    /// let grid = Grid::new(&Gpus::best()?, [64, 64])?;
    /// let heat = Diffusion::new(&grid).shift(0.01).build()?;
    /// let mut solver = Solver::auto(&heat)?;
    /// let (b, mut u) = (grid.upload(&[1.0; 64 * 64])?, grid.zeros()?);
    /// solver.start(&b, &mut u, Stop::relative_to_rhs(1e-8))?;
    /// while let Status::Running(progress) = solver.advance_for(Duration::from_millis(4))? {
    ///     println!("{:.0} %", 100.0 * progress.fraction); // Draw a frame here.
    /// }
    /// # Ok::<(), halocline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Solver::advance`].
    pub fn advance_for(&mut self, budget: Duration) -> Result<Status> {
        let started = Instant::now();
        self.workspace.stream.fit_into(Some(budget));
        self.workspace.is_blocking = false;
        let mut longest = Duration::ZERO;
        loop {
            let before = started.elapsed();
            let status = self.advance_once()?;
            // The next piece is taken to last as long as the longest so far.
            longest = longest.max(started.elapsed() - before);
            let has_time = || Ok(started.elapsed() + longest < budget);
            if !matches!(status, Status::Running(_))
                || !self.workspace.system.gpus().lead_decides(has_time)?
            {
                return Ok(status);
            }
        }
    }

    /// How far the solve under way has come, if there is one. It does not touch the device.
    pub fn progress(&self) -> Option<Progress> {
        self.driver.as_ref().map(|driver| driver.progress)
    }

    /// Ends the solve under way, if there is one, and leaves what it has reached in its `solution`. It blocks
    /// for the work that is queued and one more iteration. [`Solver::start`] resumes from there.
    ///
    /// # Errors
    /// [`Error::NotFinite`], or a failure of the device.
    pub fn cancel(&mut self) -> Result<()> {
        self.driver
            .take()
            .map_or(Ok(()), |driver| driver.cancel(&mut self.workspace, &mut *self.algorithm))
    }

    /// What earlier solves have left that changes the bits of the next, for a checkpoint of your own.
    pub fn state(&self) -> SolverState {
        let Workspace { system, scale, balance, .. } = &self.workspace;
        let setting = format!("{} {:?} {}", self.method, system.preconditioner, system.precision());
        let (scale, balance) = (*scale, balance.clone());
        let mut state = SolverState {
            setting,
            scale,
            lower_bound: None,
            cycle: None,
            balance,
            is_shallow: false,
        };
        self.algorithm.save(&mut state);
        state
    }

    /// Takes over the state of a solver for the same operator, and gives up any solve that is under way. The
    /// state of another method, preconditioner or precision is ignored.
    pub fn restore(&mut self, state: &SolverState) {
        self.driver = None;
        if state.setting == self.state().setting {
            (self.workspace.scale, self.workspace.balance) = (state.scale, state.balance.clone());
            self.algorithm.restore(&self.workspace.system, state);
        }
    }

    fn advance_once(&mut self) -> Result<Status> {
        let idle = || Error::Invalid("no solve is under way; call `start` first".to_owned());
        let mut driver = self.driver.take().ok_or_else(idle)?;
        let status = driver.advance(&mut self.workspace, &mut *self.algorithm)?;
        if matches!(status, Status::Running(_)) {
            self.driver = Some(driver);
        }
        Ok(status)
    }
}

/// The method that `options` stand for, if it can serve `operator`.
fn method_for(operator: &Operator, options: &SolverOptions) -> Result<Method> {
    let (is_symmetric, has_levels) = (operator.is_symmetric(), operator.approximation().is_some());
    let method = match options.method {
        Method::Auto if !is_symmetric => Method::Bicgstab,
        Method::Auto if has_levels => Method::Multigrid,
        Method::Auto => Method::Cg,
        method => method,
    };
    if !is_symmetric && matches!(method, Method::Cg | Method::Chebyshev | Method::Ppcg) {
        return Err(Error::Invalid(format!(
            "{method} needs a symmetric operator, and this one {}; use bicgstab or auto",
            if operator.diffusion().is_some() {
                "has a velocity"
            } else {
                "is declared non-symmetric"
            }
        )));
    }
    let refused = match method {
        _ if operator.diffusion().is_some() || method.has_cycle_on(operator) => return Ok(method),
        Method::Multigrid | Method::Jacobi => method.to_string(),
        _ if options.preconditioner == Preconditioner::Block => {
            "the block preconditioner".to_owned()
        }
        _ => return Ok(method),
    };
    Err(Error::Invalid(format!(
        "{refused} needs a diffusion operator; a custom one takes CG, Chebyshev, PPCG or BiCGStab, with no \
         preconditioner or the diagonal one, and multigrid once it is `preconditioned_by` one"
    )))
}
