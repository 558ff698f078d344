//! `halocline columns`: the forms of npz that it reads, and what it refuses.

use halocline::Precision;
use halocline::column::{Array, ByHeight, ConstantEpssm, Constants};

use crate::column_twin::{Arrays, Atmosphere};
use crate::command::Sandbox;
use crate::needs::needs;
use crate::npz::{self, Npz, Style};

const LEVELS: usize = 9;
const CELLS: usize = 13;

fn scalars<const N: usize>(values: [(&str, f64); N]) -> Npz {
    values.into_iter().map(|(name, value)| (name.to_owned(), (vec![], vec![value]))).collect()
}

fn inputs(sample: &Atmosphere) -> Npz {
    let named = |(array, values): (&Array, &Vec<f64>)| {
        (array.name().to_owned(), (array.shape(LEVELS, CELLS), values.clone()))
    };
    let mut all = scalars([("dts", sample.dts), ("epssm", 0.1), ("small_step", 2.0)]);
    all.extend(sample.values.iter().map(named));
    all
}

impl Sandbox {
    fn put(&self, name: &str, arrays: &Npz) {
        npz::write(&self.path(name), arrays, Style::default());
    }

    /// Runs `halocline columns`, and returns what it saved.
    #[track_caller]
    fn columns(&self, arguments: &[&str], output: &str) -> (Npz, bool) {
        self.json(&[&["columns"], arguments, &["--save", output]].concat(), 0);
        npz::read(&self.path(output))
    }

    #[track_caller]
    fn assert_refuses(&self, arguments: &[&str], status: i32, words: &str) {
        let error = self
            .json(&[&["columns"], arguments, &["--save", "refused.npz"]].concat(), status)["error"]
            .to_string();
        assert!(error.contains(words), "{error}");
        assert!(!self.path("refused.npz").exists());
    }
}

#[track_caller]
fn assert_agrees((got, is_single): &(Npz, bool), expected: &Arrays) {
    for &array in expected.values.keys() {
        let (shape, values) = &got[array.name()];
        let precision = if *is_single { Precision::Single } else { Precision::Double };
        assert_eq!(shape, &array.shape(LEVELS, CELLS));
        assert!(expected.error(array, values) <= expected.tolerance(array, precision), "{array}");
    }
}

#[test]
fn every_form_of_npz_gives_the_same_answer() {
    needs!(ShaderCache);
    let mut sample = Atmosphere::new(LEVELS, CELLS);
    sample.mask_every(5);
    let coefficients = sample.expected_coefficients(&ConstantEpssm(0.1), Constants::default());
    let stepped = sample.expected_state(&ConstantEpssm(0.1), &coefficients, 2);
    let sandbox = Sandbox::new();
    npz::write_members(
        &sandbox.path("extra.npz"),
        false,
        [("notes".to_owned(), npz::npy("|O", false, &[], b"pickle"))],
    );
    for style in [
        Style::default(),
        Style { single: true, fortran: true, integers: true, ..Style::default() },
        Style { big_endian: true, compressed: true, integers: true, ..Style::default() },
        Style { single: true, big_endian: true, fortran: true, compressed: true, integers: false },
    ] {
        npz::write(&sandbox.path("in.npz"), &inputs(&sample), style);
        let got = sandbox.columns(&["coefficients", "in.npz", "extra.npz"], "c.npz");
        assert_eq!((got.1, &got.0["convention"].1[..]), (style.single, &[0.0][..]));
        assert_agrees(&got, &coefficients);
        assert_agrees(&sandbox.columns(&["step", "in.npz", "c.npz"], "s.npz"), &stepped);
    }
}

#[test]
fn etp_selects_the_other_convention_and_a_mismatch_is_refused() {
    needs!(ShaderCache);
    let (sample, sandbox) = (Atmosphere::new(LEVELS, CELLS), Sandbox::new());
    let ramp = ByHeight::ramp(&sample[Array::Rdzw], [0.1, 0.5], [5e3, 25e3]);
    let named = ["etp", "etm", "ewp", "ewm"].into_iter().zip(ramp.weights());
    sandbox.put(
        "weights.npz",
        &named
            .map(|(name, values)| (name.to_owned(), (vec![values.len()], values.to_vec())))
            .collect(),
    );
    sandbox.put("in.npz", &inputs(&sample));
    sandbox.put("moon.npz", &scalars([("gravity", 1.62), ("rgas", 200.0)]));
    let mut constants = Constants::default();
    (constants.gravity, constants.rgas, constants.cp) = (1.62, 200.0, 700.0);
    let coefficients = sample.expected_coefficients(&ramp, constants);
    assert_agrees(
        &sandbox.columns(&["coefficients", "in.npz", "weights.npz", "moon.npz"], "varying.npz"),
        &coefficients,
    );
    let stepped = sandbox.columns(&["step", "in.npz", "weights.npz", "varying.npz"], "s.npz");
    assert_agrees(&stepped, &sample.expected_state(&ramp, &coefficients, 2));

    let (mut unmarked, _) = sandbox.columns(&["coefficients", "in.npz"], "constant.npz");
    unmarked.remove("convention");
    sandbox.put("unmarked.npz", &unmarked);
    sandbox.assert_refuses(&["step", "in.npz", "varying.npz"], 2, "is of the by-height convention");
    sandbox.assert_refuses(
        &["step", "in.npz", "weights.npz", "constant.npz"],
        2,
        "is of the constant-epssm convention",
    );
    sandbox.assert_refuses(
        &["step", "in.npz", "weights.npz", "varying.npz", "unmarked.npz"],
        2,
        "unmarked.npz: `cofrz`",
    );
    sandbox.columns(&["step", "in.npz", "varying.npz", "unmarked.npz"], "s.npz");
}

#[test]
fn a_solve_range_keeps_the_other_columns_as_they_were() {
    let (sample, sandbox) = (Atmosphere::new(LEVELS, CELLS), Sandbox::new());
    let mut all = inputs(&sample);
    all.extend(scalars([("cellSolveStart", 2.0), ("cellSolveEnd", 12.0)]));
    all.get_mut("zz").unwrap().1[12 * LEVELS..].fill(f64::NAN);
    all.insert("cofwt".to_owned(), (vec![CELLS, LEVELS], vec![7.0; CELLS * LEVELS]));
    sandbox.put("in.npz", &all);
    let cofwt = &sandbox.columns(&["coefficients", "in.npz"], "c.npz").0["cofwt"].1;
    assert_eq!([0, LEVELS, 12 * LEVELS].map(|index| cofwt[index] == 7.0), [true, false, true]);
    let (got, _) = sandbox.columns(&["step", "in.npz", "c.npz"], "s.npz");
    let coefficients = sample.expected_coefficients(&ConstantEpssm(0.1), Constants::default());
    let mut expected = sample[Array::RhoPp].to_vec();
    let solved = LEVELS..12 * LEVELS;
    expected[solved.clone()].copy_from_slice(
        &sample.expected_state(&ConstantEpssm(0.1), &coefficients, 2)[Array::RhoPp][solved],
    );
    crate::command::assert_close(&got["rho_pp"].1, &expected, 1e-11);
}

#[test]
fn bad_arrays_are_named_with_what_was_expected() {
    let (clean, sandbox) = (inputs(&Atmosphere::new(LEVELS, CELLS)), Sandbox::new());
    sandbox.put("in.npz", &clean);
    sandbox.columns(&["coefficients", "in.npz"], "c.npz");
    let refuses = |kernel, change: &dyn Fn(&mut Npz), status, words| {
        let mut arrays = clean.clone();
        change(&mut arrays);
        sandbox.put("bad.npz", &arrays);
        sandbox.assert_refuses(
            &[kernel, "bad.npz", "c.npz", "--precision", "single"],
            status,
            words,
        );
    };
    let set = |name: &'static str, index: usize, value: f64| {
        move |all: &mut Npz| all.get_mut(name).unwrap().1[index] = value
    };
    refuses(
        "coefficients",
        &|all| drop(all.remove("rtb")),
        2,
        "`rtb` is in none of the input files; expected an array of shape (13, 9)",
    );
    refuses("step", &|all| drop(all.remove("epssm")), 2, "`epssm` is in none");
    refuses(
        "step",
        &|all| all.get_mut("w").unwrap().0 = vec![10, 13],
        2,
        "`w` has shape (10, 13); expected (13, 10)",
    );
    refuses(
        "coefficients",
        &set("cqw", 2 * LEVELS + 1, f64::NAN),
        2,
        "`cqw` is NaN at cell 2, level 1",
    );
    refuses("coefficients", &set("t", 0, 1e300), 2, "`t` is 1e300 at cell 0, level 0");
    refuses("coefficients", &set("fzm", 8, f64::INFINITY), 2, "`fzm` is inf at level 8");
    refuses("coefficients", &set("dts", 0, -1.0), 2, "`dts` is -1");
    refuses("step", &set("small_step", 0, 1.5), 2, "`small_step` is 1.5; expected a whole number");
    refuses("step", &set("rw_p", LEVELS, 0.5), 2, "expected 0 at the ground and the lid");
    refuses("coefficients", &set("pb", 4, 0.0), 3, "the result `cofwt`");
    refuses("coefficients", &set("dts", 0, 1e13), 3, "the result `alpha_tri`");

    sandbox.put("shorter.npz", &scalars([("dts", 6.0)]));
    let json =
        sandbox.json(&["columns", "step", "in.npz", "c.npz", "shorter.npz", "--save", "s.npz"], 0);
    assert!(json["warnings"][0].as_str().unwrap().ends_with("but this step has 3.3"), "{json}");
}

#[test]
fn files_that_are_not_what_they_claim_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.put("in.npz", &inputs(&Atmosphere::new(LEVELS, CELLS)));
    for (member, words) in [
        (npz::npy("<f8", false, &[1 << 40, 56], &[0; 64]), "but the file holds at most 64"),
        (npz::npy("<f8", false, &[1 << 62, 1 << 62, 16], &[]), "but the file holds at most 0"),
        (npz::npy("<f8", false, &[CELLS, LEVELS], &[0; 900]), "or 936 bytes"),
        (
            npz::npy("<c8", false, &[CELLS, LEVELS], &[0; 936]),
            "expected float32, float64 or integers",
        ),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "claims a header"),
        (npz::npy(&format!("', 'x': {}", "[".repeat(40)), false, &[], &[]), "nested header"),
        (b"text".to_vec(), "`zz` cannot be read"),
    ] {
        for compressed in [false, true] {
            npz::write_members(
                &sandbox.path("bad.npz"),
                compressed,
                [("zz".to_owned(), member.clone())],
            );
            sandbox.assert_refuses(&["coefficients", "in.npz", "bad.npz"], 2, words);
        }
    }
    let mut bytes = std::fs::read(sandbox.path("in.npz")).unwrap();
    std::fs::write(sandbox.path("cut.npz"), &bytes[..bytes.len() / 2]).unwrap();
    sandbox.assert_refuses(&["coefficients", "cut.npz"], 2, "cannot read cut.npz as npz");
    let within_qtot = bytes.windows(8).position(|name| name == b"qtot.npy").unwrap() + 400;
    bytes[within_qtot] ^= 1;
    std::fs::write(sandbox.path("flipped.npz"), bytes).unwrap();
    sandbox.assert_refuses(&["coefficients", "flipped.npz"], 2, "`qtot` cannot be read");
}

#[test]
pub fn a_result_can_replace_an_input() {
    let (sample, sandbox) = (Atmosphere::new(LEVELS, CELLS), Sandbox::new());
    let coefficients = sample.expected_coefficients(&ConstantEpssm(0.1), Constants::default());
    for name in ["in.npz", "state.npz"] {
        npz::write(
            &sandbox.path(name),
            &inputs(&sample),
            Style { single: true, ..Style::default() },
        );
    }
    sandbox.columns(&["coefficients", "in.npz"], "c.npz");
    let stepped = sandbox.columns(&["step", "in.npz", "c.npz", "state.npz"], "state.npz");
    assert_agrees(&stepped, &sample.expected_state(&ConstantEpssm(0.1), &coefficients, 2));
    assert_eq!(sandbox.files(), ["c.npz", "in.npz", "state.npz"]);
    // What the step does not write is still there.
    let (given, _) = npz::read(&sandbox.path("in.npz"));
    assert!(
        given.keys().all(|name| stepped.0.contains_key(name)) && stepped.0["zz"] == given["zz"]
    );
}
