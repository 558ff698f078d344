//! `tea.out`, with the lines that scripts written for TeaLeaf read.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use super::fortran::{e, es};
use super::{Check, Deck, Simulation, Step, Summary};
use crate::{Method, Verdict};

/// The times that only the caller of a [`Simulation`] knows.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The time spent on summaries.
    pub summary: Duration,
    /// The time spent on VTK dumps.
    pub visit: Duration,
    /// The time of the whole run.
    pub total: Duration,
}

/// Writes a run's log in TeaLeaf's layout.
#[derive(Debug)]
pub struct TeaOut<W> {
    writer: W,
    /// The wall times of the first two steps, whose difference upstream reports.
    first_steps: Vec<Duration>,
}

impl<W: Write> TeaOut<W> {
    /// Writes the heading and echoes the deck.
    ///
    /// # Errors
    /// Here and in the other methods, those of the writer.
    pub fn begin(mut writer: W, deck: &Deck, simulation: &Simulation) -> io::Result<Self> {
        let grid = simulation.temperature().grid();
        writeln!(writer, " halocline {}", env!("CARGO_PKG_VERSION"))?;
        for adapter in grid.gpus().adapters() {
            writeln!(writer, " Adapter: {adapter}")?;
        }
        if grid.split() != [1; 3] {
            let counts = grid.split().map(|count| count.to_string());
            writeln!(writer, " Subdomains: {}", counts[..grid.axes()].join(" by "))?;
        }
        let solver = simulation.solver();
        let (method, variant, precision) = (solver.method(), solver.variant(), grid.number_type());
        writeln!(writer, " Solver: {method} ({variant}), {precision} precision")?;
        writeln!(writer, "\n Tea will run from the following input:-\n")?;
        for line in deck.lines() {
            // The bar keeps a deck's text from passing for a result line.
            writeln!(writer, " | {}", as_one_line(line))?;
        }
        let mut log = Self { writer, first_steps: Vec::new() };
        deck.warnings().iter().try_for_each(|warning| log.note("Warning", warning))?;
        writeln!(log.writer, "\n Problem initialised and generated")?;
        if simulation.steps() > 0 {
            writeln!(log.writer, " Resumed after step {}", simulation.steps())?;
        }
        Ok(log)
    }

    /// Writes a remark under a `label` such as `Warning` or `Error`.
    pub fn note(&mut self, label: &str, text: &str) -> io::Result<()> {
        writeln!(self.writer, "\n {label}: {}", as_one_line(text))
    }

    /// Writes the summary of the last step.
    pub fn summary(&mut self, simulation: &Simulation, summary: &Summary) -> io::Result<()> {
        let Summary { volume, mass, energy, u } = *summary;
        writeln!(self.writer, "\n Time{}", es(simulation.time(), 24, 15))?;
        let names = ["Volume", "Mass", "Density", "Energy", "U"].map(|name| format!("{name:>26}"));
        writeln!(self.writer, "{:13}{}", "", names.concat())?;
        let values = [volume, mass, mass / volume, energy, u].map(|value| e(value, 26, 17));
        writeln!(self.writer, " step:{:7}{}\n", simulation.steps(), values.concat())?;
        if simulation.steps() == 0 {
            writeln!(self.writer, " Starting the calculation")?;
        }
        Ok(())
    }

    /// Writes a step's solver and timing lines, and returns them.
    pub fn step(&mut self, simulation: &Simulation, step: &Step) -> io::Result<String> {
        if self.first_steps.len() < 2 {
            self.first_steps.push(step.duration);
        }
        let lines = StepLines { simulation, step }.to_string();
        self.writer.write_all(lines.as_bytes())?;
        Ok(lines)
    }

    /// Writes the closing lines of a finished run.
    pub fn end(
        &mut self,
        simulation: &Simulation,
        check: Option<&Check>,
        times: &Profile,
    ) -> io::Result<()> {
        let writer = &mut self.writer;
        if let Some(check) = check {
            writeln!(writer, "{check}\n")?;
        }
        let overhead = match self.first_steps[..] {
            [first, second] => first.as_secs_f64() - second.as_secs_f64(),
            _ => 0.0,
        };
        writeln!(writer, " Calculation complete\n Tea is finishing")?;
        writeln!(writer, " First step overhead {overhead:18.9}")?;
        writeln!(writer, " Wall clock {:18.9}", simulation.solve_time().as_secs_f64())?;
        if !simulation.settings.profiler {
            return Ok(());
        }
        let rows = [
            ("Summary", times.summary),
            ("Visit", times.visit),
            ("Tea Init", simulation.coefficient_time),
            ("Tea Solve", simulation.step_time),
        ];
        let counted: Duration = rows.iter().map(|(_, time)| *time).sum();
        let totals = [("Total", counted), ("The Rest", times.total.saturating_sub(counted))];
        writeln!(writer, "\nProfiler Output                 Time            Percentage")?;
        rows.into_iter().chain(totals).try_for_each(|(name, time)| {
            let percentage = 100.0 * time.div_duration_f64(times.total.max(counted));
            writeln!(writer, "{name:22}:{:16.4}{percentage:16.4}", time.as_secs_f64())
        })
    }

    /// Hands the writer back.
    pub fn into_inner(self) -> W {
        self.writer
    }
}

/// Blanks out whatever a reader might take for the end of a line, or a terminal for a command.
fn as_one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t' || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// Shows upstream's two lines.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (problem, percent) = (self.problem, e(self.percent_off, 16, 7));
        writeln!(f, "Test problem{problem:4} is within{percent}% of the expected solution")?;
        write!(f, " This test is considered {}PASSED", if self.passed { "" } else { "NOT " })
    }
}

struct StepLines<'a> {
    simulation: &'a Simulation,
    step: &'a Step,
}

impl fmt::Display for StepLines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Step { number, start_time, .. } = self.step;
        let timestep = es(self.simulation.settings.timestep, 9, 2);
        writeln!(f, " Step {number:7} time {start_time:11.7} timestep  {timestep}")?;
        self.solver_lines(f)?;
        self.timing_lines(f)
    }
}

impl StepLines<'_> {
    fn solver_lines(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (settings, report) = (&self.simulation.settings, &self.step.report);
        let method = self.simulation.solver().method();
        if let Some(switch) = report.switch {
            let (first_own, rz) = (switch.iterations + 1, e(switch.measure.powi(2), 15, 7));
            writeln!(f, "Switching after {first_own:3} CG its, error {rz}")?;
            let [min, max, error] =
                [switch.eigen_min, switch.eigen_max, switch.measure].map(|x| e(x, 14, 6));
            let condition = switch.eigen_max / switch.eigen_min;
            writeln!(
                f,
                "Eigen min{min} Eigen max{max} Condition number {condition:13.6} Error{error}"
            )?;
            if method == Method::Chebyshev {
                writeln!(f, "{:>11}\n{:11}", "est itc", switch.predicted_steps)?;
            }
        }
        writeln!(f, "Conduction error {}", e(self.step.over_initial(report.measure), 14, 7))?;
        if settings.check_result {
            writeln!(f, "EXACT error calculated as{}", e(self.step.true_residual(), 14, 7))?;
        }
        // Upstream prints one less than it did, and scripts compare with that.
        let count = report.iterations.saturating_sub(1);
        writeln!(f, "Iteration count {count:8}")?;
        if method == Method::Ppcg {
            let inner = report.inner_iterations;
            writeln!(f, "PPCG Iteration count {inner:7} (Total {:8})", inner + u64::from(count))?;
        }
        if settings.verbose {
            let reached = match report.verdict {
                Verdict::Tolerance => "the tolerance",
                Verdict::RoundingFloor => "the rounding floor",
            };
            let [initial, last] = [report.initial_residual, report.residual].map(|x| e(x, 14, 7));
            let restarts = report.restarts;
            writeln!(
                f,
                "True residual from{initial} to{last}: at {reached} after {restarts} restarts"
            )?;
        }
        Ok(())
    }

    fn timing_lines(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, iterations) = (self.step.duration.as_secs_f64(), self.step.report.iterations);
        if self.simulation.settings.profiler {
            let each = seconds / f64::from(iterations.max(1));
            writeln!(
                f,
                "      Solve Time{seconds:16.10}    Its {iterations:6}     Time Per It{each:16.10}"
            )?;
        }
        let wall = self.simulation.solve_time().as_secs_f64();
        let cells = self.simulation.temperature().grid().cells() as f64;
        writeln!(f, " Wall clock {wall:18.9}")?;
        writeln!(
            f,
            " Average time per cell{}",
            es(wall / (self.step.number - self.simulation.earlier_steps) as f64 / cells, 24, 15)
        )?;
        writeln!(f, " Step time per cell   {}", es(seconds / cells, 24, 15))
    }
}
