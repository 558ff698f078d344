//! `halocline solve`: the general problem, from an npz file to its answer.

pub mod problem;
mod save;
pub mod source;

use std::time::{Duration, Instant};

use halocline::{
    Axis, Diffusion, Error, Field, Gpus, Report, Solver, SolverOptions, Status, Stop, Verdict,
};
use serde_json::json;

use crate::arguments::Imbalance;
use crate::common::boundary;
use crate::common::keys::{Arrays, F32_IMBALANCE, Key};
use crate::console::Console;
use crate::failure::Failure;
use crate::output::{Output, check_distinct};
use crate::ranks::Ranks;
use crate::{arguments, devices, interrupt};
use save::save;
use source::Source;

pub fn run(
    arguments: &arguments::Solve,
    ranks: &Ranks,
    console: &mut Console,
) -> Result<(), Failure> {
    let (started, precision) = (Instant::now(), arguments.device.precision());
    let saved = arguments.save.iter().map(|target| ("a saved field", target.path()));
    let files: Vec<_> = [("the problem", &*arguments.problem)].into_iter().chain(saved).collect();
    ranks.agree(if ranks.is_lead() { check_distinct(&files) } else { Ok(()) })?;
    let (mut source, outline) = Source::open(&arguments.problem, precision, ranks, console)?;
    let (mesh, axes) = (&outline.mesh, outline.mesh.cells.len());
    arguments.save.iter().try_for_each(|target| target.check(mesh))?;
    // A path that cannot be written should cost a moment, and not the solve.
    let mut targets = arguments.save.iter().filter(|_| ranks.is_lead());
    ranks.agree(targets.try_for_each(|target| Output::create(target.path()).map(drop)))?;
    let sides = boundary::sides(&arguments.boundaries, axes)?;

    let gpus = devices::open(&arguments.device, ranks, console)?;
    let mut grid = mesh.grid(&gpus)?.precision(precision);
    if let Some(counts) = &arguments.subdomains {
        grid = grid.subdomains(counts.for_axes(axes))?;
    }
    let mut arrays =
        Arrays::new(&grid, outline.given.clone(), |key, grid| source.upload(key, grid))?;
    let (rhs, mut u) = (arrays.take(Key::Rhs, &grid)?, arrays.take(Key::Guess, &grid)?);
    drop(source);

    let mut builder = arrays.describe(&grid).sides(sides).advection(arguments.advection.into());
    if arguments.imbalance == Imbalance::Drop {
        builder = builder.imbalance_tolerance(1.0);
    } else if outline.has_f32_rhs {
        builder = builder.imbalance_tolerance(F32_IMBALANCE);
    }
    let (operator, forming) = timed(&gpus, || Ok(builder.build()?));
    let operator = operator?;
    drop(arrays);
    let options = SolverOptions::new(arguments.solver.into())
        .cycle(arguments.cycle.into())
        .expected_solves(1);
    let mut solver = Solver::new(&operator, &options.tuner(arguments.device.tuner()?))?;
    console.keys(json!({
        "adapters": gpus.adapters(),
        "solver": solver.method(),
        "cycle": solver.cycle(),
        "error_estimate": null,
        "round_trips": null,
        "variant": solver.variant(),
        "precision": gpus.arithmetic(precision),
        "subdomains": grid.split(),
    }));

    interrupt::watch()?;
    let setup = started.elapsed().saturating_sub(forming);
    let stop = arguments.max_error.map_or(Stop::relative_to_rhs(arguments.tolerance), Stop::error);
    let (report, solving) = timed(&gpus, || iterate(&mut solver, &rhs, &mut u, stop, console));
    let seconds = (forming + solving).as_secs_f64();
    console.keys(json!({ "cycle": solver.cycle() }));
    let outcome = report.and_then(|report| {
        announce(&report, &format!("{} on {grid} took {seconds:.3} s", solver.method()), console);
        drop(solver);
        announce_flow(
            &operator,
            &u,
            outline.given.iter().any(|(key, _)| *key == Key::Held),
            console,
        )?;
        save(&arguments.save, mesh, &operator, &u)
    });
    console.keys(json!({
        "device_bytes": gpus.usage().peak_bytes,
        "seconds": { "setup": setup.as_secs_f64(), "solve": seconds, "total": started.elapsed().as_secs_f64() },
    }));
    outcome
}

/// Without compiling. `work` waits for the device.
fn timed<T>(
    gpus: &Gpus,
    work: impl FnOnce() -> Result<T, Failure>,
) -> (Result<T, Failure>, Duration) {
    let (started, compiling) = (Instant::now(), gpus.usage().compile_time);
    (work(), started.elapsed().saturating_sub(gpus.usage().compile_time - compiling))
}

fn iterate(
    solver: &mut Solver,
    rhs: &Field,
    u: &mut Field,
    stop: Stop,
    console: &mut Console,
) -> Result<Report, Failure> {
    console.start_progress();
    solver.start(rhs, u, stop)?;
    loop {
        interrupt::check()?;
        let status = solver.advance().inspect_err(|error| {
            if let Error::NotConverged { iterations, error_estimate, .. } = error {
                console
                    .keys(json!({ "iterations": [iterations], "error_estimate": error_estimate }));
            }
        });
        match status? {
            Status::Converged(report) => return Ok(report),
            Status::Running(progress) => {
                console
                    .progress(progress.fraction, || format!("iteration {}", progress.iterations));
            }
        }
    }
}

fn announce(report: &Report, run: &str, console: &mut Console) {
    let Report { iterations, inner_iterations, residual, rhs_norm, .. } = *report;
    let true_residual = if residual > 0.0 { residual / rhs_norm } else { 0.0 };
    let is_at_floor = report.verdict == Verdict::RoundingFloor;
    let floor = if is_at_floor { ", which is all that rounding allows" } else { "" };
    report.fallback.iter().for_each(|reason| console.warn_of_fallback(reason));
    if let Some(iterations) = report.handed_over_at {
        console.warn(&format!(
            "after {iterations} iterations the residual was small, but the error may not have been; multigrid has \
             finished the solve"
        ));
    }
    console.line(format!(
        "{run}: after {iterations} iterations the residual is {true_residual:.2e} of the right-hand side{floor}"
    ));
    match (report.cycle, report.error_estimate) {
        (Some(cycle), Some(error)) => console.line(format!(
            "The {cycle} cycle estimates the error at {error:.1e} of the largest value"
        )),
        (None, Some(error)) => {
            console.line(format!("The estimated error is at most {error:.1e} of the largest value"))
        }
        (_, None) => {}
    }
    if report.dropped_mean.abs() > report.residual {
        console.line(format!(
            "A mean of {:.3e} was dropped from the right-hand side",
            report.dropped_mean
        ));
    }
    console.keys(json!({
        "cycle": report.cycle,
        "dropped_mean": report.dropped_mean,
        "error_estimate": report.error_estimate,
        "iterations": [iterations],
        "inner_iterations": [inner_iterations],
        "round_trips": report.round_trips,
        "true_residual": true_residual,
        "verdict": if is_at_floor { "rounding-floor" } else { "tolerance" },
    }));
}

fn announce_flow(
    operator: &Diffusion,
    u: &Field,
    has_held: bool,
    console: &mut Console,
) -> Result<(), Failure> {
    let (flow, axes) = (operator.flow(u)?, &Axis::ALL[..operator.grid().axes()]);
    let ends = |&axis: &Axis| {
        [(format!("{axis}-low"), flow.low(axis)), (format!("{axis}-high"), flow.high(axis))]
    };
    let sides: Vec<_> = axes.iter().flat_map(ends).collect();
    let open = sides.iter().filter(|(_, flow)| *flow != 0.0);
    let open: Vec<_> = open.map(|(side, flow)| format!("{flow:.6e} through {side}")).collect();
    if !open.is_empty() {
        console.line(format!("Out flows {}", open.join(", ")));
    }
    if has_held {
        console.line(format!("Into the held cells flows {:.6e}", flow.held));
    }
    let sides: serde_json::Map<_, _> =
        sides.into_iter().map(|(side, flow)| (side, json!(flow))).collect();
    console.keys(json!({ "flow": sides, "held_flow": has_held.then_some(flow.held) }));
    Ok(())
}
