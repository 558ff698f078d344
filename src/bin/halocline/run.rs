//! `halocline run`: a deck from its file to its outputs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use halocline::tealeaf::{Deck, Profile, RunOptions, Simulation, Step, Summary, TeaOut, Tick};
use halocline::{Error, Gpus, Tuner};
use serde_json::json;

use crate::arguments::{self, Counts, CycleName, Device, SolverName};
use crate::console::Console;
use crate::failure::Failure;
use crate::formats::{Dumps, Image};
use crate::output::{Output, check_distinct};
use crate::ranks::{Ranks, Stopping};
use crate::{devices, interrupt};

const LOG_NAME: &str = "tea.out";
/// From this many iterations in a step, inner ones included, multigrid is several times faster.
const MANY_ITERATIONS: u64 = 100;

pub fn run(
    arguments: &arguments::Run,
    ranks: &Ranks,
    console: &mut Console,
) -> Result<(), Failure> {
    let started = Instant::now();
    check_files(arguments)?;
    let deck = open_deck(&arguments.deck, ranks, console)?;
    let tuner = arguments.device.tuner()?;

    let gpus = devices::open(&arguments.device, ranks, console)?;
    let run = DeckRun::start(arguments, &deck, &gpus, tuner, ranks, console);
    let mut run = ranks.agree(run.inspect_err(|failure| gpus.abort(&failure.message)))?;
    let setup = started.elapsed().saturating_sub(run.simulation.solve_time());

    let mut stopping = Stopping::new(ranks, &gpus);
    let outcome = run.take_steps(&mut stopping, console);
    let outcome = stopping.end(outcome).or_else(|failure| {
        if failure.is_interruption() {
            run.save_checkpoint(console)?;
        }
        Err(failure)
    });
    let outcome = outcome.and_then(|summary| run.conclude(summary, console, started));
    let (simulation, recorded) = run.close(outcome.as_ref().err(), console);
    console.keys(json!({
        "device_bytes": gpus.usage().peak_bytes,
        "seconds": {
            "setup": setup.as_secs_f64(),
            "solve": simulation.solve_time().as_secs_f64(),
            "total": started.elapsed().as_secs_f64(),
        },
    }));
    Failure::of_all([outcome, recorded])
}

fn check_files(arguments: &arguments::Run) -> Result<(), Failure> {
    let log = arguments.out.join(LOG_NAME);
    let mut files = vec![("the deck", &*arguments.deck), ("the log", &log)];
    files.extend(arguments.save.iter().map(|destination| ("a saved field", &*destination.path)));
    files.extend(
        arguments.checkpoint.iter().chain(&arguments.resume).map(|path| ("a checkpoint", &**path)),
    );
    check_distinct(&files)
}

pub fn options(
    deck: &Deck,
    solver: Option<SolverName>,
    cycle: CycleName,
    subdomains: &Option<Counts>,
    device: &Device,
    tuner: Tuner,
) -> RunOptions {
    let mut options =
        RunOptions::default().cycle(cycle.into()).precision(device.precision()).tuner(tuner);
    if let Some(solver) = solver {
        options = options.method(solver.into());
    }
    if let Some(counts) = subdomains {
        options = options.subdomains(counts.for_axes(deck.extent().len()));
    }
    options
}

pub fn open_deck(path: &Path, ranks: &Ranks, console: &mut Console) -> Result<Deck, Failure> {
    let deck = ranks
        .lead_reads(|| read_deck(path))
        .and_then(|bytes| Ok(Deck::parse(&bytes)?))
        .map_err(|failure| failure.at(path.display()))?;
    deck.warnings().iter().for_each(|warning| console.warn(warning));
    Ok(deck)
}

fn read_deck(path: &Path) -> Result<Vec<u8>, Failure> {
    let unreadable = |error| Failure::input(format!("cannot read the deck: {error}"));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > Deck::MAX_BYTES as u64 {
        let most = Deck::MAX_BYTES;
        return Err(Failure::input(format!(
            "the deck has {size} bytes, but the limit is {} MiB = {most} bytes",
            most >> 20
        )));
    }
    let mut bytes = Vec::new();
    // A pipe does not tell its size.
    file.take(Deck::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

struct DeckRun<'a> {
    arguments: &'a arguments::Run,
    deck: &'a Deck,
    simulation: Simulation,
    /// The lead's alone.
    log: Option<TeaOut<Output>>,
    log_path: PathBuf,
    /// A log that has lost a line must not be committed.
    log_is_whole: bool,
    /// The latest checkpoint, if it could not take its place.
    stranded_checkpoint: Option<PathBuf>,
    dumps: Dumps,
    profile: Profile,
    iterations: Vec<u32>,
    inner_iterations: Vec<u64>,
    round_trips: u64,
    last_step: Option<Step>,
    /// Only the deck's own choice of solver draws a hint, and only one.
    may_hint: bool,
}

impl<'a> DeckRun<'a> {
    fn start(
        arguments: &'a arguments::Run,
        deck: &'a Deck,
        gpus: &Gpus,
        tuner: Tuner,
        ranks: &Ranks,
        console: &mut Console,
    ) -> Result<Self, Failure> {
        let options = options(
            deck,
            arguments.solver,
            arguments.cycle,
            &arguments.subdomains,
            &arguments.device,
            tuner,
        );
        let simulation = match &arguments.resume {
            Some(path) => Simulation::resume(gpus, deck, &options, path)?,
            None => Simulation::new(gpus, deck, &options)?,
        };
        if arguments.resume.is_some() && simulation.is_finished() {
            console.warn(&format!(
                "the checkpoint is at step {}, and the deck asks for no more",
                simulation.steps()
            ));
        }
        console.keys(json!({
            "adapters": gpus.adapters(),
            "first_step": simulation.steps() + 1,
            "solver": simulation.solver().method(),
            "variant": simulation.solver().variant(),
            "precision": gpus.arithmetic(arguments.device.precision()),
            "subdomains": simulation.temperature().grid().split(),
        }));
        // Until here there was no file to remove, and Ctrl-C simply ended the process.
        interrupt::watch()?;
        Self::new(arguments, deck, simulation, ranks)
    }

    fn new(
        arguments: &'a arguments::Run,
        deck: &'a Deck,
        simulation: Simulation,
        ranks: &Ranks,
    ) -> Result<Self, Failure> {
        let log_path = arguments.out.join(LOG_NAME);
        let begin = || {
            // A path that cannot be written should cost a moment, and not the run.
            for path in arguments
                .save
                .iter()
                .map(|destination| &destination.path)
                .chain(&arguments.checkpoint)
            {
                Output::create(path)?;
            }
            let mut log = Output::create(&log_path)?;
            let mut earlier =
                File::open(&log_path).into_iter().filter(|_| arguments.resume.is_some());
            earlier
                .try_for_each(|mut earlier| io::copy(&mut earlier, &mut log).map(drop))
                .and_then(|()| TeaOut::begin(log, deck, &simulation))
                .map_err(|error| Failure::writing(&log_path, error))
        };
        let log = ranks.is_lead().then(begin).transpose()?;
        Ok(Self {
            arguments,
            deck,
            dumps: Dumps::in_folder(&arguments.out, simulation.steps()),
            simulation,
            log,
            log_path,
            log_is_whole: true,
            stranded_checkpoint: None,
            profile: Profile::default(),
            iterations: Vec::new(),
            inner_iterations: Vec::new(),
            round_trips: 0,
            last_step: None,
            may_hint: arguments.solver.is_none(),
        })
    }

    fn record<T: Default>(
        &mut self,
        write: impl FnOnce(&mut TeaOut<Output>, &Simulation) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let Some(log) = &mut self.log else { return Ok(T::default()) };
        write(log, &self.simulation).map_err(|error| {
            self.log_is_whole = false;
            Failure::writing(&self.log_path, error)
        })
    }

    /// Returns the last summary.
    fn take_steps(
        &mut self,
        stopping: &mut Stopping<'_>,
        console: &mut Console,
    ) -> Result<Summary, Failure> {
        console.start_progress();
        loop {
            if self.simulation.dump_is_due() {
                let started = Instant::now();
                stopping.agree_after(self.dumps.write(self.deck, &self.simulation))?;
                self.profile.visit += started.elapsed();
            }
            if self.simulation.summary_is_due() {
                let started = Instant::now();
                let summary = self.simulation.summary()?;
                self.record(|log, simulation| log.summary(simulation, &summary))?;
                self.profile.summary += started.elapsed();
                if self.simulation.is_finished() {
                    return Ok(summary);
                }
            }
            let step = self.take_step(stopping, console)?;
            console.remark(&self.record(|log, simulation| log.step(simulation, &step))?);
            step.report.fallback.iter().for_each(|reason| console.warn_of_fallback(reason));
            self.iterations.push(step.report.iterations);
            self.inner_iterations.push(step.report.inner_iterations);
            self.round_trips += step.report.round_trips;
            if step.number % self.arguments.checkpoint_every == 0 && !self.simulation.is_finished()
            {
                // A full disk may have room again by the next one.
                if let Err(failure) = self.save_checkpoint(console) {
                    console.warn(&failure.message);
                }
            }
            self.last_step = Some(step);
        }
    }

    fn save_checkpoint(&mut self, console: &Console) -> Result<(), Failure> {
        let Some(path) = &self.arguments.checkpoint else { return Ok(()) };
        let saved = self.simulation.save_checkpoint(path);
        let superseded = match &saved {
            Ok(()) => self.stranded_checkpoint.take(),
            Err(Error::Write { kept: Some(kept), .. }) => {
                self.stranded_checkpoint.replace(kept.clone())
            }
            Err(_) => None,
        };
        let is_lead = self.log.is_some();
        // A long run would otherwise fill the disk with them.
        if let Some(superseded) = superseded.filter(|_| is_lead) {
            fs::remove_file(superseded).ok();
        }
        saved?;
        console.remark(&format!("saved step {} in {}\n", self.simulation.steps(), path.display()));
        Ok(())
    }

    fn take_step(
        &mut self,
        stopping: &mut Stopping<'_>,
        console: &Console,
    ) -> Result<Step, Failure> {
        let (done, expected) = (self.simulation.steps(), self.simulation.expected_steps());
        let number = done + 1;
        loop {
            let tick = stopping.unless_stopped(|| self.simulation.advance())?;
            match tick.map_err(|error| Failure::from(error).at(format!("step {number}")))? {
                Tick::Stepped(step) => {
                    self.hint(
                        u64::from(step.report.iterations) + step.report.inner_iterations,
                        console,
                    );
                    return Ok(step);
                }
                Tick::Solving(solve) => {
                    self.hint(solve.iterations.into(), console);
                    console.progress((done as f64 + solve.fraction) / expected as f64, || {
                        format!("step {number}/{expected}, iteration {}", solve.iterations)
                    });
                }
            }
        }
    }

    fn hint(&mut self, iterations: u64, console: &Console) {
        if iterations >= MANY_ITERATIONS && std::mem::take(&mut self.may_hint) {
            console.remark(&format!(
                "hint: the deck's {} takes {MANY_ITERATIONS} iterations a step or more; `--solver \
                 multigrid` gives the same answer in about 12\n",
                self.simulation.solver().method()
            ));
        }
    }

    /// Reports a run that has taken all its steps, and saves its field.
    fn conclude(
        &mut self,
        summary: Summary,
        console: &mut Console,
        started: Instant,
    ) -> Result<(), Failure> {
        for warning in self.simulation.warnings() {
            console.warn(&warning);
            self.record(|log, _| log.note("Warning", &warning))?;
        }
        let check = self.simulation.test_problem(&summary);
        console.keys(json!({ "summary": summary, "test_problem": check }));
        let simulation = &self.simulation;
        console.line(format!(
            "{} steps of {} on {} reached time {} in {:.3} s: U = {}",
            simulation.steps(),
            simulation.solver().method(),
            simulation.temperature().grid(),
            simulation.time() as f32,
            simulation.solve_time().as_secs_f64(),
            summary.u,
        ));
        check.iter().for_each(|check| console.line(check));

        let saved = Failure::of_all([self.save(), self.save_checkpoint(console)]);
        self.profile.total = started.elapsed();
        let profile = self.profile;
        let ended = self.record(|log, simulation| log.end(simulation, check.as_ref(), &profile));
        Failure::of_all([saved, ended])?;
        if ![summary.volume, summary.mass, summary.energy, summary.u]
            .iter()
            .all(|sum| sum.is_finite())
        {
            return Err(Failure::unsolved("the summary's sums are too large for this precision"));
        }
        match check {
            Some(check) if !check.passed => Err(Failure::unsolved(format!(
                "test problem {} is not passed: U is {}, and the published value is {}",
                check.problem, summary.u, check.expected
            ))),
            _ => Ok(()),
        }
    }

    fn save(&self) -> Result<(), Failure> {
        if self.arguments.save.is_empty() {
            return Ok(());
        }
        let Some(values) = self.simulation.temperature().gather()? else { return Ok(()) };
        let (cells, origin, spacing) =
            (self.deck.extent(), self.deck.origin(), &self.deck.spacing());
        let edges = |axis: usize| {
            (0..=cells[axis]).map(|face| origin[axis] + spacing[axis] * face as f64).collect()
        };
        let image = Image {
            name: "temperature",
            values: &values,
            spacing,
            edges: (0..cells.len()).map(edges).collect(),
        };
        // One file's failure is no reason to lose the others.
        Failure::of_all(self.arguments.save.iter().map(|destination| destination.save(&image)))
    }

    /// Commits the log, with the failure if there was one, and the list of dumps. An interrupted run
    /// leaves no log, unless it can be resumed.
    fn close(
        mut self,
        failure: Option<&Failure>,
        console: &mut Console,
    ) -> (Simulation, Result<(), Failure>) {
        console.keys(json!({
            "steps": self.simulation.steps(),
            "time": self.simulation.time(),
            "iterations": self.iterations,
            "inner_iterations": self.inner_iterations,
            "round_trips": self.round_trips,
            "cycle": self.simulation.solver().cycle(),
            "error_estimate": self.last_step.as_ref().and_then(|step| step.report.error_estimate),
            "true_residual": self.last_step.as_ref().map(Step::true_residual),
        }));
        let noted = failure
            .map_or(Ok(()), |failure| self.record(|log, _| log.note("Error", &failure.message)));
        let keeps_log = self.log_is_whole
            && (failure.is_none()
                || interrupt::check().is_ok()
                || self.arguments.checkpoint.is_some());
        let committed =
            self.log.filter(|_| keeps_log).map_or(noted, |log| log.into_inner().commit());
        (self.simulation, Failure::of_all([committed, self.dumps.write_list()]))
    }
}
