//! The command line: its outputs, its JSON and its exit status.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::command::{Sandbox, assert_close, numbers, read_npy};
use crate::decks::{DECK, NX, NY, direct_answer};
use crate::needs::needs;

/// TeaLeaf's first test problem: a light channel through dense material, hot at one end.
const PROBLEM_1: &str = "*tea
x_cells=10 y_cells=10 xmax=10 ymax=10 initial_timestep=0.004 end_step=10
tl_use_cg tl_eps=1e-15 test_problem 1
state 1 density=100 energy=1e-4
state 2 density=0.1 energy=0.1 geometry=rectangle xmin=0 xmax=6 ymin=1 ymax=2
state 3 density=0.1 energy=0.1 geometry=rectangle xmin=5 xmax=6 ymin=2 ymax=7
state 4 density=0.1 energy=0.1 geometry=rectangle xmin=5 xmax=10 ymin=7 ymax=8
state 5 density=0.1 energy=25 geometry=rectangle xmin=0 xmax=1 ymin=1 ymax=2
";

impl Sandbox {
    fn with_deck(text: &str) -> Self {
        let sandbox = Self::new();
        fs::write(sandbox.path("tea.in"), text).unwrap();
        sandbox
    }

    pub fn with_keywords(keywords: &str) -> Self {
        Self::with_deck(&DECK.replace("{}", keywords))
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn assert_fails(&self, arguments: &[&str], status: i32, words: &str) {
        let error = self.json(arguments, status)["error"].to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// What follows `start` on the lines that begin with it.
fn after<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    text.lines().filter_map(|line| line.strip_prefix(start)).collect()
}

fn parsed<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<f64> {
    words.into_iter().map(|word| word.trim().parse().unwrap()).collect()
}

#[test]
fn a_run_saves_its_field_in_each_format() {
    let sandbox = Sandbox::with_keywords("tl_use_cg tl_eps=1e-14");
    let json = sandbox.json(
        &["run", "--out", "log", "--save", "u.npy", "--save", "new/u.vti", "--save", "u.PNG"],
        0,
    );
    let (shape, u) = read_npy(&sandbox.path("u.npy"));
    assert_eq!(shape, [NY as u64, NX as u64]);
    assert_close(&u, &direct_answer(3, false).1, 1e-11);
    assert_eq!(sandbox.files(), ["log", "new", "tea.in", "u.PNG", "u.npy"]);

    let image = sandbox.text("new/u.vti");
    assert!(image.contains(r#"WholeExtent="0 40 0 30 0 0" Origin="-1 0 0" Spacing="0.1 0.05 1""#));
    let encoded = image.split("</DataArray>").next().unwrap().rsplit('>').next().unwrap();
    let after_length = &BASE64_STANDARD.decode(encoded).unwrap()[8..];
    assert_eq!(after_length, bytemuck::cast_slice::<f64, u8>(&u));

    let png = std::io::Cursor::new(fs::read(sandbox.path("u.PNG")).unwrap());
    let mut reader = png::Decoder::new(png).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    let brightness = |x: usize, y: usize| {
        pixels[3 * (y * width + x)..][..3].iter().map(|&c| u32::from(c)).sum::<u32>()
    };
    // The map is 800 x 300 at (24, 64): the warm block is at its bottom left. The bar is at x = 848.
    assert!(brightness(30, 355) > brightness(30, 70) + 100);
    assert!(brightness(860, 66) > brightness(860, 360) + 400);

    let doubles = if json["adapters"][0]["f64"] == true { "double" } else { "emulated" };
    assert_eq!(
        [&json["solver"], &json["precision"], &json["steps"]],
        [&json!("cg"), &json!(doubles), &json!(3)]
    );
    assert_eq!([&json["inner_iterations"], &json["warnings"]], [&json!([0, 0, 0]), &json!([])]);
    assert_eq!(json["adapters"].as_array().unwrap().len(), 1);
    assert!(json["true_residual"].as_f64().unwrap() < 1e-12);
    let seconds = |key: &str| json["seconds"][key].as_f64().unwrap();
    assert!(seconds("solve") > 0.0 && seconds("setup") + seconds("solve") <= seconds("total"));
}

#[test]
fn tea_out_has_upstream_s_lines() {
    let keywords = "tl_use_ppcg tl_ppcg_inner_steps=5 tl_check_result profiler_on summary_frequency=2\n\
                    *note\n This test is considered PASSED\n*endnote";
    let sandbox = Sandbox::with_keywords(keywords);
    let json = sandbox.json(&["run"], 0);
    let log = sandbox.text("tea.out");
    assert!(log.contains("x_cells=40") && after(&log, " This test").is_empty());
    assert_eq!(after(&log, " Step       2")[..], [" time   0.0200000 timestep   2.00E-02"]);
    assert_eq!(after(&log, "Switching after   2 CG its, error   0.").len(), 2);
    assert!(log.contains("\nEigen min  0.100000E+01 Eigen max  0."));

    let printed = parsed(after(&log, "Iteration count"));
    assert_eq!(
        printed,
        numbers(&json["iterations"]).iter().map(|done| done - 1.0).collect::<Vec<_>>()
    );
    let inner = numbers(&json["inner_iterations"])[2];
    assert_eq!(
        after(&log, "PPCG Iteration count")[2],
        format!("{inner:8} (Total {:8})", inner + printed[2])
    );
    assert!(parsed(after(&log, "Conduction error ")).iter().all(|&error| error < 1e-10));
    let exact = parsed(after(&log, "EXACT error calculated as"));
    assert_close(&exact[2..], &[json["true_residual"].as_f64().unwrap()], 1e-6);

    let summaries: Vec<_> =
        after(&log, " step:").iter().map(|line| parsed(line.split_whitespace())).collect();
    assert_eq!(summaries.iter().map(|row| row[0]).collect::<Vec<_>>(), [0.0, 2.0, 3.0]);
    assert_eq!(summaries[2][5], json["summary"]["u"]);
    for line in [
        " Calculation complete",
        " Tea is finishing",
        " First step overhead",
        "Tea Solve             :",
    ] {
        assert_eq!(after(&log, line).len(), 1, "{line}");
    }
}

#[test]
fn dumps_hold_the_current_fields_and_are_listed_once() {
    let sandbox = Sandbox::with_keywords("tl_use_cg tl_eps=1e-14 visit_frequency=2 end_step=4");
    sandbox.json(&["run"], 0);
    let names = [0, 2, 4].map(|step| format!("tea.00001.0000{step}.vtk"));
    assert_eq!(sandbox.text("tea.visit"), format!("!NBLOCKS     1\n{}\n", names.join("\n")));
    vtkio::Vtk::import(sandbox.path(&names[0])).unwrap();
    let dump = sandbox.text(&names[1]);
    let array = |heading: &str, count| {
        parsed(dump.lines().skip_while(|line| *line != heading).skip(1).take(count))
    };
    let (density, u) = direct_answer(2, false);
    let energy: Vec<_> = u.iter().zip(&density).map(|(u, density)| u / density).collect();
    assert_eq!(array("density 1 1200 double", 1200), density);
    assert_close(&array("energy 1 1200 double", 1200), &energy, 1e-11);
    assert_close(&array("temperature 1 1200 double", 1200), &u, 1e-11);
    assert_close(&array("X_COORDINATES 41 double", 41)[39..], &[2.9, 3.0], 1e-15);
}

#[test]
fn the_test_problem_passes_fails_or_is_not_checked() {
    needs!(ShaderCache);
    let sandbox = Sandbox::with_deck(PROBLEM_1);
    let output = sandbox.command(&["run"]).output().unwrap();
    assert!(output.status.success());
    for text in [String::from_utf8(output.stdout).unwrap(), sandbox.text("tea.out")] {
        assert!(
            text.contains("% of the expected solution\n This test is considered PASSED\n"),
            "{text}"
        );
        let percent = after(&text, "Test problem   1 is within")[0].split('%').next();
        assert!(parsed(percent)[0] < 1e-7);
    }

    let sandbox = Sandbox::with_deck(&PROBLEM_1.replace("energy=25", "energy=26"));
    sandbox.assert_fails(&["run", "--save", "u.npy"], 3, "test problem 1 is not passed");
    assert!(sandbox.text("tea.out").contains(" This test is considered NOT PASSED"));
    assert!(sandbox.path("u.npy").exists());

    for change in ["end_step=9", "xmax=11", "test_problem 7"] {
        let json = Sandbox::with_deck(&format!("{PROBLEM_1}{change}")).json(&["run"], 0);
        assert!(json["warnings"].to_string().contains("is not checked"), "{json}");
        assert_eq!(json["test_problem"], Value::Null);
    }
}

#[test]
fn failed_solves_exit_3_and_replace_no_saved_field() {
    for (keywords, words) in [
        ("tl_use_cg tl_max_iters=5", "step 1: no convergence"),
        ("state 4 density=1e200 energy=1e200 geometry=circle radius=1", "NaN or infinite"),
    ] {
        let sandbox = Sandbox::with_keywords(keywords);
        fs::write(sandbox.path("u.npy"), "earlier").unwrap();
        sandbox.assert_fails(&["run", "--save", "u.npy"], 3, words);
        assert_eq!(
            (sandbox.text("u.npy"), sandbox.files()),
            ("earlier".into(), ["tea.in", "tea.out", "u.npy"].map(String::from).into())
        );
        assert!(after(&sandbox.text("tea.out"), " Error: ")[0].contains(words));
    }
}

#[test]
fn bad_input_exits_2_and_writes_nothing() {
    let sandbox = Sandbox::with_keywords("x_cells=3000000000 y_cells=3000000000");
    sandbox.assert_fails(&["run"], 2, "but the limit is");
    sandbox.assert_fails(&["run", "none.in"], 2, "none.in: cannot read");
    sandbox.assert_fails(&["run", "--save", "u.jpg"], 2, ".npy, .vti, .vtr or .png");
    sandbox.assert_fails(&["run", "--solver", "sor"], 2, "chebyshev");
    sandbox.assert_fails(&["run", "--adapter", "no such card"], 2, "this machine has: 0: ");
    sandbox.assert_fails(
        &["bench", "acoustic", "--size", "56x90000000000"],
        2,
        "but this machine has",
    );
    sandbox.assert_fails(&["bench", "--size", "0x4"], 2, "positive");
    sandbox.assert_fails(&["bench", "cg", "--size", "900000x900000"], 2, "but this machine has");
    assert_eq!(sandbox.files(), ["tea.in"]);

    Sandbox::with_keywords("tl_eps=1,5e-10").assert_fails(
        &["run"],
        2,
        "tea.in: line 12: stray number",
    );
    fs::File::create(sandbox.path("huge.in")).unwrap().set_len(1 << 30).unwrap();
    sandbox.assert_fails(&["run", "huge.in"], 2, "1073741824 bytes, but the limit is 16 MiB");
}

#[test]
fn a_path_that_cannot_be_written_fails_before_the_first_step() {
    let sandbox = Sandbox::with_keywords("tl_use_cg");
    for arguments in [["run", "--save", "tea.in/u.npy"], ["run", "--out", "tea.in"]] {
        let json = sandbox.json(&arguments, 1);
        assert!(
            json["error"].to_string().contains("cannot write tea.in") && json["steps"].is_null()
        );
    }
    assert_eq!(sandbox.files(), ["tea.in"]);
}

#[test]
fn adapters_are_listed_or_what_to_install_is_named() {
    let sandbox = Sandbox::with_keywords("");
    let json = sandbox.json(&["adapters"], 0);
    assert!(
        json["adapters"][0]["f64"].is_boolean() && json["adapters"][0]["binding_bytes"].is_u64()
    );
    let stderr =
        sandbox.command(&["run", "--adapter", "0", "--solver", "auto"]).output().unwrap().stderr;
    assert_eq!(
        String::from_utf8_lossy(&stderr).contains("software adapter"),
        json["adapters"][0]["kind"] == "software"
    );

    let absent = if cfg!(target_os = "macos") { "dx12" } else { "metal" };
    for command in ["adapters", "run"] {
        let output = sandbox.command(&[command]).env("WGPU_BACKEND", absent).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        let advice = String::from_utf8_lossy(&output.stderr);
        assert!(advice.contains("no GPU adapter was found"), "{advice}");
        assert_eq!(advice.contains("apt-get"), cfg!(target_os = "linux"));
    }
}

#[test]
fn bench_verifies_its_rows() {
    let json = Sandbox::new().json(&["bench", "--size", "48x40", "--tune", "off"], 0);
    assert!(json["copy_gb_s"].as_f64().unwrap() > 0.0);
    let rows = json["rows"].as_array().unwrap();
    assert_eq!(
        rows.iter().map(|row| row["kernel"].as_str().unwrap()).collect::<Vec<_>>(),
        [
            "cg",
            "chebyshev",
            "ppcg",
            "multigrid",
            "coefficients",
            "acoustic",
            "tridiagonal",
            "halo",
            "permute",
            "shallow-water"
        ]
    );
    assert!(rows.iter().all(|row| row["verified"] == true
        && row["size"] == "48x40"
        && row["ms"].as_f64() > Some(0.0)));
}

#[test]
fn bench_times_transfers_and_counts_the_round_trips_of_a_device_looped_back() {
    let arguments = "bench transfer cg --size 48x40 --tune off --loopback 3 --threads 1";
    let json = Sandbox::new().json(&arguments.split(' ').collect::<Vec<_>>(), 0);
    let rows = json["rows"].as_array().unwrap();
    assert!(rows.len() == 3 && rows.iter().all(|row| row["verified"] == true), "{json}");
    assert_eq!([&rows[0]["variant"], &rows[1]["variant"]], ["upload", "download"]);
    let [round_trips, iterations] =
        ["round_trips", "iterations"].map(|key| rows[2][key].as_u64().unwrap());
    assert!((iterations..=iterations + 15).contains(&round_trips), "{json}");
}

#[test]
fn the_shipped_deck_reads_without_warnings() {
    let deck = halocline::tealeaf::Deck::parse(include_bytes!("../../decks/heat_sink.in")).unwrap();
    assert_eq!((deck.extent(), deck.warnings()), (&[192, 128][..], &[][..]));
}

#[test]
fn ppcg_survives_a_polynomial_that_is_exact_to_rounding() {
    needs!(ShaderCache);
    let deep = "end_step=20 tl_ch_cg_presteps=3 tl_ppcg_inner_steps=100 tl_eps=1e-18";
    for (change, precision, tolerance) in
        [("x_cells=50 y_cells=50", "single", 1e-5), (deep, "double", 1e-12)]
    {
        let sandbox = Sandbox::with_deck(&format!("{PROBLEM_1}test_problem 0 {change}"));
        sandbox.json(&["run", "--save", "cg.npy"], 0);
        sandbox
            .json(&["run", "--save", "ppcg.npy", "--solver", "ppcg", "--precision", precision], 0);
        let [ppcg, cg] = ["ppcg.npy", "cg.npy"].map(|name| read_npy(&sandbox.path(name)).1);
        assert_close(&ppcg, &cg, tolerance);
    }
}

#[test]
fn a_deck_s_slow_solver_draws_one_hint() {
    needs!(ShaderCache);
    let hints = |keywords, options: &[&str]| {
        let output = Sandbox::with_keywords(keywords).command(&["run"]).args(options).output();
        String::from_utf8(output.unwrap().stderr).unwrap().matches("--solver multigrid").count()
    };
    assert_eq!(hints("tl_use_jacobi", &[]), 1);
    assert_eq!(hints("tl_use_jacobi", &["--solver", "jacobi"]), 0);
    assert_eq!(hints("tl_use_cg tl_eps=1e-3", &[]), 0);
}

#[test]
fn the_iteration_limit_is_no_error_at_the_rounding_floor() {
    let deck = format!("{PROBLEM_1}tl_use_jacobi tl_max_iters=33 end_step=1");
    assert!(Sandbox::with_deck(&deck).json(&["run"], 0)["true_residual"].as_f64().unwrap() < 1e-14);
}
