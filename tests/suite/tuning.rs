//! The tuner as users meet it: with kernels of their own, and by `halocline tune`.

use std::fs;
use std::sync::mpsc;

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::tune::{Rejection, Subject, Trial, Workgroup, Workload};
use halocline::{Effort, Method, Precision, Solver, SolverOptions, Stop, Tuner, wgpu};

use crate::GPUS;
use crate::column_twin::TridiagonalSample;
use crate::command::{Sandbox, assert_close};
use crate::devices::borrowed;
use crate::needs::{first_or_all, needs};
use crate::problem::{Kind, Problem};
use crate::solve_cli::words;

#[path = "../../examples/tune_own_kernel.rs"]
#[expect(dead_code, reason = "the example's main")]
mod own_kernel;

#[test]
fn a_user_s_faster_but_wrong_variant_loses() {
    let (sender, tunings) = mpsc::channel();
    let tuner = Tuner::new(Effort::Full)
        .cache_dir(None)
        .observer(move |it| sender.send(it.clone()).unwrap());
    let choose =
        |tuner: &Tuner| tuner.choose(&GPUS, own_kernel::Scramble::new(&GPUS).unwrap()).unwrap();
    let chosen = choose(&tuner);
    assert_eq!(chosen.rounds, 64);
    let outcomes: Vec<_> =
        tunings.recv().unwrap().candidates.into_iter().map(|it| it.outcome).collect();
    assert!(
        matches!(
            outcomes[..],
            [Err(Rejection::Wrong), Ok(_), Ok(_), Ok(_), Err(Rejection::TooLarge(_))]
        ),
        "{outcomes:?}"
    );
    let shipped = Tuner::new(Effort::Off).with_choices(&tuner.export()).unwrap();
    assert_eq!(choose(&shipped).to_string(), chosen.to_string());
}

#[test]
fn tune_reports_each_candidate_and_its_export_is_obeyed() {
    let (sandbox, kernel) = (Sandbox::new(), ["permute", "--size", "40x24"]);
    let json = sandbox.json(&[&["tune"], &kernel[..], &["--export", "choices.json"]].concat(), 0);
    let tuning = &json["tunings"][0];
    let (chosen, candidates) =
        (tuning["chosen"].as_str().unwrap(), tuning["candidates"].as_array().unwrap());
    assert!(
        candidates.iter().all(|it| it["gb_s"].is_f64() != it["rejected"].is_string()),
        "{tuning}"
    );
    assert!(
        candidates
            .iter()
            .any(|it| it["variant"] == chosen && it["ms_min"].as_f64() <= it["ms"].as_f64())
    );

    let other = candidates
        .iter()
        .map(|it| it["variant"].as_str().unwrap())
        .skip(1)
        .find(|it| *it != chosen)
        .unwrap();
    let path = sandbox.path("choices.json");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(chosen, other)).unwrap();
    let bench = [&["bench"], &kernel[..], &["--tune", "off", "--choices", "choices.json"]].concat();
    assert!(sandbox.json(&bench, 0)["rows"][0]["variant"].as_str().unwrap().ends_with(other));

    fs::write(&path, "{").unwrap();
    assert!(
        sandbox.json(&bench, 2)["error"]
            .to_string()
            .contains("choices.json: the tuning choices are damaged")
    );
    assert!(
        sandbox.json(&["tune", "--tune", "off"], 2)["error"].to_string().contains("times nothing")
    );
}

#[test]
fn tune_takes_a_deck() {
    let sandbox = Sandbox::new();
    let deck = "*tea\nstate 1 density=1 energy=1\nx_cells=40\ny_cells=30\nend_step=1\ntl_use_cg\n*endtea\n";
    fs::write(sandbox.path("tea.in"), deck).unwrap();
    let tuning = &sandbox.json(&words("tune --deck tea.in --export all.json"), 0)["tunings"][0];
    assert_eq!(tuning["size"], "40x30");
    assert_eq!(sandbox.json(&["run"], 0)["variant"], tuning["chosen"]);
    sandbox.json(&words("tune permute --size 8x8 --choices all.json --export all.json"), 0);
    let all = sandbox.text("all.json");
    assert!(all.contains("cg/none") && all.contains("transpose/"), "{all}");
    sandbox.assert_fails(
        &words("tune --deck tea.in --export tea.in"),
        2,
        "both the deck and the export",
    );
}

#[test]
fn a_user_s_kernel_that_cannot_run_is_never_chosen() {
    struct Broken;
    impl Trial for Broken {
        type Variant = String;

        fn subject(&self) -> Subject {
            Subject::new("broken", "", halocline::Precision::Single, [1; 3])
        }

        fn candidates(&self) -> Vec<(String, Workgroup)> {
            vec![("only".to_owned(), Workgroup::default())]
        }

        fn verify(&mut self, _: String) -> halocline::Result<bool> {
            Err(halocline::Error::Invalid("out of coffee".to_owned()))
        }

        fn workload(&mut self, _: String) -> halocline::Result<Workload> {
            unreachable!("it is not verified")
        }
    }
    crate::fields::assert_invalid(
        Tuner::new(Effort::Full).cache_dir(None).choose(&GPUS, Broken),
        "out of coffee",
    );
}

/// A device that is granted no f64 counts as another kind.
#[test]
fn adapters_of_different_kinds_are_each_tuned_and_work_together() {
    needs!(F64);
    let gpus = GPUS.and(&borrowed(wgpu::Features::empty(), wgpu::Limits::default())).unwrap();
    let (sender, tunings) = mpsc::channel();
    let tuner = Tuner::new(Effort::Quick).afresh().cache_dir(None);
    let tuner = tuner.observer(move |it| sender.send(it.chosen.is_some()).unwrap());
    let assert_both_tuned = || {
        let tuned: Vec<_> = tunings.try_iter().collect();
        assert_eq!(tuned, [true; 2]);
    };

    let problem = Problem::poisson(&[40, 30], &[[Kind::Dirichlet; 2]]);
    let grid = problem.grid(&gpus);
    let (operator, b) = (problem.builder(&grid).build().unwrap(), grid.upload(&problem.f).unwrap());
    for method in first_or_all(1, [Method::Multigrid, Method::Cg]) {
        let (options, mut u) =
            (SolverOptions::new(method).tuner(tuner.clone()), grid.zeros().unwrap());
        Solver::new(&operator, &options)
            .unwrap()
            .solve(&b, &mut u, Stop::relative_to_rhs(1e-11))
            .unwrap();
        assert_close(&u.download().unwrap(), &problem.answer(), 1e-9);
        assert_both_tuned();
    }

    let (sample, mut answer) =
        (TridiagonalSample::new(9, 300, Order::ColumnFastest), vec![0.0; 2700]);
    let mut systems =
        Tridiagonal::new(&Columns::new(&gpus, 9, 300).unwrap().tuner(tuner), Order::ColumnFastest)
            .unwrap();
    systems.set_matrix(&sample.lower, &sample.diagonal, &sample.upper).unwrap();
    let (rhs, mut solution) = (systems.upload(&sample.rhs).unwrap(), systems.zeros().unwrap());
    systems
        .factor_and_solve(&rhs, &mut solution)
        .and_then(|()| solution.download_into(&mut answer))
        .unwrap();
    assert!(sample.is_solved_by(&answer, Precision::Double));
    assert_both_tuned();
}
