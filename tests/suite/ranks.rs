//! The library and the command on several MPI ranks. A library test starts this binary under `mpirun`.

use std::fs;
use std::mem::ManuallyDrop;

use halocline::mpi::topology::{Color, SimpleCommunicator};
use halocline::mpi::traits::Communicator;
use halocline::mpi::{self, Threading};
use halocline::{Error, Gpus, Grid, HaloArray, Method, Precision, Preconditioner, Stop};
use serde_json::json;

use crate::command::{PROGRAM, Sandbox, assert_close, mpirun, read_npy};
use crate::needs::{first_or_all, usual_or_thorough};
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::problem::Problem;
use crate::solvers::Case;
use crate::{
    checkpoints, exchange, general, noise, npz, solve_cli, splits, stencils, transport_cli,
    transposes, water,
};

/// Runs the calling test again on `count` ranks, which then call `test`.
fn on_ranks(count: usize, test: impl FnOnce(&SimpleCommunicator)) {
    if std::env::var_os("HALOCLINE_TEST_IS_RANK").is_some() {
        // A rank that panics must end without waiting for the others.
        let universe =
            ManuallyDrop::new(mpi::initialize_with_threading(Threading::Serialized).unwrap().0);
        test(&universe.world());
        return drop(ManuallyDrop::into_inner(universe));
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = mpirun(count);
    command.env("HALOCLINE_TEST_IS_RANK", "1");
    let output =
        command.arg(std::env::current_exe().unwrap()).args([&name, "--exact", "--nocapture"]);
    let output = output.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && stdout.matches(" 1 passed").count() == count,
        "{stdout}{stderr}"
    );
}

#[test]
fn exchanges_between_ranks_give_the_padded_array() {
    on_ranks(3, |world| {
        exchange::assert_random_exchanges(
            &Gpus::for_ranks(world).unwrap(),
            usual_or_thorough(8, 50),
        );
        // All three transports in one plan.
        let own = (0..world.rank() % 2)
            .fold(Gpus::best().unwrap(), |gpus, _| gpus.and(&Gpus::best().unwrap()).unwrap());
        let gpus = own.across(world).unwrap();
        assert_eq!(gpus.adapters().len(), 4);
        exchange::assert_random_exchanges(&gpus, usual_or_thorough(6, 30));
    });
}

#[test]
fn transposes_between_ranks_give_the_global_array() {
    on_ranks(3, |world| {
        let gpus = Gpus::for_ranks(world).unwrap();
        transposes::assert_random_transposes(&gpus, usual_or_thorough(3, 20));
        let weighted = gpus.weighted(&[3.0, 1.0, 2.0]).unwrap();
        transposes::assert_random_transposes(&weighted, usual_or_thorough(2, 12));
        transposes::assert_whole_plans_are_timed(&gpus);
        transposes::assert_heat_decays_exactly(&gpus, [3, 1]);
        // All three transports in one plan.
        let own = (0..world.rank() % 2)
            .fold(Gpus::best().unwrap(), |gpus, _| gpus.and(&Gpus::best().unwrap()).unwrap());
        transposes::assert_random_transposes(&own.across(world).unwrap(), usual_or_thorough(2, 12));
    });
}

#[test]
fn arrays_work_together_on_three_ranks() {
    on_ranks(3, |world| {
        let gpus = Gpus::for_ranks(world).unwrap();
        crate::copies::assert_random_copies(&gpus, usual_or_thorough(6, 40));
        crate::arithmetic::assert_matches_the_host(&gpus, Precision::Double);
        crate::cell_kernels::assert_random_kernels(&gpus, usual_or_thorough(1, 12));
        crate::cell_kernels::assert_faces_are_written(&gpus, true);
        crate::grid_columns::assert_a_singular_column_is_named(&gpus);
        crate::stated_cuts::assert_ranks_keep_their_own_cells(&gpus);
    });
}

#[test]
fn solvers_and_stencils_are_right_on_two_ranks() {
    on_ranks(2, |world| {
        let gpus = Gpus::for_ranks(world).unwrap();
        crate::accuracy::assert_a_hidden_barrier_is_found(&gpus, [2, 1]);
        splits::assert_every_solver_is_right(&gpus, [2, 2]);
        stencils::assert_a_split_stencil_has_the_same_bits(&gpus, 3);
        water::assert_split_water_has_the_same_bits(&gpus, [2, 1]);
    });
}

#[test]
fn ranks_save_resume_and_keep_to_budgets_together() {
    on_ranks(2, |world| {
        let gpus = Gpus::for_ranks(world).unwrap();
        checkpoints::assert_resumes(&gpus, "tl_use_ppcg tl_ch_cg_presteps=5", &Default::default());
        let case = Case::new(&gpus, [45, 38], Precision::Double, 3e3, 100.0);
        let (mut solver, (b, mut u)) =
            (case.solver(Method::Cg, Preconditioner::None), case.fields());
        solver.start(&b, &mut u, Stop::relative_to_rhs(1e-12)).unwrap();
        // Only rank 0's budget counts.
        let budget = std::time::Duration::from_secs(100 * world.rank() as u64);
        assert!(
            (0..3).all(|_| matches!(solver.advance_for(budget), Ok(halocline::Status::Running(_))))
        );
        solver.cancel().unwrap();
        solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12)).unwrap();
        assert_close(&u.download().unwrap(), &case.answer(), 1e-9);
    });
}

#[test]
fn general_problems_are_solved_on_two_ranks() {
    on_ranks(2, |world| {
        general::assert_random_problems_are_solved(
            &[&Gpus::for_ranks(world).unwrap()],
            usual_or_thorough(1, 5),
        );
    });
}

#[test]
fn pieces_and_flows_are_followed_from_rank_to_rank() {
    on_ranks(3, |world| {
        let gpus = Gpus::for_ranks(world).unwrap();
        crate::advection::assert_a_winding_flow_is_followed(&gpus);
        // With this many walls some pieces are anchored, some span all ranks, and every rank has void cells.
        let porous = [
            (&[23, 19][..], 0.4, &[3, 2][..], [Neumann, Dirichlet]),
            (&[23, 19], 0.3, &[1, 3], [Neumann; 2]),
            (&[8, 7, 6], 0.62, &[2, 3, 2], [Neumann, Dirichlet]),
        ];
        for (extent, walls, split, ends) in first_or_all(2, porous) {
            let problem = general::rough(extent, &[ends, [Periodic; 2]], walls, 4).balanced();
            let grid = problem.grid(&gpus).subdomains(split).unwrap();
            let (_, u) = problem.solve(&grid, Method::Cg, 1e-13).unwrap();
            assert_close(&u, &problem.answer(), 1e-9);
        }

        let mut walled = Problem::poisson(&[12, 6], &[[Dirichlet, Neumann], [Neumann; 2]]);
        walled.k.chunks_mut(12).for_each(|row| row[6] = 0.0);
        let mut walled = walled.balanced();
        walled.f[71] += 15.0;
        let grid = walled.grid(&gpus).subdomains([3, 2]).unwrap();
        match walled.solve(&grid, Method::Cg, 1e-10) {
            Err(Error::Unbalanced { cell, cells: 30, mean, .. }) if cell == [7, 0] => {
                assert_close(&[mean], &[0.5], 1e-13);
            }
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn rough_problems_are_solved_on_three_ranks() {
    on_ranks(3, |world| crate::rough::assert_splits_cost_little(&Gpus::for_ranks(world).unwrap()));
}

#[test]
fn solve_reads_and_saves_on_the_lead() {
    let sandbox = Sandbox::new();
    let problem = solve_cli::problem_in(&sandbox, &[31, 24], Default::default());
    let arguments = format!("{} --solver cg --save all.npz", solve_cli::ARGUMENTS);
    sandbox.json_on_ranks(3, &solve_cli::words(&arguments), 0);
    let ((_, u), (saved, _)) =
        (read_npy(&sandbox.path("u.npy")), npz::read(&sandbox.path("all.npz")));
    assert_close(&u, &problem.answer(), 1e-9);
    assert_eq!(saved["u"].1, u);
    for (axis, name, shape) in [(0, "flux_x", [24, 32]), (1, "flux_y", [25, 31])] {
        assert_eq!(saved[name].0, shape);
        assert_close(&saved[name].1, &problem.fluxes(&u, axis), 1e-11);
    }
    let bench = "bench solve --problem in.npz --boundary all=dirichlet";
    assert_eq!(sandbox.json_on_ranks(2, &solve_cli::words(bench), 0)["rows"][0]["verified"], true);
    let unbalanced =
        sandbox.json_on_ranks(2, &["solve", "in.npz", "--save", "u.npy", "--solver", "cg"], 2);
    assert!(unbalanced["error"].to_string().contains("does not balance"), "{unbalanced}");
}

#[test]
fn widths_held_cells_and_a_flow_are_solved_on_three_ranks() {
    let sandbox = Sandbox::new();
    let problem = transport_cli::problem_in(&sandbox);
    let arguments = format!("solve in.npz {} --save u.npy", transport_cli::OPTIONS);
    let json = sandbox.json_on_ranks(3, &solve_cli::words(&arguments), 0);
    let (_, u) = read_npy(&sandbox.path("u.npy"));
    assert_close(&u, &problem.answer(), 1e-8);
    transport_cli::assert_flows(&json, &problem.flow(&u));
}

#[test]
fn the_caller_s_communicator_is_used_and_ranks_hold_only_their_parts() {
    on_ranks(3, |world| {
        // Two ranks work together, and the third by itself.
        let own = world.split_by_color(Color::with_value(world.rank() / 2)).unwrap();
        let gpus = Gpus::for_ranks(&own).unwrap();
        let grid = Grid::new(&gpus, [400, 400]).unwrap();
        assert_eq!((gpus.rank(), grid.parts().len()), (own.rank() as usize, own.size() as usize));
        let (values, mut field) = (noise(own.size() as u64, grid.cells()), grid.zeros().unwrap());
        assert!(gpus.usage().bytes < grid.field_bytes() / own.size() as u64 * 11 / 10);
        field.scatter(if gpus.rank() == 0 { &values } else { &[] }).unwrap();
        assert_close(&[field.sum().unwrap()], &[values.iter().sum()], 1e-13);
        assert!(field.gather().unwrap() == (gpus.rank() == 0).then_some(values));
    });
}

#[test]
fn a_failure_on_one_rank_reaches_all() {
    on_ranks(3, |world| {
        for (way, words) in [("abort", "out of coffee"), ("leave", "it left"), ("device", "device")]
        {
            let gpus = Gpus::for_ranks(world).unwrap();
            let case = Case::new(&gpus, [45, 38], Precision::Double, 10.0, 100.0);
            let (mut solver, (b, mut u)) =
                (case.solver(Method::Cg, Preconditioner::None), case.fields());
            match (world.rank(), way) {
                (1, "abort") => gpus.abort("out of coffee"),
                (1, "leave") => continue,
                (1, _) => {
                    HaloArray::<f32>::new(&case.grid, [0, 0]).unwrap().buffers()[0].device.destroy()
                }
                _ => {}
            }
            let error = solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12)).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
            assert!(world.rank() == 1 || matches!(error, Error::Rank { rank: 1, .. }), "{error}");
        }
    });
}

#[test]
fn the_lead_alone_writes_and_prints() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("tea.in"), splits::DECK).unwrap();
    sandbox.json(&["run", "--out", "one", "--save", "one/u.npy"], 0);
    let json = sandbox.json_on_ranks(4, &["run", "--out", "four", "--save", "four/u.npy"], 0);
    assert_eq!(
        (json["adapters"].as_array().unwrap().len(), &json["subdomains"]),
        (4, &json!([2, 2, 1]))
    );
    let [one, four] = ["one", "four"].map(|folder| {
        let files =
            fs::read_dir(sandbox.path(folder)).unwrap().map(|file| file.unwrap().file_name());
        let files: std::collections::BTreeSet<_> = files.collect();
        (files, read_npy(&sandbox.path(folder).join("u.npy")).1)
    });
    assert_eq!(four.0, one.0);
    assert_close(&four.1, &one.1, 1e-12);

    let dealt = ["run", "--adapter", "0", "--adapter", "0", "--adapter", "0"];
    assert_eq!(sandbox.json_on_ranks(2, &dealt, 0)["adapters"].as_array().unwrap().len(), 3);
    let bench = sandbox.json_on_ranks(2, &["bench", "halo", "--size", "30x20"], 0);
    assert_eq!(bench["rows"][0]["verified"], true);
}

#[test]
fn every_rank_ends_with_the_first_real_failure() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("tea.in"), splits::DECK).unwrap();
    fs::write(sandbox.path("short.in"), splits::DECK.replace("tl_eps", "tl_max_iters=2 tl_eps"))
        .unwrap();
    fs::write(sandbox.path("empty.in"), "").unwrap();
    for (arguments, status, words) in [
        ("run empty.in", 2, "empty.in: "),
        ("run missing.in", 2, "missing.in: cannot read the deck"),
        ("run --subdomains 1x30", 2, "29 cells along y"),
        ("run --frobnicate", 2, "unexpected argument"),
        ("run --adapter 0 --adapter nothing", 2, "rank 1: no adapter matches"),
        ("run --out tea.in/folder", 1, "cannot write"),
        ("run short.in", 3, "step 1: no convergence"),
    ] {
        let json = sandbox.json_on_ranks(2, &arguments.split(' ').collect::<Vec<_>>(), status);
        assert!(json["error"].as_str().unwrap().starts_with(words), "{json}");
    }
}

#[test]
fn a_dump_that_the_lead_cannot_write_stops_all_ranks() {
    let sandbox = Sandbox::with_keywords("tl_use_cg visit_frequency=1");
    fs::create_dir_all(sandbox.path("tea.00001.00001.vtk/taken")).unwrap();
    let json = sandbox.json_on_ranks(2, &["run"], 1);
    assert!(
        json["error"].as_str().unwrap().starts_with("cannot write") && json["steps"] == 1,
        "{json}"
    );
}

#[test]
fn ranks_may_differ_in_their_adapter_alone() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("tea.in"), splits::DECK).unwrap();
    let json_of = |[first, second]: [&str; 2], status| {
        let mut command = mpirun(1);
        command.arg(PROGRAM).args(first.split(' ')).args(["--json", ":", "-n", "1"]);
        command.arg(PROGRAM).args(second.split(' '));
        Sandbox::json_of(sandbox.enter(&mut command), status)
    };
    for second in ["run --frobnicate", "run --solver cg", "bench", "run --adapter 0"] {
        let json = json_of(["run", second], 2);
        assert!(json["error"].to_string().contains("rank 1: its arguments differ"), "{json}");
    }
    let json = json_of(["run --adapter 0", "run --adapter 00"], 0);
    assert_eq!(json["adapters"].as_array().unwrap().len(), 2);
}

#[test]
fn another_mpi_s_launcher_is_refused() {
    let sandbox = Sandbox::with_keywords("tl_use_cg");
    // Each MPI takes no notice of what the other's launcher sets.
    let library = mpi::environment::library_version().unwrap();
    let (name, size, rank) = match library.contains("Open MPI") {
        true => ("Open MPI", "PMI_SIZE", "PMI_RANK"),
        false => ("MPICH", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    };
    let mut command = sandbox.command(&["run"]);
    let error = Sandbox::json_of(command.envs([(size, "2"), (rank, "1")]), 2)["error"].to_string();
    assert!(error.contains("2 processes were launched") && error.contains(name), "{error}");
    assert_eq!(sandbox.files(), ["tea.in"]);
}
