//! `halocline columns` against the answers of MPAS's own loops.

use std::path::Path;

use halocline::column::ByHeight;
use libtest_mimic::Trial;

use crate::command::{Sandbox, assert_close};
use crate::npz::{self, Npz, Style};
use crate::trial;

pub fn trials(cases: &Path) -> Vec<Trial> {
    let mut trials = Vec::new();
    for name in ["moist_56x67", "deep_127x33", "tiny_2x5"] {
        for precision in ["double", "single"] {
            let folder = cases.join(name);
            trials.push(trial(format!("mpas/{name}/{precision}"), &[], move || {
                case(&folder, precision)
            }));
        }
        let folder = cases.join(name);
        trials.push(trial(format!("mpas/{name}/ramp"), &[], move || ramp(&folder)));
    }
    trials
}

fn read(folder: &Path, name: &str) -> Npz {
    npz::read(&folder.join(name).with_extension("npz")).0
}

/// Plants NaN in every entry that the specification calls unread or unwritten.
fn with_nan(mut arrays: Npz) -> Npz {
    let is_first_step = arrays.get("small_step").is_some_and(|(_, step)| step[0] == 1.0);
    for (name, (shape, values)) in &mut arrays {
        let count = shape.last().copied().unwrap_or(1);
        let unread = match name.as_str() {
            "rdzu" | "fzm" | "fzp" | "cqw" | "dss" | "cofwr" | "cofwz" | "a_tri" | "alpha_tri"
            | "gamma_tri" => vec![0],
            "tend_rw" | "w" | "rw" | "rw_save" => vec![0, count - 1],
            "rw_p" | "rho_pp" | "rtheta_pp" | "wwAvg" if is_first_step => (0..count).collect(),
            _ => continue,
        };
        values
            .chunks_exact_mut(count)
            .for_each(|column| unread.iter().for_each(|&k| column[k] = f64::NAN));
    }
    arrays
}

/// Coefficients are compared entry by entry, and the state level by level.
fn assert_within_tolerance(got: &Npz, expected: &Npz, precision: &str) {
    for (name, (shape, expected)) in expected {
        let (is_state, single) = match name.as_str() {
            "rw_p" | "rho_pp" | "rtheta_pp" | "wwAvg" => (true, 3e-4),
            "alpha_tri" | "gamma_tri" => (false, 1e-5),
            _ => (false, 3e-6),
        };
        let tolerance = if precision == "single" { single } else { 1e-11 };
        println!("{name}");
        assert_eq!(&got[name].0, shape);
        let groups = if is_state { shape[1] } else { expected.len() };
        for first in 0..groups {
            let group = |values: &[f64]| {
                values[first..].iter().step_by(groups).copied().collect::<Vec<_>>()
            };
            assert_close(&group(&got[name].1), &group(expected), tolerance);
        }
    }
}

fn case(folder: &Path, precision: &str) {
    let sandbox = Sandbox::new();
    let mut first = read(folder, "acoustic_inputs");
    first.get_mut("small_step").unwrap().1[0] = 1.0;
    let others =
        ["inputs", "acoustic_inputs", "varying_inputs"].map(|name| (name, read(folder, name)));
    for (name, arrays) in others.into_iter().chain([("first", first)]) {
        npz::write(&sandbox.path(name), &with_nan(arrays), Style::default());
    }
    let run = |arguments: &[&str], output: &str| {
        sandbox.json(
            &[&["columns"], arguments, &["--precision", precision, "--save", output]].concat(),
            0,
        );
        npz::read(&sandbox.path(output)).0
    };
    let check =
        |got: Npz, expected| assert_within_tolerance(&got, &read(folder, expected), precision);

    check(run(&["coefficients", "inputs"], "constant.npz"), "expected");
    check(run(&["step", "acoustic_inputs"], "out.npz"), "acoustic_expected");
    check(run(&["step", "acoustic_inputs", "constant.npz"], "out.npz"), "acoustic_expected");
    check(run(&["step", "first"], "out.npz"), "acoustic_first_expected");
    let mut varying = run(&["coefficients", "inputs", "varying_inputs"], "varying.npz");
    varying.extend(run(&["step", "acoustic_inputs", "varying_inputs", "varying.npz"], "out.npz"));
    check(varying, "varying_expected");
}

fn ramp(folder: &Path) {
    let (weights, rdzw) = (read(folder, "varying_inputs"), &read(folder, "inputs")["rdzw"].1);
    let pair = |names: [&str; 2]| names.map(|name| weights[&format!("epssm_{name}")].1[0]);
    let ramp = ByHeight::ramp(
        rdzw,
        pair(["minimum", "maximum"]),
        pair(["transition_bottom_z", "transition_top_z"]),
    );
    for (got, name) in ramp.weights().into_iter().zip(["etp", "etm", "ewp", "ewm"]) {
        assert_close(got, &weights[name].1, 1e-14);
    }
}
