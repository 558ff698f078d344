//! A stencil on its grid, stepped in time.

mod arrays;
mod checkpoint;

use super::clock::{Clock, NEGATIVE, NO_LIMIT};
use super::health::{self, FaultLocator};
use super::kernels::Kernels;
use super::{Stencil, tuning};
use crate::gpu::{PerKind, Program, Stream};
use crate::grid::Tiling;
use crate::{Error, Grid, Result, Subdomain};

/// The most steps that the devices take by themselves. It is fixed, so that the rounding of the time
/// does not depend on their speed.
const MOST_BATCH_STEPS: u64 = 64;
/// A step may be longer by this share, rather than leave a sliver for another.
const SLACK: f64 = 1e-9;

/// The variables of a [`Stencil`] on the devices, and the time that they have reached.
///
/// Any split gives the same bits as one subdomain, on devices of one kind with the same
/// [`Simulator::variant`]. Calls block until their steps are done. A step that leaves NaN or infinity
/// ends them with [`Error::Unhealthy`], and the variables stay as that step left them.
#[derive(Debug)]
pub struct Simulator {
    kernels: Kernels,
    /// The steps and the surveys each have a program for each parity.
    step_programs: Vec<Program>,
    survey_programs: Vec<Program>,
    /// Which of the buffers holds the state.
    parity: usize,
    /// `None` until the first step.
    tiling: Option<PerKind<Tiling>>,
    stream: Stream,
    time: f64,
    steps: u64,
    fixed_dt: Option<f64>,
    /// The longest next step, which may be infinite. `None` unless the state is known to be sound.
    limit: Option<f64>,
    /// Whether the coefficients' halos are up to date.
    has_coefficient_halos: bool,
    /// A fault of the user's code, after which no value can be trusted.
    failure: Option<Error>,
}

/// How the steps of one batch are sized.
#[derive(Clone, Copy)]
enum TimeStep {
    Fixed(f64),
    /// By the cells' limits, from this first one, for less than this long.
    Adaptive {
        first: f64,
        span: f64,
    },
}

impl Stencil {
    /// Validates and compiles the scheme, and allocates its variables as zeros.
    ///
    /// # Errors
    /// [`Error::Wgsl`] names the line at fault. [`Error::Invalid`] is for a setting out of its range,
    /// or subdomains thinner than the depth. Otherwise as for [`Grid::zeros`].
    pub fn build(&self, grid: &Grid) -> Result<Simulator> {
        self.check()?;
        if self.needs_even_cells && grid.is_uneven() {
            return Err(Error::Invalid("shallow water needs cells of one size".to_owned()));
        }
        self.arrays().try_for_each(|(_, sides)| sides.check_for_cells(grid))?;
        let depth = self.depth.clone().unwrap_or(vec![1; grid.axes()]);
        let depth = grid.for_each_axis(&depth, 0, "the stencil's depth")?;
        let cell_bytes =
            self.variables.len().max(self.coefficients.len()) * grid.number_type().bytes();
        Simulator::new(self.clone(), &grid.cut_for(cell_bytes, depth)?)
    }
}

impl Simulator {
    fn new(stencil: Stencil, grid: &Grid) -> Result<Self> {
        check_positive(grid, "the safety factor", stencil.safety)?;
        let kernels = Kernels::new(stencil, grid)?;
        Ok(Self {
            step_programs: kernels.steps(kernels.default_tiling().into())?,
            survey_programs: kernels.surveys()?,
            kernels,
            parity: 0,
            tiling: None,
            stream: Stream::new(grid.gpus())?,
            time: 0.0,
            steps: 0,
            fixed_dt: None,
            limit: None,
            has_coefficient_halos: false,
            failure: None,
        })
    }

    /// Changes `params.name` for the steps to come. Nothing is compiled anew.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such parameter, or the value is not finite.
    pub fn set_parameter(&mut self, name: &str, value: f64) -> Result<()> {
        self.kernels.set_parameter(name, value)?;
        self.limit = None;
        Ok(())
    }

    /// Fixes the dt of [`Simulator::run`] and [`Simulator::run_until`]. With `None`, the default, each
    /// step takes [`Simulator::dt_limit`].
    ///
    /// # Errors
    /// [`Error::Invalid`] unless it is positive and finite.
    pub fn set_dt(&mut self, dt: Option<f64>) -> Result<()> {
        dt.map_or(Ok(()), |dt| check_positive(&self.kernels.grid, "dt", dt))?;
        self.fixed_dt = dt;
        Ok(())
    }

    /// The least `dt_limit` of all cells, and of the states beyond fixed sides, times the safety factor. It is
    /// infinite if none sets one.
    ///
    /// # Errors
    /// [`Error::Unhealthy`] for a value that is not finite, or a limit that is NaN or not positive.
    pub fn dt_limit(&mut self) -> Result<f64> {
        match self.limit {
            Some(limit) => Ok(limit),
            None => self.survey(NEGATIVE),
        }
    }

    /// Examines every cell of every subdomain.
    ///
    /// # Errors
    /// As [`Simulator::dt_limit`], and also for a [`Stencil::non_negative`] variable below zero.
    pub fn check(&mut self) -> Result<()> {
        self.survey(0).map(drop)
    }

    /// Takes one step of this length, whatever the limit is.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `dt` is positive and finite. [`Error::Wgsl`] if `update` read beyond
    /// the stencil's depth. Otherwise as [`Simulator::dt_limit`], before the step and after it.
    pub fn step(&mut self, dt: f64) -> Result<()> {
        check_positive(&self.kernels.grid, "dt", dt)?;
        self.dt_limit()?;
        self.run_batch(1, TimeStep::Fixed(dt))
    }

    /// Takes this many steps.
    ///
    /// # Errors
    /// As [`Simulator::step`], also if the limit is too short to change the time. [`Error::Invalid`] if
    /// dt is neither fixed nor limited by any cell.
    pub fn run(&mut self, steps: u64) -> Result<()> {
        let end = self.steps.saturating_add(steps);
        while self.steps < end {
            let (dt, time_step) = self.time_step(NO_LIMIT)?;
            if dt.is_infinite() {
                return Err(Error::Invalid(
                    "no cell limits dt, so fix one with `set_dt`".to_owned(),
                ));
            }
            if self.fixed_dt.is_none() && self.time + dt == self.time {
                return Err(self.limit_error(dt)?);
            }
            self.run_batch(end - self.steps, time_step)?;
        }
        Ok(())
    }

    /// Steps until the time is `end`, and shortens the last step to land there.
    ///
    /// # Errors
    /// As [`Simulator::step`], also if the steps are too short ever to get there. [`Error::Invalid`] if
    /// `end` is past, or if dt is not fixed and the WGSL has no `dt_limit`.
    pub fn run_until(&mut self, end: f64) -> Result<()> {
        self.run_until_or(end, || false)
    }

    /// As [`Simulator::run_until`], but returns early once `is_cancelled`, which it asks every 64 steps. Going on from
    /// there changes no bit. All ranks must give the same answers.
    ///
    /// # Errors
    /// As [`Simulator::run_until`].
    pub fn run_until_or(&mut self, end: f64, mut is_cancelled: impl FnMut() -> bool) -> Result<()> {
        if !(end >= self.time && end < NO_LIMIT) {
            let time = self.time;
            let message =
                format!("the end must lie between the time, {time}, and 1e30, not at {end}");
            return Err(Error::Invalid(message));
        }
        let mut earlier_dt = 0.0;
        while self.time < end {
            if is_cancelled() {
                return Ok(());
            }
            let left = end - self.time;
            let (dt, time_step) = self.time_step(left)?;
            if left <= dt * (1.0 + SLACK) {
                self.run_batch(1, TimeStep::Fixed(left))?;
                break;
            }
            // Steps that would be lost in the rounding of `end` can get there only by growing.
            if end + dt == end {
                if self.fixed_dt.is_some() {
                    let message = format!("steps of {dt:e} are too short ever to reach {end}");
                    return Err(Error::Invalid(message));
                }
                if dt <= earlier_dt || self.time + dt == self.time {
                    return Err(self.limit_error(dt)?);
                }
            }
            earlier_dt = dt;
            self.run_batch(((left / dt - SLACK) as u64).max(1), time_step)?;
        }
        self.time = end;
        Ok(())
    }

    /// The time reached, from 0.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The steps taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Every rank's subdomains, with their extents. Unless the grid states them, they are cut for this
    /// stencil, and may differ from [`Grid::parts`].
    pub fn parts(&self) -> Vec<Subdomain> {
        self.kernels.grid.parts()
    }

    /// The bounds of the whole, as [`Grid::bounds`] gives them.
    pub fn bounds(&self) -> [[f64; 2]; 3] {
        self.kernels.grid.bounds()
    }

    /// The workgroups in use, in words. They are tuned before the first step.
    pub fn variant(&self) -> String {
        self.tiling.map_or_else(|| self.kernels.default_tiling(), |tiling| *tiling).to_string()
    }

    /// The next step's dt, and how to size the steps of a batch that starts with it.
    fn time_step(&mut self, span: f64) -> Result<(f64, TimeStep)> {
        let first = self.dt_limit()?;
        match self.fixed_dt {
            Some(dt) => Ok((dt, TimeStep::Fixed(dt))),
            None if self.kernels.source.signatures.has_limit() => {
                Ok((first, TimeStep::Adaptive { first, span }))
            }
            None => Err(Error::Invalid(
                "the WGSL has no `fn dt_limit(q: State) -> Real`, so fix a dt with `set_dt`"
                    .to_owned(),
            )),
        }
    }

    /// Names the cell that holds the steps to `dt`.
    fn limit_error(&mut self, dt: f64) -> Result<Error> {
        self.survey(NEGATIVE)?;
        self.fault_locator().limit_error(1.001 * dt / self.kernels.stencil.safety)
    }

    fn fault_locator(&self) -> FaultLocator<'_> {
        FaultLocator { kernels: &self.kernels, parity: self.parity, steps: self.steps }
    }

    fn set_clock(&self, time_step: TimeStep) -> Result<()> {
        let (dt, span) = match time_step {
            TimeStep::Fixed(dt) => (dt, None),
            TimeStep::Adaptive { first, span } => (first, Some(span)),
        };
        let number = |value| self.kernels.grid.number_type().number(value);
        self.kernels.clock.write(bytemuck::bytes_of(&Clock {
            is_adaptive: span.is_some().into(),
            dt: number(dt),
            start_time: number(self.time),
            span: number(span.unwrap_or_default()),
            safety: number(self.kernels.stencil.safety),
            ..Clock::default()
        }))
    }

    fn limit_in(&self, clock: &Clock) -> f64 {
        let limit = self.kernels.grid.number_type().value(clock.limit);
        if limit < 0.9 * NO_LIMIT { limit } else { f64::INFINITY }
    }

    /// Fails on any fault worse than `tolerated`, and otherwise returns the limit.
    fn survey(&mut self, tolerated: u32) -> Result<f64> {
        self.failure.clone().map_or(Ok(()), Err)?;
        if !std::mem::replace(&mut self.has_coefficient_halos, true) {
            self.kernels.fill_coefficient_halos()?;
        }
        self.set_clock(TimeStep::Fixed(0.0))?;
        let clock = self.stream.run(
            &self.survey_programs[self.parity],
            &self.kernels.clock,
            Clock::read,
        )?;
        if clock.fault > tolerated {
            self.failure = health::overreach(&self.kernels, clock.fault);
            self.failure.clone().map_or(Ok(()), Err)?;
            return Err(self.fault_locator().diagnose(clock.fault)?);
        }
        // A limit that a step has left stays, so that checking changes no later bit.
        Ok(*self.limit.get_or_insert(self.limit_in(&clock)))
    }

    /// Takes at least one step and at most `most`, from a sound state.
    fn run_batch(&mut self, most: u64, time_step: TimeStep) -> Result<()> {
        self.set_clock(time_step)?;
        if self.tiling.is_none() {
            let tiling = tuning::choose(&self.kernels, self.parity)?;
            if tiling != self.kernels.default_tiling().into() {
                self.step_programs = self.kernels.steps(tiling)?;
            }
            self.tiling = Some(tiling);
        }
        self.limit = None;
        let clock = self.submit_steps(most.min(MOST_BATCH_STEPS) as usize)?;
        self.parity = (self.parity + clock.steps as usize) % self.kernels.parities();
        self.steps += u64::from(clock.steps);
        self.time += match time_step {
            TimeStep::Fixed(dt) => f64::from(clock.steps) * dt,
            TimeStep::Adaptive { .. } => self.kernels.grid.number_type().value(clock.elapsed),
        };
        if clock.steps == 0 {
            return Err(Error::Device("it dropped the work that it was given".to_owned()));
        }
        if clock.fault > NEGATIVE {
            self.failure = health::overreach(&self.kernels, clock.fault);
            return self.survey(NEGATIVE).map(drop);
        }
        self.limit = Some(self.limit_in(&clock));
        Ok(())
    }

    /// Submits up to `count` steps, and returns the clock after the last.
    fn submit_steps(&mut self, count: usize) -> Result<Clock> {
        let Self { kernels, step_programs, stream, parity, .. } = self;
        let cost: u64 = step_programs[0].iter().map(|command| command.cost).sum();
        let (mut queued, mut clock) = (0, Clock::default());
        stream.drain()?;
        loop {
            while queued < count && clock.is_stopped == 0 && !stream.is_full() {
                let end = count.min(queued + (stream.budget() / cost.max(1)).max(1) as usize);
                let steps =
                    (queued..end).map(|step| &step_programs[(*parity + step) % kernels.parities()]);
                stream.push(steps.flatten(), &kernels.clock)?;
                queued = end;
            }
            if stream.is_idle() {
                return Ok(clock);
            }
            clock = stream.pop(|bytes| {
                let clock = Clock::read(bytes);
                (clock, clock.is_stopped == 0)
            })?;
        }
    }
}

fn check_positive(grid: &Grid, what: &str, value: f64) -> Result<()> {
    let precision = grid.number_type();
    if precision.value(precision.finite(what, value)?) > 0.0 {
        return Ok(());
    }
    Err(Error::Invalid(format!("{what} must be positive in {precision} precision, not {value:e}")))
}
