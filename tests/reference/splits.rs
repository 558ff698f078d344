//! The reference decks on several subdomains, devices, drivers and ranks, against one subdomain.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use halocline::tealeaf::{Deck, RunOptions, Simulation, Tick};
use halocline::{Gpus, Method};
use libtest_mimic::Trial;

use crate::command::{Sandbox, assert_close, read_npy};
use crate::needs::Need::{Mpi, ShaderCache, SwiftShader, Thorough};
use crate::needs::swiftshader;
use crate::trial;

/// Each split starts the command several times, so in a usual run these decks stand for the rest.
const REPRESENTATIVE: [&str; 2] = ["cg_block_reflective", "ppcg_diag_reflective"];

pub fn trials(name: &str, deck: &Path) -> Vec<Trial> {
    let effort = if REPRESENTATIVE.contains(&name) { &[][..] } else { &[Thorough] };
    let tests = [
        ("by multigrid", by_multigrid as fn(Run), vec![]),
        ("in parts", in_parts, [&[ShaderCache], effort].concat()),
        ("on ranks", on_ranks, [&[Mpi, ShaderCache], effort].concat()),
        ("on two drivers", on_two_drivers, vec![SwiftShader, ShaderCache, Thorough]),
    ];
    let trials = tests.into_iter().map(|(label, test, needs)| {
        let deck = deck.to_owned();
        let test = move || test(Run { deck, sandbox: Sandbox::new() });
        trial(format!("{name} {label}"), &needs, test)
    });
    trials.collect()
}

struct Run {
    deck: PathBuf,
    sandbox: Sandbox,
}

impl Run {
    fn arguments<'a>(&'a self, options: &'a str) -> Vec<&'a str> {
        let usual = ["run", self.deck.to_str().unwrap(), "--tune", "off", "--save", "u.npy"];
        usual.into_iter().chain(options.split_whitespace()).collect()
    }

    /// The shape and values of the last run's field.
    fn take_field(&self) -> (Vec<u64>, Vec<f64>) {
        let field = read_npy(&self.sandbox.path("u.npy"));
        std::fs::remove_file(self.sandbox.path("u.npy")).unwrap();
        field
    }

    fn field(&self, options: &str) -> (Vec<u64>, Vec<f64>) {
        println!("{} {options}", self.deck.file_name().unwrap().display());
        self.sandbox.json(&self.arguments(options), 0);
        self.take_field()
    }
}

fn in_parts(run: Run) {
    let (shape, whole) = run.field("");
    for [across, up] in [[2, 1], [1, 3], [3, 2]] {
        let options = format!("--subdomains {across}x{up}");
        if across <= shape[1] {
            assert_close(&run.field(&options).1, &whole, 1e-10);
        } else {
            let refusal = run.sandbox.json(&run.arguments(&options), 2);
            assert!(refusal["error"].to_string().contains("along x cannot be cut"));
        }
    }
    assert_close(&run.field("--adapter 0 --adapter 0").1, &whole, 1e-10);
}

/// In this process, so that the decks share their compiled kernels.
fn by_multigrid(run: Run) {
    static GPUS: LazyLock<Gpus> = LazyLock::new(|| Gpus::best().unwrap());
    let deck = Deck::parse(&std::fs::read(&run.deck).unwrap()).unwrap();
    let (_, expected) = read_npy(&run.deck.with_extension("u.npy"));
    let [whole, parted] = [[1, 1], [deck.extent()[0].min(3), 2]].map(|split| {
        let options = RunOptions::default().method(Method::Multigrid).subdomains(split);
        let (mut simulation, mut most) = (Simulation::new(&GPUS, &deck, &options).unwrap(), 0);
        while !simulation.is_finished() {
            if let Tick::Stepped(step) = simulation.advance().unwrap() {
                most = most.max(step.report.iterations);
            }
        }
        assert_close(&simulation.temperature().download().unwrap(), &expected, 1e-9);
        most
    });
    assert!(
        whole <= 40 && parted.abs_diff(whole) <= 2,
        "{whole} iterations, and {parted} in parts"
    );
}

fn on_ranks(run: Run) {
    let (_, whole) = run.field("");
    for ranks in [2, 3] {
        let json = run.sandbox.json_on_ranks(ranks, &run.arguments(""), 0);
        assert_eq!(json["adapters"].as_array().unwrap().len(), ranks);
        assert_close(&run.take_field().1, &whole, 1e-10);
    }
}

/// Two drivers may be no further from the true field than f32 takes one, give or take its rounding.
fn on_two_drivers(run: Run) {
    let (_, exact) = read_npy(&run.deck.with_extension("u.npy"));
    let largest = exact.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    let alone = run.field("--precision single").1;
    let error = alone.iter().zip(&exact).map(|(a, b)| (a - b).abs() / largest).fold(0.0, f64::max);

    let on_both = |options| {
        let (usual, mut command) =
            (halocline::adapters().remove(0).name, run.sandbox.command(&run.arguments(options)));
        command
            .args(["--adapter", "swiftshader", "--adapter", &usual])
            .env("VK_ADD_DRIVER_FILES", swiftshader().unwrap());
        let adapters = &Sandbox::json_of(&mut command, 0)["adapters"];
        assert_ne!(adapters[0]["name"], adapters[1]["name"]);
        run.take_field().1
    };
    println!("f32 alone is off by {error:e}");
    assert_close(&on_both("--precision single"), &exact, (4.0 * error).clamp(1e-6, 1e-3));
    // SwiftShader emulates doubles, and slowly, so two decks stand for the rest.
    if REPRESENTATIVE.iter().any(|name| run.deck.ends_with(format!("{name}.in"))) {
        assert_close(&on_both(""), &exact, 1e-9);
    }
}
