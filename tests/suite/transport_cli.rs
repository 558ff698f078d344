//! `halocline solve` with widths, Robin sides, held cells and a velocity.

use base64::prelude::*;
use halocline::Advection;

use crate::command::{Sandbox, assert_close, read_npy};
use crate::needs::needs;
use crate::npz::{self, Npz, Style};
use crate::solve_cli::words;
use crate::transport::{Side, Transport, clustered};
use crate::uneven::awkward;

pub const OPTIONS: &str =
    "--boundary all=robin:3:0.5 --boundary x-low=dirichlet:2 --advection upwind";

/// What `OPTIONS` describe, with `in.npz` in the sandbox. It has no `rhs`.
pub fn problem_in(sandbox: &Sandbox) -> Transport {
    let problem = awkward(&[clustered(21, 30.0), clustered(18, 10.0)], "N");
    let mut problem = problem.streaming(|x, y| 5.0 * y - x * x);
    let robin = |cells| Side::Robin(vec![3.0; cells], vec![0.5; cells]);
    problem.sides = vec![[Side::Dirichlet(vec![2.0; 18]), robin(18)], [robin(21), robin(21)]];
    problem.f.fill(0.0);
    let (mask, values) = problem.held.clone().unwrap();
    let arrays = [
        ("k", vec![18, 21], problem.k.clone()),
        ("dx", vec![21], problem.widths[0].clone()),
        ("dy", vec![18], problem.widths[1].clone()),
        ("held", vec![18, 21], mask.into_iter().map(f64::from).collect()),
        ("held_value", vec![18, 21], values),
        ("vx", vec![18, 22], problem.velocity[0].clone()),
        ("vy", vec![19, 21], problem.velocity[1].clone()),
    ];
    let arrays = arrays.map(|(name, shape, values)| (name.to_owned(), (shape, values)));
    npz::write(
        &sandbox.path("in.npz"),
        &arrays.into(),
        Style { fortran: true, ..Style::default() },
    );
    Transport { advection: Advection::Upwind, ..problem }
}

pub fn assert_flows(json: &serde_json::Value, expected: &[f64]) {
    let sides = ["x-low", "x-high", "y-low", "y-high"].map(|side| &json["flow"][side]);
    let flows = sides.into_iter().chain([&json["held_flow"]]).map(|flow| flow.as_f64().unwrap());
    assert_close(&flows.collect::<Vec<_>>(), expected, 1e-10);
}

/// Each array of a VTK file.
fn arrays_in(text: &str) -> Vec<Vec<f64>> {
    let encoded = text.split("</DataArray>").filter(|piece| piece.contains("<DataArray"));
    let bytes =
        encoded.map(|piece| BASE64_STANDARD.decode(piece.rsplit('>').next().unwrap()).unwrap());
    bytes.map(|bytes| bytemuck::pod_collect_to_vec(&bytes[8..])).collect()
}

#[test]
fn the_answer_its_flows_and_its_coordinates_are_saved() {
    let sandbox = Sandbox::new();
    let problem = problem_in(&sandbox);
    let json = sandbox.json(
        &words(&format!("solve in.npz {OPTIONS} --save all.npz --save u.vtr --save u.png")),
        0,
    );
    assert!(
        json["solver"] == "bicgstab"
            && json["cycle"] == "algebraic"
            && json["warnings"][0].is_null(),
        "{json}"
    );
    let (saved, _) = npz::read(&sandbox.path("all.npz"));
    let u = &saved["u"].1;
    assert_close(u, &problem.answer(), 1e-8);
    assert_close(&saved["flux_y"].1, &problem.fluxes(u, 1), 1e-11);
    assert_flows(&json, &problem.flow(u));

    vtkio::Vtk::import(sandbox.path("u.vtr")).unwrap();
    let [values, x, y, z] =
        &arrays_in(&std::fs::read_to_string(sandbox.path("u.vtr")).unwrap())[..]
    else {
        panic!()
    };
    assert_eq!((values, &z[..]), (u, &[0.0][..]));
    for (edges, widths) in [x, y].into_iter().zip(&problem.widths) {
        assert_close(
            &edges.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(),
            widths,
            1e-14,
        );
    }

    needs!(ShaderCache);
    let json = sandbox.json(&words(&format!("bench solve --problem in.npz {OPTIONS}")), 0);
    assert!(json["rows"][0]["verified"] == true, "{json}");
}

#[test]
fn a_picture_gives_each_cell_its_width_and_rhs_may_be_a_number() {
    let sandbox = Sandbox::new();
    let arrays = [
        ("dx", vec![2], vec![1.0, 3.0]),
        ("rhs", vec![], vec![2.0]),
        ("shift", vec![2], vec![1.0, 2.0]),
        ("k", vec![], vec![0.0]),
        ("vx", vec![], vec![0.0]),
    ];
    let arrays = arrays.map(|(name, shape, values)| (name.to_owned(), (shape, values)));
    npz::write(&sandbox.path("in.npz"), &arrays.into(), Style::default());
    sandbox.json(&words("solve in.npz --solver cg --save u.npy --save u.png"), 0);
    assert_close(&read_npy(&sandbox.path("u.npy")).1, &[2.0, 1.0], 1e-12);
    let png = std::io::Cursor::new(std::fs::read(sandbox.path("u.png")).unwrap());
    let mut reader = png::Decoder::new(png).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    // The map is 800 wide, from x = 24.
    let bright = (24..824).filter(|x| pixels[3 * (100 * width + x)] > 128);
    assert_eq!(bright.count(), 200);
}

#[test]
fn an_origin_far_from_zero_keeps_its_digits() {
    let sandbox = Sandbox::new();
    let deck = "*tea\nstate 1 density=1 energy=1\nx_cells=4\ny_cells=2\nxmin=5412345.125\nxmax=5412345.25\n\
                ymin=0\nymax=1\nend_step=1\ntl_use_cg\n*endtea\n";
    std::fs::write(sandbox.path("tea.in"), deck).unwrap();
    sandbox.json(&words("run --save u.vti --save u.vtr"), 0);
    let [image, rectilinear] =
        ["u.vti", "u.vtr"].map(|name| std::fs::read_to_string(sandbox.path(name)).unwrap());
    assert!(image.contains(r#"Origin="5412345.125 0 0" Spacing="0.03125 0.5 1""#), "{image}");
    assert_eq!(arrays_in(&rectilinear)[1][..2], [5412345.125, 5412345.15625]);
    vtkio::Vtk::import(sandbox.path("u.vti")).unwrap();
}

#[test]
fn bad_input_names_its_array_and_cell_and_saves_nothing() {
    needs!(ShaderCache);
    let sandbox = Sandbox::new();
    let with_nan = |shape: [usize; 2]| {
        (
            shape.to_vec(),
            (0..shape[0] * shape[1]).map(|i| if i == 7 { f64::NAN } else { 1.0 }).collect(),
        )
    };
    let (list, number) =
        (|values: &[f64]| (vec![values.len()], values.to_vec()), |value| (vec![], vec![value]));
    for (more, options, expected) in [
        (vec![("dy", list(&[1.0, -2.0, 1.0]))], "", "`dy` is -2.0 in cell 1, which is dy[1]"),
        (vec![("dx", list(&[1.0; 3]))], "", "`dx` has shape (3,); expected one number, or (5,)"),
        (vec![("dz", number(1.0))], "", "`dz` is along z, but `k` has only 2 axes"),
        (vec![("dy", list(&[1.0, 2.0, 1.0]))], "--save u.vti", "save as .vtr"),
        (vec![("vx", with_nan([3, 5]))], "", "`vx` has shape (3, 5); expected (3, 6)"),
        (
            vec![("vy", with_nan([4, 5]))],
            "",
            "`vy` is NaN on face (x, y) = (2, 1), which is vy[1, 2]",
        ),
        (
            vec![("vx", number(1.0))],
            "",
            "vx leaves the problem singular: nothing upstream fixes u in cell (0, 0)",
        ),
        (
            vec![("vx", number(1.0))],
            "--boundary x=dirichlet --solver ppcg",
            "ppcg needs a symmetric operator",
        ),
        (vec![("held", with_nan([3, 5]))], "", "`held` is NaN in cell (x, y) = (2, 1)"),
        (
            vec![("held", number(1.0)), ("held_value", with_nan([3, 5]))],
            "",
            "`held_value` is NaN in cell (x, y) = (2, 1)",
        ),
        (vec![], "--boundary y=robin:-1:0", "transfer coefficient is -1"),
        (vec![], "--boundary y=robin:25", "as in robin:25:298"),
    ] {
        let arrays = more.into_iter().chain([("k", (vec![3, 5], vec![1.0; 15]))]);
        npz::write(
            &sandbox.path("in.npz"),
            &Npz::from_iter(arrays.map(|(name, it)| (name.to_owned(), it))),
            Style::default(),
        );
        sandbox.assert_fails(&words(&format!("solve in.npz --save u.npy {options}")), 2, expected);
        assert!(!sandbox.path("u.npy").exists());
    }
}

#[test]
fn held_values_without_a_mask_are_ignored_with_a_warning() {
    let sandbox = Sandbox::new();
    let arrays = [
        ("rhs", vec![1], vec![6.0]),
        ("shift", vec![], vec![2.0]),
        ("held_value", vec![3], vec![f64::NAN; 3]),
    ];
    let arrays = arrays.map(|(name, shape, values)| (name.to_owned(), (shape, values)));
    npz::write(&sandbox.path("in.npz"), &arrays.into(), Style::default());
    let json = sandbox.json(&words("solve in.npz --solver cg --save u.npy"), 0);
    assert!(json["warnings"].to_string().contains("`held_value` is ignored"), "{json}");
    assert_close(&read_npy(&sandbox.path("u.npy")).1, &[3.0], 1e-12);
}

#[test]
fn the_two_ends_of_a_periodic_axis_s_faces_may_differ_by_rounding_alone() {
    let sandbox = Sandbox::new();
    let arguments = words("solve in.npz --boundary x=periodic --solver cg --save u.npy");
    let write = |last: f64| {
        let arrays =
            [("rhs", vec![2], vec![3.0, -3.0]), ("face_kx", vec![3], vec![1.0, 2.0, last])];
        let arrays = arrays.map(|(name, shape, values)| (name.to_owned(), (shape, values)));
        npz::write(&sandbox.path("in.npz"), &arrays.into(), Style::default());
    };
    write(1.0 + f64::from(f32::EPSILON));
    sandbox.json(&arguments, 0);
    assert_close(&read_npy(&sandbox.path("u.npy")).1, &[0.5, -0.5], 1e-6);
    write(1.000_001);
    sandbox.assert_fails(
        &arguments,
        2,
        "face (2) across x is 1.000001; it must be that of the first",
    );
}
