//! `halocline tune`: times the variants of kernels ahead of a run, and reports on each.

use std::sync::mpsc;

use halocline::tealeaf::Simulation;
use halocline::tune::{Candidate, Tuning};
use halocline::{Effort, Gpus, Tuner};
use serde_json::{Value, json};

use crate::arguments::Tune;
use crate::bench::{self, Harness, joined};
use crate::console::Console;
use crate::failure::Failure;
use crate::output::{Output, check_distinct};
use crate::ranks::Ranks;
use crate::{devices, run};

pub fn run(arguments: &Tune, ranks: &Ranks, console: &mut Console) -> Result<(), Failure> {
    let device = &arguments.bench.device;
    if device.effort() == Effort::Off {
        return Err(Failure::input("`--tune off` times nothing; use `quick` or `full`"));
    }
    let export = arguments.export.as_deref().filter(|_| ranks.is_lead());
    let files = [("the deck", &arguments.deck), ("the export", &arguments.export)];
    check_distinct(
        &files
            .iter()
            .filter_map(|(role, path)| Some((*role, path.as_deref()?)))
            .collect::<Vec<_>>(),
    )?;
    // A path that cannot be written should cost a moment, and not the run.
    export.map(Output::create).transpose()?;
    let (sender, tunings) = mpsc::channel();
    let tuner = device.tuner()?.afresh().observer(move |tuning| drop(sender.send(tuning.clone())));
    let gpus = devices::open(device, ranks, console)?;
    gpus.adapters().iter().for_each(|adapter| console.line(adapter));

    let outcome = tune(arguments, &gpus, ranks, &tuner, console);
    let tunings: Vec<_> = tunings.try_iter().collect();
    tunings.iter().for_each(|tuning| print(tuning, console));
    let described: Vec<_> = tunings.iter().map(described).collect();
    console.keys(json!({ "adapters": gpus.adapters(), "tunings": described }));
    outcome?;
    if tunings.is_empty() {
        console.warn(if gpus.adapters()[0].fxc && device.effort() == Effort::Quick {
            "nothing was timed: FXC compiles too slowly for quick tuning; put DXC's dxcompiler.dll \
             beside the program, or use `--tune full`"
        } else {
            "nothing was timed: these kernels have no variants, --choices has settled them, or the \
             devices are of different kinds"
        });
    }
    export.map_or(Ok(()), |path| {
        Output::write(path, |file| file.write_all(tuner.export().as_bytes()))
    })
}

fn tune(
    arguments: &Tune,
    gpus: &Gpus,
    ranks: &Ranks,
    tuner: &Tuner,
    console: &mut Console,
) -> Result<(), Failure> {
    let (bench, tuner) = (&arguments.bench, tuner.clone());
    let Some(path) = &arguments.deck else {
        let harness = Harness { gpus, ranks, arguments: bench, tuner, is_timed: false };
        return bench::measure_all(&harness, console, &mut Vec::new());
    };
    let deck = run::open_deck(path, ranks, console)?;
    let options =
        run::options(&deck, arguments.solver, bench.cycle, &bench.subdomains, &bench.device, tuner);
    Ok(Simulation::new(gpus, &deck, &options).map(drop)?)
}

/// As `bench` writes it.
fn size_of_problem(Tuning { extent, .. }: &Tuning) -> String {
    joined(if extent[2] == 1 { &extent[..2] } else { extent })
}

fn print(tuning: &Tuning, console: &mut Console) {
    let Tuning { kernel, precision, candidates, chosen, .. } = tuning;
    console.line(format!("\n{kernel} at {} in {precision} precision", size_of_problem(tuning)));
    let width = candidates.iter().map(|it| it.variant.len()).max().unwrap_or_default();
    console.line(format!("  {:width$}          ms     GB/s  spread", "variant"));
    for (index, Candidate { variant, outcome, .. }) in candidates.iter().enumerate() {
        let mark = if *chosen == Some(index) { '*' } else { ' ' };
        console.line(match outcome {
            Ok(timing) => format!(
                "{mark} {variant:width$}  {:10.4} {:8.1} {:5.1} %",
                1e3 * timing.seconds,
                timing.bytes_per_second / 1e9,
                100.0 * (timing.max_seconds - timing.min_seconds) / timing.seconds,
            ),
            Err(rejection) => format!("{mark} {variant:width$}  rejected: {rejection}"),
        });
    }
}

fn described(tuning: &Tuning) -> Value {
    let candidate = |Candidate { variant, outcome, .. }: &Candidate| {
        let timing = outcome.as_ref().ok();
        json!({
            "variant": variant,
            "ms": timing.map(|timing| 1e3 * timing.seconds),
            "ms_min": timing.map(|timing| 1e3 * timing.min_seconds),
            "ms_max": timing.map(|timing| 1e3 * timing.max_seconds),
            "gb_s": timing.map(|timing| timing.bytes_per_second / 1e9),
            "rejected": outcome.as_ref().err().map(ToString::to_string),
        })
    };
    json!({
        "kernel": tuning.kernel,
        "size": size_of_problem(tuning),
        "precision": tuning.precision,
        "chosen": tuning.chosen.map(|index| &tuning.candidates[index].variant),
        "candidates": tuning.candidates.iter().map(candidate).collect::<Vec<_>>(),
    })
}
