//! `halocline solve`.

use serde_json::json;

use crate::command::{Sandbox, assert_close, read_npy};
use crate::general::rough;
use crate::needs::{first_or_all, needs};
use crate::npz::{self, Npz, Style};
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::problem::Problem;

pub const ARGUMENTS: &str = "solve in.npz --tolerance 1e-13 --boundary all=dirichlet:2 \
    --boundary X-High=neumann:-0.5 --boundary y=periodic --save u.npy";

/// What `ARGUMENTS` describe, with `in.npz` in the sandbox.
pub fn problem_in(sandbox: &Sandbox, extent: &[usize], style: Style) -> Problem {
    let mut problem = rough(extent, &[[Dirichlet, Neumann], [Periodic; 2], [Dirichlet; 2]], 0.1, 8);
    for (kind, values) in problem.sides.as_flattened_mut() {
        values.fill(if *kind == Neumann { -0.5 } else { 2.0 });
    }
    let problem = problem.balanced();
    let shape: Vec<_> = extent.iter().rev().copied().collect();
    let arrays = Npz::from([
        ("rhs".into(), (shape.clone(), problem.f.clone())),
        ("k".into(), (shape, problem.k.clone())),
        ("shift".into(), (vec![], vec![0.0])),
        ("spacing".into(), (vec![extent.len()], problem.spacing.clone())),
    ]);
    npz::write(&sandbox.path("in.npz"), &arrays, style);
    problem
}

pub fn words(arguments: &str) -> Vec<&str> {
    arguments.split_whitespace().collect()
}

#[test]
fn the_answer_and_its_fluxes_are_saved() {
    let unusual =
        Style { fortran: true, big_endian: true, compressed: true, integers: true, single: false };
    for (extent, style, more, solver) in first_or_all(
        1,
        [
            (&[31, 24][..], unusual, "", "multigrid"),
            (&[9, 8, 7], Style::default(), "--solver ppcg --subdomains 2x1x2", "ppcg"),
        ],
    ) {
        let sandbox = Sandbox::new();
        let problem = problem_in(&sandbox, extent, style);
        let arguments = format!("{ARGUMENTS} {more} --save all.npz --save u.png --save u.vti");
        let json = sandbox.json(&words(&arguments), 0);
        assert_eq!([&json["solver"], &json["warnings"]], [&json!(solver), &json!([])]);
        assert!(json["iterations"][0].as_u64() > Some(0) && json["inner_iterations"][0].is_u64());
        assert!(
            json["true_residual"].as_f64().unwrap() < 1e-12 && json["seconds"]["solve"].is_f64()
        );

        let (shape, u) = read_npy(&sandbox.path("u.npy"));
        assert!(shape.iter().rev().map(|&n| n as usize).eq(extent.iter().copied()));
        assert_close(&u, &problem.answer(), 1e-9);
        let (saved, _) = npz::read(&sandbox.path("all.npz"));
        assert_eq!((saved.len(), &saved["u"].1), (extent.len() + 1, &u));
        for (axis, name) in ["flux_x", "flux_y", "flux_z"].iter().enumerate().take(extent.len()) {
            assert_eq!(saved[*name].0[extent.len() - 1 - axis], extent[axis] + 1);
            assert_close(&saved[*name].1, &problem.fluxes(&u, axis), 1e-11);
        }
    }
}

#[test]
fn a_guess_that_is_the_answer_takes_no_iteration() {
    let sandbox = Sandbox::new();
    let arrays = [("rhs", 6.0), ("shift", 2.0), ("guess", 3.0), ("kappa", 1.0)];
    let arrays = arrays.map(|(name, value)| (name.to_owned(), (vec![5], vec![value; 5])));
    npz::write(&sandbox.path("in.npz"), &arrays.into(), Style { single: true, ..Style::default() });
    let json = sandbox.json(&words("solve in.npz --solver cg --save u.npy"), 0);
    assert_eq!(
        (&json["iterations"], read_npy(&sandbox.path("u.npy"))),
        (&json!([0]), (vec![5], vec![3.0; 5]))
    );
    assert!(json["warnings"][0].as_str().unwrap().contains("kappa"));
}

#[test]
fn the_error_is_reported_and_can_be_asked_for() {
    needs!(ShaderCache);
    let (sandbox, k) = (Sandbox::new(), vec![1.0, 1e-12, 1.0, 1.0, 1.0, 1e-12, 1.0]);
    let arrays = [("rhs".into(), (vec![7], vec![0.0; 7])), ("k".into(), (vec![7], k))];
    npz::write(&sandbox.path("in.npz"), &arrays.into(), Style::default());
    for (options, warnings, error) in [("--solver cg", 1, 1e-6), ("--max-error 1e-9", 0, 1e-9)] {
        let arguments = format!(
            "solve in.npz --boundary x=dirichlet --boundary x-low=dirichlet:1 --save u.npy {options}"
        );
        let json = sandbox.json(&words(&arguments), 0);
        assert!(
            json["error_estimate"].as_f64().unwrap() <= error && json["cycle"] == "algebraic",
            "{json}"
        );
        assert_eq!(
            json["warnings"].to_string().matches("multigrid has finished").count(),
            warnings
        );
        assert_close(
            &read_npy(&sandbox.path("u.npy")).1,
            &[1.0, 0.75, 0.5, 0.5, 0.5, 0.25, 0.0],
            error,
        );
    }
}

#[test]
fn a_file_that_is_no_whole_npz_says_what_it_is() {
    let (sandbox, three) = (Sandbox::new(), [0; 24]);
    let refused = |expected| sandbox.assert_fails(&words("solve in.npz --save u.npy"), 2, expected);
    let array = npz::npy("<f8", false, &[3], &three);
    for (bytes, expected) in [
        (&array[..], "a .npy file"),
        (b"CDF\x02", "a netCDF file"),
        (b"\x89HDF\r\n\x1a\n", "netCDF-4"),
    ] {
        std::fs::write(sandbox.path("in.npz"), bytes).unwrap();
        refused(expected);
    }
    for (compressed, descr, shape) in [(false, "<f8", 2), (true, "<f4", 3)] {
        npz::write_members(
            &sandbox.path("in.npz"),
            compressed,
            [("rhs".to_owned(), npz::npy(descr, false, &[shape], &three))],
        );
        refused("the file holds 24");
    }
}

#[test]
fn bad_input_names_its_cause_and_replaces_nothing() {
    needs!(ShaderCache);
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("u.npy"), "earlier").unwrap();
    let at_7 =
        |value: f64| (vec![3, 5], (0..15).map(|i| if i == 7 { value } else { 1.0 }).collect());
    let scalar = |value: f64| (vec![], vec![value]);
    for (name, array, options, expected) in [
        ("k", at_7(-1.0), "", "`k` is -1.0 in cell (x, y) = (2, 1), which is k[1, 2]"),
        ("shift", at_7(-2.0), "", "`shift` is -2.0 in cell (x, y) = (2, 1)"),
        ("rhs", at_7(f64::NAN), "", "`rhs` is NaN in cell (x, y) = (2, 1)"),
        ("guess", at_7(1e39), "--precision single", "finite in single precision"),
        ("k", scalar(1e-50), "--precision single", "which is 0 in single precision"),
        ("k", at_7(1e-50), "--precision single", "holds 1e-50, which is 0 in single precision"),
        ("shift", scalar(-1.0), "", "`shift` is -1.0; it must be"),
        ("k", (vec![5, 3], vec![1.0; 15]), "", "expected one number, or (3, 5)"),
        ("rhs", scalar(1.0), "", "expected (nx,), (ny, nx) or (nz, ny, nx)"),
        ("spacing", (vec![3], vec![1.0; 3]), "", "one for each axis"),
        ("spacing", (vec![2], vec![1.0, 0.0]), "", "positive"),
        ("k", scalar(1.0), "", "does not balance"),
        ("k", at_7(0.0), "--boundary all=dirichlet", "cell (2, 1) is 1e0, but must be 0"),
        ("k", scalar(1.0), "--boundary z=dirichlet", "only 2 axes"),
        ("k", scalar(1.0), "--boundary x-low=periodic", "both ends of x"),
        ("k", scalar(1.0), "--boundary left=neumann", "x-low"),
        ("k", scalar(1.0), "--boundary x=dirichlet:1,5", "`1,5` is not a finite number"),
        ("shift", scalar(1.0), "--tolerance=-1", "tolerance"),
    ] {
        let arrays = Npz::from([("rhs".into(), at_7(1.0)), (name.into(), array)]);
        npz::write(&sandbox.path("in.npz"), &arrays, Style::default());
        let arguments = format!("solve in.npz --solver cg --save u.npy {options}");
        let json = sandbox.json(&words(&arguments), 2);
        assert!(json["error"].as_str().unwrap().contains(expected), "{json}");
    }
    npz::write(&sandbox.path("in.npz"), &[("f".into(), at_7(1.0))].into(), Style::default());
    let json = sandbox.json(&words("solve in.npz --save u.npy"), 2);
    assert!(json["error"].to_string().contains("`rhs` is missing"));
    assert_eq!(std::fs::read(sandbox.path("u.npy")).unwrap(), b"earlier");
}

#[test]
pub fn the_answer_cannot_replace_its_problem() {
    let sandbox = Sandbox::new();
    let arrays = [("rhs", 6.0), ("shift", 2.0)];
    let arrays = arrays.map(|(name, value)| (name.to_owned(), (vec![5], vec![value; 5])));
    npz::write(&sandbox.path("in.npz"), &arrays.into(), Style::default());
    let refusal = sandbox.json(&words("solve in.npz --save u.npy --save ./in.npz"), 2);
    assert!(
        refusal["error"].to_string().contains("both the problem and a saved field"),
        "{refusal}"
    );
    assert_eq!(npz::read(&sandbox.path("in.npz")).0["rhs"].1, [6.0; 5]);
    assert_eq!(sandbox.files(), ["in.npz"]);
}

#[test]
fn k_can_differ_by_axis_and_the_cycle_can_be_named() {
    let sandbox = Sandbox::new();
    let problem = rough(&[31, 24], &[[Dirichlet; 2]], 0.0, 8);
    let write = |more: &[(&str, &[usize], &[f64])]| {
        let always = [("rhs", &[24, 31][..], &problem.f[..]), ("spacing", &[2], &problem.spacing)];
        let arrays = always.iter().chain(more);
        let arrays = arrays
            .map(|(name, shape, values)| (name.to_string(), (shape.to_vec(), values.to_vec())));
        npz::write(&sandbox.path("in.npz"), &arrays.collect(), Style::default());
    };
    let (faces, solve) =
        (problem.face_conductivity(0), "solve in.npz --boundary all=dirichlet --save u.npy");
    write(&[("face_kx", &[24, 32], &faces), ("ky", &[24, 31], &problem.k), ("k", &[], &[7.0])]);
    let json = sandbox.json(&words(&format!("{solve} --cycle algebraic")), 0);
    assert!(
        json["cycle"] == "algebraic" && json["error_estimate"].as_f64() <= Some(1e-9),
        "{json}"
    );
    let mut held = problem.clone();
    held.sides.iter_mut().flatten().for_each(|(_, values)| values.fill(0.0));
    held.shift.fill(0.0);
    assert_close(&read_npy(&sandbox.path("u.npy")).1, &held.answer(), 1e-8);

    let json = sandbox
        .json(&words("bench solve --problem in.npz --boundary all=dirichlet --cycle geometric"), 0);
    let [row] = &json["rows"].as_array().unwrap()[..] else { panic!("{json}") };
    assert!(
        row["verified"] == true
            && row["cycle"] == "geometric"
            && row["iterations"].as_u64() > Some(1)
    );
    assert!(row["setup_ms"].as_f64() > Some(0.0) && row["ms"].as_f64() > Some(0.0), "{row}");
    sandbox.assert_fails(&words("bench solve"), 2, "needs --problem");

    let mut negative = faces.clone();
    negative[33] = -1.0;
    for (arrays, message) in [
        (&[("kx", &[][..], &[1.0][..]), ("face_kx", &[24, 32], &faces)][..], "is given with `kx`"),
        (&[("face_ky", &[24, 32], &faces)], "expected (25, 31)"),
        (&[("kz", &[], &[1.0])], "only 2 axes"),
        (&[("face_kx", &[24, 32], &negative)], "on face (x, y) = (1, 1)"),
    ] {
        write(arrays);
        sandbox.assert_fails(&words(solve), 2, message);
    }
}
