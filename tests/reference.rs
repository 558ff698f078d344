//! Compares our results with those of TeaLeaf, MPAS and SWASHES, which lie under `HALOCLINE_REFERENCE_DIR`.

#[path = "suite/command.rs"]
mod command;
#[path = "reference/mpas.rs"]
mod mpas;
#[path = "suite/needs.rs"]
#[expect(unused_imports, unused_macros, reason = "trials are skipped by `trial`")]
mod needs;
#[path = "suite/npz.rs"]
mod npz;
#[path = "reference/splits.rs"]
mod splits;
#[path = "reference/swashes.rs"]
mod swashes;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

use command::{Sandbox, assert_close, numbers, read_npy};
use needs::Need::{self, Hardware, ShaderCache};

/// One of upstream's decks with a published answer, and what it needs to end soon.
type Benchmark = (&'static str, &'static [Need]);

const BENCHMARKS: [Benchmark; 9] = [
    ("ref/tea_bm_1", &[]),
    ("uob/tea_bm_1", &[]),
    ("ref/tea_bm_2", &[ShaderCache]),
    ("ref/tea_bm_3", &[Hardware]),
    ("ref/tea_bm_4", &[Hardware]),
    ("ref/tea", &[Hardware]),
    ("uob/tea", &[Hardware]),
    ("uob/tea_bm_5e_1_2", &[Hardware]),
    ("uob/tea_bm_5e_2_4", &[Hardware]),
];
/// Multigrid leaves few of them slow.
const MULTIGRID_BENCHMARKS: [Benchmark; 11] = [
    ("ref/tea_bm_2", &[ShaderCache]),
    ("ref/tea_bm_3", &[Hardware]),
    ("ref/tea_bm_4", &[Hardware]),
    ("ref/tea_bm_5", &[Hardware]),
    ("ref/tea_bm_6", &[Hardware]),
    ("3d/tea_bm_1", &[]),
    ("3d/tea_bm_2", &[Hardware]),
    ("3d/tea_bm_3", &[Hardware]),
    ("3d/tea_bm_4", &[]),
    ("3d/tea_bm_5", &[Hardware]),
    ("3d/tea_bm_6", &[Hardware]),
];

fn main() {
    let trials = match std::env::var_os("HALOCLINE_REFERENCE_DIR") {
        Some(folder) => {
            let folder = std::path::absolute(folder).unwrap();
            trials(&folder.join("tealeaf"))
                .into_iter()
                .chain(mpas::trials(&folder.join("mpas/cases")))
                .chain(swashes::trials(&folder.join("shallow-water/swashes")))
                .collect()
        }
        None => vec![
            Trial::test("needs HALOCLINE_REFERENCE_DIR", || Err("it is not set".into()))
                .with_ignored_flag(true),
        ],
    };
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// One that lacks any of `needs` is ignored, and its name says which.
fn trial(name: String, needs: &[Need], test: impl FnOnce() + Send + 'static) -> Trial {
    let unmet = needs.iter().find(|need| !need.is_met());
    let name = unmet.map_or(name.clone(), |need| format!("{name} (needs {need:?})"));
    let test = move || {
        test();
        Ok(())
    };
    Trial::test(name, test).with_ignored_flag(unmet.is_some())
}

fn trials(tealeaf: &Path) -> Vec<Trial> {
    let expected = fs::read(tealeaf.join("cases/expected.json")).unwrap();
    let cases: serde_json::Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert!(!cases.is_empty());
    let cases = cases.into_iter().flat_map(|(name, expected)| {
        let deck = tealeaf.join(format!("cases/{name}.in"));
        let parted = splits::trials(&name, &deck);
        [trial(name, &[], move || case(&deck, &expected))].into_iter().chain(parted)
    });
    let with = |(name, needs): Benchmark, label, test: fn(PathBuf)| {
        let deck = tealeaf.join(format!("upstream/{name}.in"));
        trial(format!("{name}{label}"), needs, move || test(deck))
    };
    let benchmarks = BENCHMARKS.map(|deck| with(deck, "", |deck| drop(benchmark(&deck, &[]))));
    let multigrid =
        MULTIGRID_BENCHMARKS.map(|deck| with(deck, " by multigrid", multigrid_benchmark));
    cases.chain(benchmarks).chain(multigrid).collect()
}

fn case(deck: &Path, expected: &Value) {
    let sandbox = Sandbox::new();
    let json = sandbox.json(&["run", deck.to_str().unwrap(), "--save", "u.npy"], 0);
    let (shape, field) = read_npy(&sandbox.path("u.npy"));
    let (expected_shape, expected_field) = read_npy(&deck.with_extension("u.npy"));
    assert_eq!(shape, expected_shape);
    assert_close(&field, &expected_field, 1e-9);
    assert_eq!((&json["steps"], &json["time"]), (&expected["steps"], &expected["time"]));
    for key in ["volume", "mass", "energy", "u"] {
        assert_close(
            &[json["summary"][key].as_f64().unwrap()],
            &[expected[key].as_f64().unwrap()],
            1e-9,
        );
    }

    // Steps in f32 take their own course.
    if json["precision"] == "emulated"
        && (json["solver"] == "chebyshev" || json["solver"] == "ppcg")
    {
        return;
    }
    // The reference prints one less than it does.
    let (done, printed) = (numbers(&json["iterations"]), numbers(&expected["iterations"]));
    if json["solver"] == "cg" || json["solver"] == "jacobi" {
        let within_two =
            done.iter().zip(&printed).all(|(done, printed)| (done - 1.0 - printed).abs() <= 2.0);
        assert!(within_two, "{done:?} against {printed:?}");
    } else {
        let inner = |run: &Value| {
            run.get("inner_iterations").map_or(0.0, |inner| numbers(inner).iter().sum())
        };
        let ours = done.iter().sum::<f64>() + inner(&json);
        let theirs = printed.iter().map(|count| count + 1.0).sum::<f64>() + inner(expected);
        assert!(ours <= 1.25 * theirs, "{ours} operator applications against {theirs}");
    }
}

/// Each step's iterations.
fn benchmark(deck: &Path, options: &[&str]) -> Vec<f64> {
    let arguments = [&["run", deck.to_str().unwrap(), "--tune", "off"], options].concat();
    let json = Sandbox::new().json(&arguments, 0);
    let published = json["test_problem"]["expected"].as_f64().unwrap();
    assert_close(&[json["summary"]["u"].as_f64().unwrap()], &[published], 1e-9);
    assert_eq!(json["warnings"], serde_json::json!([]));
    numbers(&json["iterations"])
}

fn multigrid_benchmark(deck: PathBuf) {
    // Upstream's 3-D decks leave their test problem out.
    let (sandbox, text) = (Sandbox::new(), fs::read_to_string(&deck).unwrap());
    let checked = sandbox.path("tea.in");
    fs::write(&checked, text.replace("! test_problem", "test_problem")).unwrap();
    let iterations = benchmark(&checked, &["--solver", "multigrid"]);
    let most = if text.contains("z_cells") { 20.0 } else { 15.0 };
    assert!(iterations.iter().all(|&count| count <= most), "{iterations:?}");
}
