//! Times whole solves of general problems, with their set-up.

use std::time::{Duration, Instant};

use halocline::{Diffusion, Field, Grid, Method, Report, Solver, SolverOptions, Stop};

use super::general::General;
use super::measure::Harness;
use super::rough;
use super::row::{Measured, TIMED_RUNS, Traffic, WholeSolve};
use crate::common::boundary;
use crate::common::keys::{Key, TOLERANCE};
use crate::console::Console;
use crate::failure::Failure;
use crate::solve::source::Source;

/// The bubbles rise through this many places, and sink again.
const PLACES: usize = 3;

struct TimedSolve {
    /// Of the set-up, and of the solve.
    times: [Duration; 2],
    report: Report,
    received_bytes: u64,
}

impl Harness<'_> {
    /// The problem that `--problem` names, and its size.
    pub fn problem_file(&self, console: &mut Console) -> Result<(Vec<usize>, Measured), Failure> {
        let missing = || Failure::input("`solve` needs --problem FILE");
        let path = self.arguments.problem.as_deref().ok_or_else(missing)?;
        let (mut source, outline) = Source::open(path, self.precision(), self.ranks, console)?;
        let sides = boundary::sides(&self.arguments.boundaries, outline.mesh.cells.len())?;
        let problem = General::read(&mut source, outline, sides, self.arguments.advection.into())?;
        drop(source);
        Ok((problem.mesh.cells.clone(), self.whole_solve("", &problem)?))
    }

    /// Our own rough materials, each with its size.
    pub fn rough_samples(&self) -> Result<Vec<(Vec<usize>, Measured)>, Failure> {
        let is_lead = self.ranks.is_lead();
        if self.is_software() {
            return Ok(vec![(
                vec![96; 2],
                self.whole_solve("grains, ", &rough::grains(&[96; 2], is_lead))?,
            )]);
        }
        Ok(vec![
            (vec![2048; 2], self.whole_solve("grains, ", &rough::grains(&[2048; 2], is_lead))?),
            (vec![160; 3], self.whole_solve("rock, ", &rough::rock(&[160; 3], is_lead))?),
            (vec![256; 3], self.moving_bubbles(&[256; 3])?),
        ])
    }

    fn new_solver(&self, operator: &Diffusion) -> halocline::Result<Solver> {
        let options = SolverOptions::new(Method::Auto).cycle(self.arguments.cycle.into());
        Solver::new(operator, &options.expected_solves(1).tuner(self.tuner.clone()))
    }

    /// Solves. The set-up is what has been done since `started`, and the levels whenever they are formed.
    fn finish(
        &self,
        solver: &mut Solver,
        started: Instant,
        rhs: &Field,
        u: &mut Field,
    ) -> halocline::Result<TimedSolve> {
        solver.prepare()?;
        self.gpus.wait()?;
        let (setup, earlier) = (started.elapsed(), solver.level_time());
        let uploaded = self.gpus.usage().uploaded_bytes;
        let report = solver.solve(rhs, u, Stop::relative_to_rhs(TOLERANCE))?;
        let setup = setup + (solver.level_time() - earlier);
        Ok(TimedSolve {
            times: [setup, started.elapsed() - setup],
            report,
            received_bytes: self.gpus.usage().uploaded_bytes - uploaded,
        })
    }

    /// A new solver, and a solve from zero.
    fn whole_solve(&self, name: &str, problem: &General) -> Result<Measured, Failure> {
        let grid = problem.mesh.sized(self.grid(&problem.mesh.cells)?)?;
        let (operator, rhs) = problem.upload(&grid)?;
        let (zeros, mut u, mut runs, mut variant) =
            (grid.zeros()?, grid.zeros()?, Vec::new(), String::new());
        self.timed(|| {
            u.copy_from(&zeros)?;
            self.gpus.wait()?;
            let started = Instant::now();
            let mut solver = self.new_solver(&operator)?;
            variant = solver.variant();
            self.finish(&mut solver, started, &rhs, &mut u).map(|run| runs.push(run))
        })?;
        self.measured(format!("{name}{variant}"), problem, &grid, &u, &runs)
    }

    /// A step of a bubble flow: a new operator from a field of k, and a solve from the last answer.
    fn moving_bubbles(&self, cells: &[usize]) -> Result<Measured, Failure> {
        let places: Vec<_> =
            (0..PLACES).map(|step| rough::bubbles(cells, step, self.ranks.is_lead())).collect();
        let grid = places[0].mesh.sized(self.grid(cells)?)?;
        let fields = places.iter().map(|place| place.scattered(Key::K, &grid));
        let fields = fields.collect::<halocline::Result<Vec<_>>>()?;
        let operator = |place: usize| {
            Diffusion::new(&grid).conductivity(&fields[place]).sides(places[place].sides).build()
        };
        let (rhs, mut u) = (places[0].scattered(Key::Rhs, &grid)?, grid.zeros()?);
        let (mut solver, mut runs) = (self.new_solver(&operator(0)?)?, Vec::new());
        let mut path = (1..PLACES).chain((0..PLACES - 1).rev()).cycle();
        let (_, place) = self.timed(|| {
            let (place, started) = (path.next().unwrap_or_default(), Instant::now());
            solver.set_operator(&operator(place)?)?;
            runs.push(self.finish(&mut solver, started, &rhs, &mut u)?);
            Ok(place)
        })?;
        self.measured(
            format!("a step of moving bubbles, {}", solver.variant()),
            &places[place],
            &grid,
            &u,
            &runs,
        )
    }

    /// Only the last of `runs` are the timed ones.
    fn measured(
        &self,
        variant: String,
        problem: &General,
        grid: &Grid,
        u: &Field,
        runs: &[TimedSolve],
    ) -> Result<Measured, Failure> {
        let [setups, seconds] = [0, 1].map(|part| {
            let latest =
                |back: usize| runs[runs.len().saturating_sub(back + 1)].times[part].as_secs_f64();
            let mut seconds: [f64; TIMED_RUNS] = std::array::from_fn(latest);
            seconds.sort_by(f64::total_cmp);
            seconds
        });
        let TimedSolve {
            report: Report { iterations, cycle, error_estimate, round_trips, .. },
            received_bytes,
            ..
        } = runs[runs.len() - 1];
        let words = (6 + grid.axes()) as f64 * f64::from(iterations);
        let is_wrong = u.gather()?.is_some_and(|u| !problem.is_solved_by(&u, self.precision()));
        Ok(Measured {
            variant,
            subdomains: Some(grid.split()),
            seconds,
            iterations: iterations.into(),
            bytes: self.bytes(words, &problem.mesh.cells),
            transfer: None,
            traffic: Some(Traffic { solve_iterations: iterations, round_trips, received_bytes }),
            whole_solve: Some(WholeSolve {
                setup_ms: 1e3 * setups[TIMED_RUNS / 2],
                cycle,
                error_estimate,
            }),
            verified: !is_wrong,
        })
    }
}
