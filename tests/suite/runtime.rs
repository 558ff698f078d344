//! Adapters, borrowed devices and memory.

use halocline::tealeaf::{Deck, RunOptions, Simulation};
use halocline::{Error, Gpus, Grid, Method, Precision, Preconditioner, Stop, wgpu};

use crate::devices::borrowed;
use crate::needs::needs;
use crate::solvers::{Case, METHODS, WITH_MULTIGRID, preconditioned};
use crate::{GPUS, noise};

#[test]
fn default_limits_are_enough_for_every_solver() {
    let gpus = borrowed(wgpu::Features::empty(), wgpu::Limits::default());
    let case = Case::new(&gpus, [45, 38], Precision::Single, 10.0, 100.0);
    for (method, preconditioner) in preconditioned(&WITH_MULTIGRID) {
        case.assert_solved_by(
            &mut case.solver(method, preconditioner),
            Stop::relative_to_rhs(1e-7),
            2e-5,
        );
    }
}

#[test]
fn dispatches_fold_when_an_axis_is_too_short() {
    let gpus = borrowed(
        wgpu::Features::empty(),
        wgpu::Limits { max_compute_workgroups_per_dimension: 9, ..Default::default() },
    );
    let case = Case::new(&gpus, [75, 59], Precision::Single, 10.0, 100.0);
    // A GPU's default blocking has more tiles than 9 x 9, which no real device is limited to.
    for (method, preconditioner) in
        [(Method::Cg, Preconditioner::None), (Method::Ppcg, Preconditioner::Block)]
    {
        case.assert_solved_by(
            &mut case.solver(method, preconditioner),
            Stop::relative_to_rhs(1e-7),
            2e-5,
        );
    }
}

#[test]
fn adapters_are_chosen_by_index_or_name() {
    let adapters = halocline::adapters();
    assert_eq!(Gpus::at(0).unwrap().adapters()[0].name, adapters[0].name);
    assert_eq!(
        Gpus::named(&adapters[0].name[1..6].to_uppercase()).unwrap().adapters()[0].name,
        adapters[0].name
    );
    for missing in [Gpus::at(adapters.len()), Gpus::named("no such card")] {
        let message = missing.unwrap_err().to_string();
        assert!(message.contains(&adapters[0].name), "{message}");
    }
}

#[test]
fn solving_creates_no_buffer_and_dropping_frees_them_all() {
    let gpus = Gpus::best().unwrap();
    for method in METHODS {
        let case = Case::new(&gpus, [45, 38], Precision::Double, 10.0, 100.0);
        let (mut solver, (b, mut u)) =
            (case.solver(method, Preconditioner::Diagonal), case.fields());
        let before = gpus.usage();
        solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12)).unwrap();
        assert_eq!(gpus.usage(), before, "{method}");
    }
    assert_eq!(gpus.usage().bytes, 0);
}

fn square_deck(side: usize) -> Deck {
    let text = format!(
        "*tea\nstate 1 density=1 energy=1\nx_cells={side} y_cells={side}\n\
         tl_use_ppcg reflective_boundary\ntl_preconditioner_type=jac_diag"
    );
    Deck::parse(text.as_bytes()).unwrap()
}

#[test]
fn the_hungriest_deck_takes_under_14_fields_or_5_more_if_emulated() {
    let gpus = Gpus::best().unwrap();
    let fields = if gpus.adapters()[0].f64 { 14 } else { 14 + 5 };
    let options = RunOptions::default().tuner(halocline::Tuner::new(halocline::Effort::Off));
    Simulation::new(&gpus, &square_deck(600), &options).unwrap();
    assert!(gpus.usage().peak_bytes <= fields * 600 * 600 * 8, "{:?}", gpus.usage());
}

#[test]
fn a_deck_too_large_is_refused_before_anything_is_allocated() {
    let gpus = Gpus::best().unwrap();
    let refused = Simulation::new(&gpus, &square_deck(100_000), &RunOptions::default());
    assert!(matches!(refused, Err(Error::TooLarge { .. })));
    assert_eq!(gpus.usage().buffers_created, 0);
}

/// One thread's poll can retire the work that another is waiting for.
#[test]
fn threads_can_wait_on_one_device_at_once() {
    needs!(Threads);
    let grid = Grid::new(&GPUS, [64, 64]).unwrap();
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let grid = &grid;
            scope.spawn(move || {
                let values = noise(seed, grid.cells());
                let field = grid.upload(&values).unwrap();
                (0..200).for_each(|_| assert_eq!(field.download().unwrap(), values));
            });
        }
    });
}
