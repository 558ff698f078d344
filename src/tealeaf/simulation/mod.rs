//! A deck's time loop, on the device.

mod audit;
mod checkpoint;
mod options;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::deck::Settings;
use super::mesh::{Painter, State};
use super::{Check, Deck};
use crate::gpu::round_trips_of;
use crate::{
    Diffusion, Error, FaceMean, Field, Gpus, Grid, Progress, Report, Result, Solver, SolverState,
    Status, Tuner,
};
pub(crate) use audit::Audit;
pub use options::RunOptions;

/// Density, right-hand side and temperature.
const OWN_FIELDS: usize = 3;

/// Sums over the mesh, with V the volume of a cell.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// ΣV
    pub volume: f64,
    /// ΣVρ
    pub mass: f64,
    /// ΣVρe
    pub energy: f64,
    /// ΣVρu
    pub u: f64,
}

/// A time step that has been taken.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The step's number, from 1.
    pub number: u64,
    /// The time at its start.
    pub start_time: f64,
    /// The report of the step's solve.
    pub report: Report,
    /// The wall time that it took.
    pub duration: Duration,
}

impl Step {
    /// ‖b − A·u‖₂ over its value at the first guess, or 0 if that was already the answer.
    pub fn true_residual(&self) -> f64 {
        self.over_initial(self.report.residual)
    }

    pub(super) fn over_initial(&self, measure: f64) -> f64 {
        let initial = self.report.initial_residual;
        if initial > 0.0 { measure / initial } else { 0.0 }
    }
}

/// The outcome of one call of [`Simulation::advance`].
#[derive(Debug, Clone, PartialEq)]
pub enum Tick {
    /// The step's solve goes on.
    Solving(Progress),
    /// The step is done.
    Stepped(Step),
}

/// A deck on the device, ready to be stepped.
#[derive(Debug)]
pub struct Simulation {
    pub(super) settings: Settings,
    density: Field,
    rhs: Field,
    temperature: Field,
    solver: Solver,
    audit: Audit,
    run: RunState,
    /// The steps before a checkpoint, which [`Simulation::solve_time`] leaves out.
    pub(super) earlier_steps: u64,
    /// The time that the step under way has had.
    in_step: Option<Duration>,
    pub(super) coefficient_time: Duration,
    pub(super) step_time: Duration,
    /// The states, the fingerprint and the tuner are kept for checkpoints.
    states: Vec<State>,
    fingerprint: OnceLock<[u32; 2]>,
    tuner: Tuner,
    /// By what share a resumed checkpoint's total energy differs from the deck's, if that is all that tells them apart.
    energy_gap: Option<f64>,
}

/// Where a run stands after its last whole step. Checkpoints store it under these names.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct RunState {
    steps: u64,
    time: f64,
    has_switched: bool,
    /// The first step whose own stopping rule let a large error pass, and that error over its change.
    loose_step: Option<(u64, f64)>,
    solver: SolverState,
}

impl Simulation {
    /// Paints the deck's states on the device, and tunes and builds its solver.
    ///
    /// # Errors
    /// [`Error::TooLarge`] for a grid that the device cannot hold.
    /// Otherwise as for [`Solver::new`].
    pub fn new(gpus: &Gpus, deck: &Deck, options: &RunOptions) -> Result<Self> {
        let settings = &deck.settings;
        let requested = options.method.unwrap_or(settings.method);
        let tuner = options.tuner.clone().unwrap_or_else(|| Tuner::default_for(gpus));
        let solver_options =
            settings.solver_options(requested).cycle(options.cycle).tuner(tuner.clone());
        // With Δt folded into the spacing, the operator is TeaLeaf's matrix as it stands.
        let spacing: Vec<_> = deck.spacing().iter().map(|h| h / settings.timestep.sqrt()).collect();
        let grid = partitioned_grid(
            gpus,
            deck,
            solver_options.preconditioner_in_use().run() as usize,
            options.subdomains.as_deref(),
        )?
        .spacing(spacing)
        .precision(options.precision);
        grid.check_memory(
            OWN_FIELDS + Diffusion::planes_on(&grid) + solver_options.fields(),
            Diffusion::planes_on(&grid),
        )?;

        let (density, temperature, (operator, coefficient_time)) = gpus.compiling(|| {
            // These compile while the host paints.
            gpus.local().iter().try_for_each(|gpu| gpu.prepare_copy())?;
            grid.prepare_sums()?;
            let density = paint(&grid, deck, |state, _| state.density)?;
            let temperature = paint(&grid, deck, |state, _| state.density * state.energy)?;
            gpus.wait()?;
            let builder = Diffusion::new(&grid).face_mean(FaceMean::Arithmetic).shift(1.0);
            let (operator, time) = timed(gpus, || match settings.inverse_density {
                true => builder.conductivity(&density).build(),
                false => builder.resistivity(&density).build(),
            });
            Ok((density, temperature, (operator?, time)))
        })?;

        let padding =
            (settings.reflective && solver_options.has_pivots()).then(|| outer_faces(&grid, deck));
        let solver = Solver::with_padding(&operator, &solver_options, padding.transpose()?)?;
        let rhs = grid.zeros()?;
        gpus.wait()?;
        Ok(Self {
            settings: settings.clone(),
            density,
            rhs,
            temperature,
            run: RunState {
                steps: 0,
                time: 0.0,
                has_switched: false,
                loose_step: None,
                solver: solver.state(),
            },
            solver,
            audit: Audit::default(),
            in_step: None,
            coefficient_time,
            step_time: Duration::ZERO,
            earlier_steps: 0,
            states: deck.states.clone(),
            fingerprint: OnceLock::new(),
            tuner,
            energy_gap: None,
        })
    }

    /// Does some tens of milliseconds of the next step, at most.
    ///
    /// # Errors
    /// As for [`Solver::solve`], or [`Error::Invalid`] once the run is finished. A step that fails is undone.
    pub fn advance(&mut self) -> Result<Tick> {
        if self.is_finished() {
            return Err(Error::Invalid("the run is finished".to_owned()));
        }
        let (status, time) = timed(&self.density.grid().gpus().clone(), || {
            if self.in_step.is_none() {
                self.start_step()?;
                self.in_step = Some(Duration::ZERO);
            }
            self.advance_step().inspect_err(|_| self.abandon_step())
        });
        let (status, duration) = (status?, self.in_step.unwrap_or_default() + time);
        self.in_step = Some(duration);
        Ok(match status {
            Status::Running(progress) => Tick::Solving(progress),
            Status::Converged(report) => Tick::Stepped(self.end_step(report, duration)),
        })
    }

    fn start_step(&mut self) -> Result<()> {
        let method = self.solver.method();
        self.solver.set_opening(self.settings.opening(method, self.run.has_switched));
        // The reference forms e = u/ρ and then b = ρ·e, which is u but for rounding.
        self.rhs.copy_from(&self.temperature)?;
        self.solver.start(&self.rhs, &mut self.temperature, self.settings.stop(method))
    }

    fn advance_step(&mut self) -> Result<Status> {
        let mut status = self.solver.advance()?;
        if let (Status::Converged(report), None) = (&mut status, self.run.loose_step) {
            let (before, after) = (&self.rhs, &mut self.temperature);
            let (excess, round_trips) =
                round_trips_of(|| self.audit.excess(&mut self.solver, before, after, report));
            report.round_trips += round_trips;
            self.run.loose_step = excess?.map(|share| (self.run.steps + 1, share));
        }
        Ok(status)
    }

    fn abandon_step(&mut self) {
        // If the device has failed, the solve's error says so already.
        if self.temperature.copy_from(&self.rhs).is_ok() {
            self.in_step = None;
        }
    }

    /// The temperature after the last whole step, which is the right-hand side of a step under way.
    fn last_step_temperature(&self) -> &Field {
        if self.in_step.is_some() { &self.rhs } else { &self.temperature }
    }

    fn end_step(&mut self, report: Report, duration: Duration) -> Step {
        let step = Step { number: self.run.steps + 1, start_time: self.run.time, report, duration };
        (self.in_step, self.run.solver) = (None, self.solver.state());
        self.run.has_switched |= step.report.switch.is_some();
        self.run.steps = step.number;
        self.run.time += self.settings.timestep;
        self.step_time += duration;
        step
    }

    /// Whether the deck's last step has been taken.
    pub fn is_finished(&self) -> bool {
        self.settings.ends_at(self.run.steps, self.run.time)
    }

    /// The steps taken.
    pub fn steps(&self) -> u64 {
        self.run.steps
    }

    /// The steps of the whole run, give or take one.
    pub fn expected_steps(&self) -> u64 {
        self.settings.expected_steps()
    }

    /// The time reached. As upstream, the last step is not shortened to land on `end_time`.
    pub fn time(&self) -> f64 {
        self.run.time
    }

    /// The wall time of the coefficients and of all steps so far, without compiling or tuning.
    pub fn solve_time(&self) -> Duration {
        self.coefficient_time + self.step_time
    }

    /// The solver in use.
    pub fn solver(&self) -> &Solver {
        &self.solver
    }

    /// ρ, which never changes.
    pub fn density(&self) -> &Field {
        &self.density
    }

    /// u = ρ·e, as of the last step if none is under way.
    pub fn temperature(&self) -> &Field {
        &self.temperature
    }

    /// Whether the deck asks for a summary now.
    pub fn summary_is_due(&self) -> bool {
        self.run.steps == 0
            || self.is_finished()
            || self.run.steps.is_multiple_of(self.settings.summary_frequency)
    }

    /// Whether the deck asks for a VTK dump now.
    pub fn dump_is_due(&self) -> bool {
        let frequency = self.settings.visit_frequency;
        frequency > 0 && (self.is_finished() || self.run.steps.is_multiple_of(frequency))
    }

    /// The sums as of the last step.
    ///
    /// # Errors
    /// If the device fails.
    pub fn summary(&self) -> Result<Summary> {
        let mesh = &self.settings.mesh;
        let cell = mesh.spacing(0) * mesh.spacing(1) * mesh.spacing(2);
        Ok(Summary {
            volume: cell * self.density.grid().cells() as f64,
            mass: cell * self.density.sum()?,
            energy: cell * self.last_step_temperature().sum()?,
            u: cell * self.density.dot(self.last_step_temperature())?,
        })
    }

    /// Compares the final `summary` with the published answer, if the deck asks and there is one.
    pub fn test_problem(&self, summary: &Summary) -> Option<Check> {
        self.published(summary.u)?.ok()
    }

    fn published(&self, u: f64) -> Option<Result<Check, String>> {
        let is_asked = self.settings.test_problem > 0 && self.is_finished();
        is_asked.then(|| Check::of(&self.settings, self.run.steps, u))
    }

    /// What the run has shown to be doubtful, beyond the deck's own warnings.
    pub fn warnings(&self) -> Vec<String> {
        let loose = self.run.loose_step.map(|(step, share)| {
            format!(
                "step {step} met the deck's stopping rule, but may be wrong by {:.1} % of its change; tighten \
                 `eps`, or use multigrid and doubles",
                100.0 * share
            )
        });
        let gap = self.energy_gap.map(|gap| {
            format!(
                "the checkpoint's total energy differs from the deck's by {:.2} %, so its deck may have had other \
                 energies. The run has gone on from the checkpoint's",
                100.0 * gap
            )
        });
        loose.into_iter().chain(gap).chain(self.published(0.0).and_then(Result::err)).collect()
    }
}

/// Runs `work`, and measures its wall time less any compiling.
fn timed<T>(gpus: &Gpus, work: impl FnOnce() -> T) -> (T, Duration) {
    let (started, compiling) = (Instant::now(), gpus.usage().compile_time);
    (work(), started.elapsed().saturating_sub(gpus.usage().compile_time - compiling))
}

/// Cuts along y fall on multiples of `block_rows`.
fn partitioned_grid(
    gpus: &Gpus,
    deck: &Deck,
    block_rows: usize,
    subdomains: Option<&[usize]>,
) -> Result<Grid> {
    let axes = deck.extent().len();
    let grid = Grid::with_extent(gpus, deck.extent())?
        .cuts_on(&[1, block_rows, 1][..axes])?
        .subdomains(subdomains.unwrap_or(&[0; 3][..axes]))?;
    match deck.settings.halo_depth {
        Some(depth) => grid.halo_depth(depth),
        None => Ok(grid),
    }
}

/// A field whose cells take `value` of their state and their (x, y, z).
fn paint(
    grid: &Grid,
    deck: &Deck,
    value: impl Fn(&State, [usize; 3]) -> f64 + Copy + Sync,
) -> Result<Field> {
    let mut painter = Painter::new(&deck.settings.mesh, &deck.states);
    let mut field = grid.zeros()?;
    field.write_runs(move |[first, y, z], row| {
        for (x, (cell, &state)) in (first..).zip(row.iter_mut().zip(&painter.row([y, z])[first..]))
        {
            *cell = value(&deck.states[state], [x, y, z]);
        }
    })?;
    Ok(field)
}

/// With mirrored walls the reference counts the outer faces in its diagonal, though no heat crosses
/// them. The answer is the same without, but the iteration counts are not.
fn outer_faces(grid: &Grid, deck: &Deck) -> Result<Field> {
    let Settings { mesh, timestep, inverse_density, .. } = deck.settings;
    let per_axis = [0, 1, 2].map(|axis| timestep / mesh.spacing(axis).powi(2));
    paint(grid, deck, |state, cell| {
        let walls =
            |axis: usize| u8::from(cell[axis] == 0) + u8::from(cell[axis] + 1 == mesh.cells[axis]);
        let weight: f64 = (0..mesh.axes).map(|axis| f64::from(walls(axis)) * per_axis[axis]).sum();
        if inverse_density { weight * state.density } else { weight / state.density }
    })
}
