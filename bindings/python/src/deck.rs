//! A TeaLeaf deck, from its text to its last step.

use halocline::tealeaf::{Deck, RunOptions, Simulation, Tick};
use numpy::PyArray1;
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{Signals, on_device};
use crate::devices::{Gpus, Tuner};
use crate::failure::Result;
use crate::names;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    solver: Option<String>,
    cycle: String,
    precision: String,
    subdomains: Option<Vec<usize>>,
}

/// The temperature and the density, x fastest, and the rest as JSON.
#[pyfunction]
pub fn run_deck<'py>(
    py: Python<'py>,
    gpus: &Gpus,
    tuner: &Tuner,
    text: &[u8],
    options: Options,
) -> Result<([Bound<'py, PyArray1<f64>>; 2], String)> {
    let mut chosen = RunOptions::default()
        .cycle(names::cycle(&options.cycle)?)
        .precision(names::precision(&options.precision)?)
        .tuner(tuner.0.clone());
    if let Some(name) = &options.solver {
        chosen = chosen.method(names::method(name)?);
    }
    let chosen = options.subdomains.iter().fold(chosen, RunOptions::subdomains);
    let (fields, rest) = on_device(py, || {
        let deck = Deck::parse(text)?;
        let mut simulation = Simulation::new(&gpus.0, &deck, &chosen)?;
        let (mut iterations, mut signals) = (Vec::new(), Signals::new());
        while !simulation.is_finished() {
            signals.check()?;
            if let Tick::Stepped(step) = simulation.advance()? {
                iterations.push(step.report.iterations);
            }
        }
        let summary = simulation.summary()?;
        let warnings = [deck.warnings(), &simulation.warnings()].concat();
        let rest = json!({
            "extent": deck.extent(),
            "time": simulation.time(),
            "iterations": iterations,
            "summary": summary,
            "test_problem": simulation.test_problem(&summary),
            "warnings": warnings,
        });
        Ok(([simulation.temperature().download()?, simulation.density().download()?], rest))
    })?;
    Ok((fields.map(|values| PyArray1::from_vec(py, values)), rest.to_string()))
}
