//! Whole decks against a direct solve of TeaLeaf's equations.

use halocline::tealeaf::{Deck, RunOptions, Simulation, Step, Tick};
use halocline::{Method, Precision};

use crate::GPUS;
use crate::command::{Sandbox, assert_close, read_npy};
use crate::direct::Matrix;
use crate::problem::{Kind, Problem};

pub const NX: usize = 40;
pub const NY: usize = 30;

/// A block in one corner and a disc, on cells of 0.1 x 0.05. Solver keywords go at `{}`.
pub const DECK: &str = "*tea
state 1 density=4.0 energy=0.25
state 2 density=0.5 energy=20.0 geometry=rectangle xmin=-1.0 xmax=0.0 ymin=0.0 ymax=0.5
state 3 density=25.0 energy=0.5 geometry=circle xmin=1.5 ymin=0.75 radius=0.4
x_cells=40
y_cells=30
xmin=-1.0
xmax=3.0
ymax=1.5
initial_timestep=0.02
end_step=3
{}
*endtea
";

/// The density, and u after `steps` steps.
pub fn direct_answer(steps: usize, inverse_density: bool) -> (Vec<f64>, Vec<f64>) {
    let (density, mut u): (Vec<f64>, Vec<f64>) = (0..NX * NY)
        .map(|i| {
            let (x, y) = (-0.95 + 0.1 * (i % NX) as f64, 0.025 + 0.05 * (i / NX) as f64);
            match ((x - 1.501).hypot(y - 0.7505) <= 0.4, x < 0.0 && y < 0.5) {
                (true, _) => (25.0, 12.5),
                (_, true) => (0.5, 10.0),
                _ => (4.0, 1.0),
            }
        })
        .unzip();
    let w = |i: usize| if inverse_density { 1.0 / density[i] } else { density[i] };
    let matrix = Matrix::new(NX, vec![1.0; NX * NY], |a, b, axis| {
        (w(a) + w(b)) / (2.0 * w(a) * w(b)) * 0.02 / [0.01, 0.0025][axis]
    });
    (0..steps).for_each(|_| u = matrix.solve(&u));
    (density, u)
}

fn run(keywords: &str, options: &RunOptions) -> (Simulation, Vec<Step>) {
    println!("{keywords}");
    run_deck(&DECK.replace("{}", keywords), options)
}

fn run_deck(text: &str, options: &RunOptions) -> (Simulation, Vec<Step>) {
    let deck = Deck::parse(text.as_bytes()).unwrap();
    assert_eq!(deck.warnings(), [""; 0]);
    let (mut simulation, mut steps) = (Simulation::new(&GPUS, &deck, options).unwrap(), Vec::new());
    while !simulation.is_finished() {
        if let Tick::Stepped(step) = simulation.advance().unwrap() {
            steps.push(step);
        }
    }
    (simulation, steps)
}

fn temperature(keywords: &str) -> Vec<f64> {
    run(keywords, &RunOptions::default()).0.temperature().download().unwrap()
}

#[test]
fn mirrored_walls_and_preconditioners_change_no_answer() {
    let (_, expected) = direct_answer(3, false);
    for solver in ["jacobi", "cg", "chebyshev", "ppcg"] {
        for more in [
            "",
            "reflective_boundary tl_preconditioner_type jac_diag",
            "reflective_boundary tl_preconditioner_type jac_block",
        ] {
            let keywords = format!("tl_use_{solver} tl_eps=1e-15 tl_max_iters=10000 {more}");
            assert_close(&temperature(&keywords), &expected, 1e-11);
        }
    }
}

#[test]
fn the_command_runs_a_deck_with_bicgstab() {
    let sandbox = Sandbox::with_keywords("tl_use_cg tl_eps=1e-15");
    let json = sandbox.json(&["run", "--solver", "bicgstab", "--save", "u.npy"], 0);
    assert!(json["solver"] == "bicgstab" && json["steps"] == 3, "{json}");
    assert_close(&read_npy(&sandbox.path("u.npy")).1, &direct_answer(3, false).1, 1e-9);
}

#[test]
fn inverse_density_and_the_summary_follow_the_equations() {
    let (density, u) = direct_answer(3, true);
    let (simulation, _) =
        run("tl_use_cg tl_eps=1e-14 tl_coefficient_inverse_density", &RunOptions::default());
    assert_close(&simulation.temperature().download().unwrap(), &u, 1e-11);
    let summary = simulation.summary().unwrap();
    let weighted: f64 = density.iter().zip(&u).map(|(density, u)| density * u).sum();
    let sums = [1200.0, density.iter().sum(), u.iter().sum(), weighted];
    for (got, sum) in
        [summary.volume, summary.mass, summary.energy, summary.u].into_iter().zip(sums)
    {
        assert_close(&[got], &[0.005 * sum], 1e-11);
    }
}

#[test]
fn single_precision_and_auto_solve_a_deck_that_asks_for_too_much() {
    let (_, expected) = direct_answer(3, false);
    for method in [Method::Auto, Method::Jacobi, Method::Cg, Method::Chebyshev, Method::Ppcg] {
        let options = RunOptions::default().method(method).precision(Precision::Single);
        let (simulation, _) = run("tl_eps=1e-15 tl_max_iters=10000", &options);
        assert_close(&simulation.temperature().download().unwrap(), &expected, 2e-5);
    }
}

#[test]
fn a_3_d_deck_follows_the_equations() {
    let deck = "*tea
        state 1 density=4 energy=0.25
        state 2 density=0.5 energy=20 geometry=cuboid xmax=1 ymax=3 zmin=-2 zmax=-1
        state 3 density=25 energy=0.5 geometry=circle xmin=3 ymin=4 zmin=-0.5 radius=1.2
        x_cells=9 y_cells=8 z_cells=10 xmax=4.5 ymax=8 zmin=-2 zmax=0.5
        initial_timestep=0.3 end_step=2 tl_eps=1e-14 tl_use_cg";
    let problem = Problem::poisson(&[9, 8, 10], &[[Kind::Neumann; 2]]);
    let (spacing, low) = ([0.5, 1.0, 0.25], [0.0, 0.0, -2.0]);
    let (density, mut u): (Vec<f64>, Vec<f64>) = (0..720)
        .map(|i| {
            let [x, y, z] =
                [0, 1, 2].map(|a| low[a] + (problem.place(i, a) as f64 + 0.5) * spacing[a]);
            match (
                (x - 3.005).hypot(y - 4.01).hypot(z + 0.4975) <= 1.2,
                x < 1.0 && y < 3.0 && z < -1.0,
            ) {
                (true, _) => (25.0, 12.5),
                (_, true) => (0.5, 10.0),
                _ => (4.0, 1.0),
            }
        })
        .unzip();
    let faces = (0..3).flat_map(|axis| (0..720).map(move |i| (axis, i, [1, 9, 72][axis])));
    let links =
        faces.filter(|&(axis, i, _)| problem.place(i, axis) > 0).map(|(axis, i, stride)| {
            let k = (1.0 / density[i] + 1.0 / density[i - stride]) / 2.0;
            (i - stride, i, k * 0.3 / spacing[axis].powi(2))
        });
    let matrix = Matrix::of_links(vec![1.0; 720], &links.collect::<Vec<_>>());
    (0..2).for_each(|_| u = matrix.solve(&u));
    for more in ["", "reflective_boundary tl_use_ppcg tl_preconditioner_type jac_block"] {
        let (simulation, _) = run_deck(&format!("{deck} {more}"), &RunOptions::default());
        assert_close(&simulation.temperature().download().unwrap(), &u, 1e-11);
        assert_close(&[simulation.summary().unwrap().volume], &[90.0], 1e-14);
    }
}

#[test]
fn the_cpp_dialect_s_eps_is_absolute() {
    let (_, expected) = direct_answer(3, false);
    assert_close(&temperature("use_cg"), &expected, 1e-12);
    // CG bounds the residual's norm, and the others its square.
    for (solver, bound) in [("cg", 1e-6), ("chebyshev", 1e-3), ("ppcg", 1e-3), ("jacobi", 1e-3)] {
        for step in run(&format!("use_{solver}\neps 1e-6"), &RunOptions::default()).1 {
            let residual = step.report.residual;
            assert!(residual <= bound && residual > 1e-2 * bound, "{solver}: {residual}");
        }
    }
}

#[test]
fn the_switch_follows_the_deck() {
    let switches = |keywords| -> Vec<u32> {
        let steps = run(keywords, &RunOptions::default()).1;
        steps.iter().map(|step| step.report.switch.unwrap().iterations).collect()
    };
    assert_eq!(switches("tl_use_chebyshev tl_ch_cg_presteps=8 tl_ch_cg_epslim=1e9"), [7, 7, 7]);
    assert_eq!(switches("tl_use_ppcg tl_ch_cg_presteps=8 tl_ch_cg_epslim=1e9"), [7, 1, 1]);
    assert!(
        switches("tl_use_chebyshev tl_ch_cg_presteps=8 tl_ch_cg_epslim=1e-4")
            .iter()
            .all(|&n| n > 30)
    );
    // Upstream's Chebyshev diverges after so few.
    let few = "tl_use_chebyshev tl_eps=1e-13 tl_ch_cg_presteps=3 tl_ch_cg_epslim=1e9 tl_preconditioner_type=jac_diag";
    assert_close(&temperature(few), &direct_answer(3, false).1, 1e-10);
}

#[test]
fn the_last_step_overshoots_end_time_as_upstream() {
    for (keywords, steps) in [
        ("initial_timestep=0.1 end_time=1.0 end_step=99", 11),
        ("initial_timestep=0.25 end_time=1.0 end_step=99", 5),
        ("end_step=0", 1),
    ] {
        let (simulation, _) =
            run(&format!("tl_use_cg tl_eps=1e-3 {keywords}"), &RunOptions::default());
        assert_eq!(simulation.steps(), steps);
    }
    assert_eq!(run("use_cg\neps 1\nend_time=0.0", &RunOptions::default()).0.steps(), 3);
}

#[test]
fn a_rule_that_passes_a_wrong_answer_draws_a_warning() {
    let huge = "state 4 density=1 energy=1e24 geometry=circle radius=1";
    let warnings = run(huge, &RunOptions::default()).0.warnings();
    assert!(
        warnings.len() == 1 && warnings[0].contains("step 1 met the deck's stopping rule"),
        "{warnings:?}"
    );
}

#[test]
fn a_deck_that_names_a_library_runs_with_multigrid() {
    for keywords in
        ["use_hypre", "tl_use_cg use_PETSc", "use_trilinos tl_use_jacobi", "use_cg\nuse_hypre"]
    {
        let deck = Deck::parse(DECK.replace("{}", keywords).as_bytes()).unwrap();
        assert!(
            matches!(deck.warnings(), [warning] if warning.contains("multigrid")),
            "{:?}",
            deck.warnings()
        );
        let mut simulation = Simulation::new(&GPUS, &deck, &RunOptions::default()).unwrap();
        assert_eq!(simulation.solver().method(), Method::Multigrid);
        while !simulation.is_finished() {
            simulation.advance().unwrap();
        }
        assert_close(
            &simulation.temperature().download().unwrap(),
            &direct_answer(3, false).1,
            1e-7,
        );
    }
}

#[test]
fn a_step_draws_a_warning_if_it_is_wrong_and_not_for_rounding() {
    let stalling = "*tea
        state 1 density=1 energy=300
        state 2 density=0.0001 energy=3300000 geometry=rectangle xmin=2 xmax=6 ymin=2 ymax=5
        x_cells=20 y_cells=20 xmax=10 ymax=10 initial_timestep=1 end_step=2
        *endtea";
    let settling = DECK
        .replace("{}", "tl_use_cg initial_timestep=30 end_time=1e9 end_step=12 tl_max_iters=9000");
    let loose = DECK.replace("{}", "tl_use_cg tl_eps=0.3");
    for (deck, precision, warnings) in [
        (stalling, Precision::Single, 1),
        (&loose, Precision::Double, 1),
        (&settling, Precision::Double, 0),
        (&settling, Precision::Single, 0),
    ] {
        let found = run_deck(deck, &RunOptions::default().precision(precision)).0.warnings();
        assert!(
            found.len() == warnings && found.iter().all(|it| it.contains("of its change")),
            "{deck}: {found:?}"
        );
    }
}
