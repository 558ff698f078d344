//! Runs that are saved, broken off and resumed.

use std::fs;

use halocline::stencil::{Scheme, Stencil};
use halocline::tealeaf::{Deck, RunOptions, Simulation, Tick};
use halocline::{Boundary, Error, Gpus, Grid, Precision, Sides};

use crate::command::{Sandbox, assert_close};
use crate::decks::{DECK, direct_answer};
use crate::fields::assert_invalid;
use crate::water::{basin, state_of};
use crate::{GPUS, TWO_GPUS};

pub fn deck(keywords: &str) -> Deck {
    Deck::parse(DECK.replace("{}", keywords).as_bytes()).unwrap()
}

fn hotter() -> Deck {
    Deck::parse(DECK.replace("energy=20.0", "energy=21.0").replace("{}", "").as_bytes()).unwrap()
}

fn finished(mut simulation: Simulation) -> Vec<f64> {
    while !simulation.is_finished() {
        simulation.advance().unwrap();
    }
    simulation.temperature().download().unwrap()
}

/// Saves at every tick, so also in the middle of steps.
pub fn assert_resumes(gpus: &Gpus, keywords: &str, options: &RunOptions) {
    let (sandbox, deck) = (Sandbox::new(), deck(keywords));
    let mut unbroken = Simulation::new(gpus, &deck, options).unwrap();
    while !unbroken.is_finished() {
        let is_whole = matches!(unbroken.advance().unwrap(), Tick::Stepped(_));
        unbroken
            .save_checkpoint(sandbox.path(&format!("{} {is_whole}", unbroken.steps())))
            .unwrap();
    }
    let expected = finished(unbroken);
    for name in ["0 false", "1 true", "2 false", "3 true"] {
        let resumed = Simulation::resume(gpus, &deck, options, sandbox.path(name)).unwrap();
        assert!(name.starts_with(&resumed.steps().to_string()));
        assert!(finished(resumed) == expected, "{keywords} from {name}");
    }
}

#[test]
fn every_solver_resumes_to_the_same_bits() {
    let accelerated = "tl_ch_cg_presteps=5 tl_preconditioner_type=jac_diag";
    for solver in ["tl_use_cg", "tl_use_chebyshev", "tl_use_ppcg"] {
        assert_resumes(&GPUS, &format!("{solver} {accelerated}"), &RunOptions::default());
    }
    let options =
        RunOptions::default().method(halocline::Method::Multigrid).precision(Precision::Single);
    assert_resumes(&TWO_GPUS, "", &options);
}

#[test]
fn a_run_goes_on_with_another_split_solver_and_end_but_no_other_problem() {
    let (sandbox, tight) = (Sandbox::new(), "tl_eps=1e-14");
    let (path, options) = (sandbox.path("new folder/saved"), RunOptions::default());
    let mut first =
        Simulation::new(&GPUS, &deck(&format!("tl_use_ppcg {tight}")), &options).unwrap();
    while first.steps() < 2 {
        first.advance().unwrap();
    }
    first.save_checkpoint(&path).unwrap();
    let split = options.clone().subdomains([3, 2]);
    let longer = deck(&format!("tl_use_cg end_step=5 {tight}"));
    let resumed = Simulation::resume(&TWO_GPUS, &longer, &split, &path).unwrap();
    assert_close(&finished(resumed), &direct_answer(5, false).1, 1e-11);

    let resume = |keywords, path| Simulation::resume(&GPUS, &deck(keywords), &options, path);
    let block = "state 4 density=1 energy=1 geometry=rectangle xmin=0 xmax=1 ymin=1 ymax=2";
    for change in ["initial_timestep=0.01", "xmax=4", block] {
        assert_invalid(resume(change, &path), "other bounds, densities or time step");
    }
    assert_invalid(Simulation::resume(&GPUS, &hotter(), &options, &path), "other energies");
    assert_invalid(resume("x_cells=41", &path), "on 40 x 30 x 1 cells, and this is");
    let (whole, other) = (fs::read(&path).unwrap(), sandbox.path("other"));
    assert_invalid(resume("", &other), "cannot resume from");
    let later = [b"halocline checkpoint 2", &whole[22..]].concat();
    for (bytes, words) in [
        (&whole[..900], "cut short"),
        (&later, "format \"2\""),
        (DECK.as_bytes(), "not a checkpoint"),
    ] {
        fs::write(&other, bytes).unwrap();
        assert_invalid(resume("", &other), words);
    }
    assert!(matches!(first.save_checkpoint(sandbox.path("")), Err(Error::Write { .. })));
}

/// Every later release must go on reading these.
#[test]
fn format_1_is_read() {
    let sandbox = Sandbox::new();
    let write = |name: &str, bytes: &[u8]| {
        fs::write(sandbox.path(name), bytes).map(|()| sandbox.path(name)).unwrap()
    };
    let path = write("deck", include_bytes!("../stored/tealeaf-1.checkpoint"));
    let resume =
        |deck: &Deck| Simulation::resume(&GPUS, deck, &RunOptions::default(), &path).unwrap();
    assert!(resume(&hotter()).warnings()[0].contains("other energies"));
    let resumed = resume(&deck("tl_use_ppcg tl_eps=1e-14"));
    assert_eq!((resumed.steps(), resumed.time(), resumed.warnings()), (2, 0.04, vec![]));
    assert_close(&finished(resumed), &direct_answer(3, false).1, 1e-11);

    let stencil = Stencil::new("fn update() -> State { return at(0) + dt * params.rate; }");
    let stencil = stencil.variable("u", Sides::all(Boundary::Neumann)).parameter("rate", 0.0);
    let mut simulator =
        stencil.build(&Grid::new(&GPUS, [3]).unwrap().precision(Precision::Single)).unwrap();
    simulator
        .load_checkpoint(write("stencil", include_bytes!("../stored/stencil-1.checkpoint")))
        .unwrap();
    simulator.run(1).unwrap();
    assert_eq!(
        (simulator.steps(), simulator.time(), simulator.download("u").unwrap()),
        (5, 2.5, vec![4.0, 5.0, 6.0])
    );

    simulator.save_checkpoint(sandbox.path("new")).unwrap();
    let wider = Grid::new(&GPUS, [3]).unwrap().precision(Precision::Single).spacing([2.0]);
    assert_invalid(
        stencil.build(&wider).unwrap().load_checkpoint(sandbox.path("new")),
        "its spacing is [1.0], not [2.0]",
    );
}

#[test]
fn a_stencil_resumes_to_the_same_bits_on_another_split() {
    let (sandbox, (mut unbroken, _)) = (Sandbox::new(), basin(&GPUS, Scheme::Kp07, [1, 1]));
    unbroken.run(7).unwrap();
    unbroken.save_checkpoint(sandbox.path("saved")).unwrap();
    let (mut resumed, _) = basin(&TWO_GPUS, Scheme::Kp07, [2, 3]);
    resumed.run(1).unwrap();
    resumed.load_checkpoint(sandbox.path("saved")).unwrap();
    let [expected, got] = [unbroken, resumed].map(|mut water| {
        water.run(9).unwrap();
        (water.steps(), water.time(), state_of(&water))
    });
    assert!(got == expected && got.0 == 16);
}

#[test]
fn a_step_that_fails_is_undone() {
    let mut simulation =
        Simulation::new(&GPUS, &deck("tl_use_cg tl_max_iters=3"), &RunOptions::default()).unwrap();
    let state = |simulation: &Simulation| {
        (simulation.summary().unwrap(), simulation.temperature().download().unwrap())
    };
    let before = state(&simulation);
    for _ in 0..2 {
        let error = std::iter::repeat_with(|| simulation.advance()).find_map(Result::err);
        assert!(
            matches!(error, Some(Error::NotConverged { .. })) && state(&simulation) == before,
            "{error:?}"
        );
    }
}
