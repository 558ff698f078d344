//! Users' stencils: their answers, their time steps, and what is said when they are wrong.

use halocline::stencil::{Simulator, Stencil};
use halocline::{
    Axis, Boundary, Corners, Effort, Error, Gpus, Grid, Precision, Sides, Tuner, wgpu,
};

use crate::command::assert_close;
use crate::devices::borrowed;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, needs};
use crate::{GPUS, TWO_GPUS, noise};

fn periodic(wgsl: &str) -> Stencil {
    Stencil::new(wgsl).variable("u", Sides::all(Boundary::Periodic))
}

fn returning(expression: &str) -> Stencil {
    periodic(&format!("fn update() -> State {{ return {expression}; }}"))
}

fn small_grid() -> Grid {
    Grid::new(&TWO_GPUS, [9, 6]).unwrap().subdomains([2, 2]).unwrap()
}

const LOPSIDED: &str = "
    fn update() -> State {
        let mixed = 0.3 * at(-2, 1, 0) + 0.2 * at(1, -1, 1) + 0.1 * along(2, -1).yx + 0.4 * start();
        let source = Real(cell.x + 10 * cell.y + 100 * cell.z) / Real(cells.z) * spacing.y;
        return mixed + dt * State(source, params.rate * time + Real(SUBSTEP));
    }";

/// `LOPSIDED` on the host. x is periodic, y is fixed below and mirrored above, and z is open.
fn lopsided_step(
    start: &[[f64; 2]],
    [nx, ny, nz]: [isize; 3],
    substeps: u32,
    time: f64,
) -> Vec<[f64; 2]> {
    (0..substeps).fold(start.to_vec(), |state, substep| {
        let at = |x: isize, y: isize, z: isize, v: usize| match y {
            -1 => [5.0, 7.0][v],
            _ => {
                let index = x.rem_euclid(nx) + nx * (y.min(ny - 1) + ny * z.clamp(0, nz - 1));
                state[index as usize][v] * if y == ny && v == 1 { -1.0 } else { 1.0 }
            }
        };
        let update = |i: isize| {
            let (x, y, z) = (i % nx, i / nx % ny, i / nx / ny);
            let sources =
                [(x + 10 * y + 100 * z) as f64 / nz as f64 * 0.25, 3.0 * time + f64::from(substep)];
            [0, 1].map(|v| {
                let mixed = 0.3 * at(x - 2, y + 1, z, v) + 0.2 * at(x + 1, y - 1, z + 1, v);
                mixed + 0.1 * at(x, y, z - 1, 1 - v) + 0.4 * start[i as usize][v] + 0.5 * sources[v]
            })
        };
        (0..nx * ny * nz).map(update).collect()
    })
}

fn lopsided(gpus: &Gpus, split: [usize; 3], substeps: u32) -> Vec<f64> {
    let grid =
        Grid::new(gpus, [13, 7, 5]).unwrap().spacing([1.0, 0.25, 1.0]).subdomains(split).unwrap();
    let sides = |fixed, mirror| {
        let sides = Sides::all(Boundary::Neumann).both(Axis::X, Boundary::Periodic);
        sides.low(Axis::Y, Boundary::Dirichlet(fixed)).high(Axis::Y, mirror)
    };
    // Names are for the host alone, so they can be any text.
    let names = ["first; } @", "θ 2"];
    let stencil = Stencil::new(LOPSIDED)
        .variable(names[0], sides(5.0, Boundary::Reflective))
        .variable(names[1], sides(7.0, Boundary::NegatedReflective));
    let mut simulator = stencil
        .parameter("rate", 0.0)
        .halo_depth([2, 1, 1])
        .substeps(substeps)
        .build(&grid)
        .unwrap();
    let values = [1, 2].map(|seed| noise(seed, grid.cells()));
    simulator.write(names[0], &values[0]).unwrap();
    simulator.scatter(names[1], if gpus.rank() == 0 { &values[1] } else { &[] }).unwrap();
    simulator.set_parameter("rate", 3.0).unwrap();
    simulator.step(0.5).unwrap();
    simulator.set_dt(Some(0.5)).unwrap();
    simulator.run(4).unwrap();
    assert_eq!((simulator.steps(), simulator.time()), (5, 2.5));

    let start: Vec<_> = values[0].iter().zip(&values[1]).map(|(&a, &b)| [a, b]).collect();
    let step =
        |state: Vec<_>, step| lopsided_step(&state, [13, 7, 5], substeps, 0.5 * f64::from(step));
    let expected = (0..5).fold(start, step);
    let got = names.map(|name| simulator.download(name).unwrap()).concat();
    let expected: Vec<_> = (0..2).flat_map(|v| expected.iter().map(move |cell| cell[v])).collect();
    assert_close(&got, &expected, 1e-14);
    got
}

pub fn assert_a_split_stencil_has_the_same_bits(gpus: &Gpus, substeps: u32) {
    assert!(lopsided(gpus, [3, 2, 2], substeps) == lopsided(&GPUS, [1, 1, 1], substeps));
}

#[test]
fn a_3_d_stencil_matches_the_host_on_any_split() {
    needs!(F64);
    first_or_all(1, [3, 1, 2, 4])
        .for_each(|substeps| assert_a_split_stencil_has_the_same_bits(&TWO_GPUS, substeps));
    assert_a_split_stencil_has_the_same_bits(&GPUS, 2);
}

#[test]
fn many_variables_fit_default_limits_and_are_split_to_fit_a_binding() {
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 1 << 16, ..Default::default() };
    let grid = Grid::new(&borrowed(wgpu::Features::empty(), limits), [2000]).unwrap();
    // The helpers take names that the kernels use too.
    let wgsl = "\u{feff}const tiles = 16;\r\nfn main(v: i32) -> i32 { return (v + 1) % tiles; }\r\n\
        fn update() -> State { var next: State; var current = at(1);\r\n\
        for (var v = 0; v < tiles; v++) { next[v] = params.add * current[main(v)]; } return next; } // end";
    let stencil = (0..16).fold(Stencil::new(wgsl).parameter("add", 2.0), |stencil, v| {
        stencil.variable(&format!("q{v}"), Sides::all(Boundary::Periodic))
    });
    let mut simulator = stencil.build(&grid.precision(Precision::Single)).unwrap();
    assert!(simulator.parts().len() > 1);
    let ramp: Vec<_> = (0..2000).map(f64::from).collect();
    simulator.write("q0", &ramp).unwrap();
    simulator.step(1.0).unwrap();
    let expected: Vec<_> = (1..2001).map(|x| f64::from(2 * (x % 2000))).collect();
    assert_eq!(simulator.download("q15").unwrap(), expected);
    assert_eq!(simulator.download("q0").unwrap(), vec![0.0; 2000]);
}

/// Each cell counts up the time, and allows steps of its own value.
const GROWING: &str = "
    fn update() -> State { return at(0, 0) + dt; }
    fn dt_limit(u: State) -> Real { return select(u, NO_LIMIT, u > 1000.0); }";

fn holding(stencil: &Stencil, usual: f64, exceptions: &[([usize; 2], f64)]) -> Simulator {
    let mut values = vec![usual; 54];
    exceptions.iter().for_each(|&([x, y], value)| values[x + 9 * y] = value);
    let mut simulator = stencil.build(&small_grid()).unwrap();
    simulator.write("u", &values).unwrap();
    simulator
}

#[test]
fn dt_is_the_least_limit_at_every_step_and_the_last_step_lands() {
    needs!(F64);
    let mut simulator = holding(&periodic(GROWING).safety(0.05), 2000.0, &[([8, 5], 1.0)]);
    assert_close(&[simulator.dt_limit().unwrap()], &[0.05], 1e-15);
    simulator.run(70).unwrap();
    assert_close(&[simulator.time()], &[1.05_f64.powi(70) - 1.0], 1e-13);
    simulator.run_until(99.0).unwrap();
    simulator.run_until(99.0).unwrap();
    assert_eq!((simulator.time(), simulator.steps()), (99.0, 100_f64.log(1.05).ceil() as u64));
    assert_close(&simulator.download("u").unwrap()[52..], &[2099.0, 100.0], 1e-14);
    assert_invalid(simulator.run_until(98.0), "the end must lie between the time, 99,");

    // Once the last cell has passed 1000, one step takes the rest.
    simulator.run_until(1e6).unwrap();
    assert_eq!(simulator.steps(), 95 + 10_f64.log(1.05).ceil() as u64 + 1);
    assert_eq!(simulator.dt_limit().unwrap(), f64::INFINITY);
    assert_invalid(simulator.run(1), "no cell limits dt");
}

fn limited_by(limit: &str) -> Stencil {
    let update = "fn update() -> State { return at(0, 0) + dt; }";
    periodic(&format!("{update} fn dt_limit(u: State) -> Real {{ return {limit}; }}")).safety(1.0)
}

#[test]
fn a_limit_sees_the_time_at_which_its_step_starts() {
    needs!(F64);
    let expected = (0..70).fold(0.0, |time, _| time + 1.0 / (1.0 + 10.0 * time));
    for stretches in [1, 70] {
        let mut simulator = holding(&limited_by("1.0 / (1.0 + 10.0 * time)"), 0.0, &[]);
        (0..stretches).for_each(|_| simulator.run(70 / stretches).unwrap());
        assert_close(&simulator.download("u").unwrap(), &[expected; 54], 1e-14);
    }
}

#[test]
fn tiny_steps_are_an_error_only_if_they_lead_nowhere() {
    needs!(F64);
    let mut doubling = holding(&limited_by("u"), 1e-12, &[]);
    doubling.run_until(1e5).unwrap();
    assert_eq!(doubling.steps(), 57);

    let mut constant = holding(&limited_by("select(NO_LIMIT, 1e-25, cell.x == 5)"), 0.0, &[]);
    assert_unhealthy(constant.run_until(1.0), ("dt_limit", [5, 0], 64));
    constant.step(1.0).unwrap();
    assert_unhealthy(constant.run(200), ("dt_limit", [5, 0], 65));
    assert_unhealthy(constant.run_until(2.0), ("dt_limit", [5, 0], 65));
}

#[test]
fn the_untuned_variant_does_not_depend_on_the_split() {
    needs!(F64);
    let [whole, parted] = [[1, 1], [4, 2]].map(|split| {
        let grid = Grid::new(&GPUS, [64, 64]).unwrap().subdomains(split).unwrap();
        returning("at(1, 0)").build(&grid).unwrap().variant()
    });
    assert_eq!(whole, parted);
}

#[test]
fn a_fixed_dt_leaves_no_sliver_of_a_step() {
    needs!(F64);
    let mut simulator = holding(&returning("at(0, 0) + dt"), 0.0, &[]);
    assert_invalid(simulator.run_until(1.0), "has no `fn dt_limit");
    simulator.set_dt(Some(0.1)).unwrap();
    for (end, steps) in [(0.3, 3), (10.0, 100), (10.25, 103)] {
        simulator.run_until(end).unwrap();
        assert_eq!((simulator.time(), simulator.steps()), (end, steps));
        assert_close(&simulator.download("u").unwrap(), &[end; 54], 1e-14);
    }
    simulator.set_dt(Some(1e-20)).unwrap();
    assert_invalid(simulator.run_until(11.0), "too short ever to reach");
}

#[track_caller]
fn assert_unhealthy<T: std::fmt::Debug>(
    result: halocline::Result<T>,
    expected: (&str, [usize; 2], u64),
) {
    match result {
        Err(Error::Unhealthy { variable, cell, steps, .. }) => {
            assert_eq!((&variable[..], [cell[0], cell[1]], steps), expected);
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_health_check_names_the_variable_and_the_first_cell() {
    needs!(F64);
    let stencil = returning("at(0, 0)").non_negative("u");
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1e-300] {
        // The first in the grid's order is not in the first subdomain that has one.
        let mut simulator = holding(&stencil, 0.0, &[([1, 5], bad), ([7, 4], bad)]);
        assert_unhealthy(simulator.check(), ("u", [7, 4], 0));
        assert_eq!(simulator.step(1.0).is_ok(), bad.is_finite());
        simulator.write("u", &[1.0; 54]).unwrap();
        simulator.step(1.0).and_then(|()| simulator.check()).unwrap();
    }
}

#[test]
fn a_run_stops_at_the_step_that_overflows() {
    needs!(F64);
    for substeps in [1, 2] {
        let stencil = returning("start() * 1e100").substeps(substeps);
        let mut simulator = holding(&stencil, 1e-250, &[([6, 3], 1.0)]);
        simulator.set_dt(Some(1.0)).unwrap();
        assert_unhealthy(simulator.run(50), ("u", [6, 3], 4));
        assert_close(&simulator.download("u").unwrap()[..1], &[1e150], 1e-14);
        assert_unhealthy(simulator.run(1), ("u", [6, 3], 4));
    }
}

#[test]
fn a_limit_that_is_nan_or_vanishes_is_an_error() {
    needs!(F64);
    let wgsl = "fn update() -> State { return at(0, 0) - 1.0; }
                fn dt_limit(u: State) -> Real { return sqrt(u); }";
    for (value, steps) in [(-1.0, 0), (0.0, 0), (2.5, 3), (1e-60, 1)] {
        let mut simulator = holding(&periodic(wgsl), 100.0, &[([8, 5], value)]);
        assert_unhealthy(simulator.run_until(50.0), ("dt_limit", [8, 5], steps));
    }
}

#[test]
fn reading_beyond_the_halo_is_an_error() {
    needs!(F64);
    for stencil in [
        returning("at(2, 0)"),
        returning("at(select(0, -1000000, cell.x == 8 && SUBSTEP == 0), 0)").substeps(2),
        returning("at(1, 1)").corners(Corners::Untouched),
        returning("along(2, 1)"),
    ] {
        let mut simulator = holding(&stencil, 1.0, &[]);
        for result in [simulator.step(1.0), simulator.check()] {
            let is_told = |message: &str| message.contains("beyond the stencil's depth of [1, 1]");
            assert!(
                matches!(&result, Err(Error::Wgsl { message, .. }) if is_told(message)),
                "{result:?}"
            );
        }
    }
}

#[test]
fn wild_indices_and_divisions_stay_harmless() {
    needs!(F64);
    let wgsl = "fn update() -> State {
        var table = array<Real, 3>(1.0, 1.0, 1.0);
        table[cell.x * 100000 + 7] = 1.0;
        return table[1] + Real(7 / (cell.x - cell.x));
    }";
    let mut simulator = holding(&periodic(wgsl), 0.0, &[]);
    simulator.step(1.0).unwrap();
    // WGSL says that a division by zero gives the dividend.
    assert_eq!(simulator.download("u").unwrap(), [8.0; 54]);
}

#[test]
fn errors_point_to_the_user_s_line() {
    needs!(F64);
    let good = "fn update() -> State { return at(0, 0); }";
    let cases = [
        (
            "fn update() -> State {\n  return at(0, 0) + ;\n}".to_owned(),
            Some(2),
            "expected expression",
        ),
        ("fn update() -> State {\r\n\r\n  return next[0];\r\n}".to_owned(), Some(3), "`next`"),
        ("fn update() -> State {\n  return at(0);\n}".to_owned(), Some(2), "at(0)"),
        ("fn update() -> State {\n  return at(0, 0) * cell.x;\n}".to_owned(), Some(2), "cell.x"),
        ("fn update() -> State {\n  return params.missing;\n}".to_owned(), Some(2), "missing"),
        (
            "fn update() -> State {\n  return exp(at(0, 0));\n}".to_owned(),
            Some(2),
            "no `exp` in f64",
        ),
        ("fn update() -> State {\n  return at(0, 0);\n".to_owned(), Some(2), "left open"),
        (format!("{good}\n/* open"), Some(2), ""),
        (
            "\nfn update(x: i32) -> State { return 0.0; }".to_owned(),
            Some(2),
            "must be `fn update()",
        ),
        ("\nfn update() -> i32 { return 0; }".to_owned(), Some(2), "must be `fn update()"),
        ("fn updat() {}".to_owned(), None, "must define `fn update()"),
        (String::new(), None, "must define `fn update()"),
        (
            format!("{good}\nfn dt_limit() -> Real {{ return 1.0; }}"),
            Some(2),
            "must be `fn dt_limit(",
        ),
        (
            format!("{good}\nfn dt_limit(q: State) -> Real {{ return at(1, 0); }}"),
            Some(2),
            "only its argument",
        ),
        (format!("{good}\n\nconst dt = 1.0;"), Some(3), "redefinition of `dt`"),
        (format!("{good}\nvar<private> count: i32;"), Some(2), "module-scope variable"),
        (
            format!("{good}\n@group(0) @binding(9) var<storage> mine: f32;"),
            Some(2),
            "module-scope variable",
        ),
        (format!("{good}\noverride size = 3;"), Some(2), "override"),
        (format!("const min = 2.0;\n{good}"), Some(1), "`min` is built in"),
        (format!("\nfn workgroupBarrier() {{}}\n{good}"), Some(2), "built in"),
        (format!("\nalias f64 = f32;\n{good}"), Some(2), "built in"),
        (format!("{good}\nfn f() {{ discard; }}"), Some(2), "fragment"),
        (format!("{good}\nfn f() -> f32 {{ return dpdx(1.0); }}"), Some(2), "fragment"),
        (format!("enable f16;\n{good}"), Some(1), "f16"),
        (format!("{good}\nfn dt_limit(q: State) -> Real {{ return dt; }}"), Some(2), "decides dt"),
        (
            "fn update() -> State { let k = 0.1;\n return at(0, 0) * k; }".to_owned(),
            Some(2),
            "write `Real(0.1)`",
        ),
        (
            "fn update() -> State { var k = 0.1;\n k = at(0, 0); return at(0, 0); }".to_owned(),
            Some(2),
            "write `Real(0.1)`",
        ),
        (format!("{good}\n@compute @workgroup_size(1) fn mine() {{}}"), Some(2), "no entry point"),
        (format!("{good}\nfn wait() {{ workgroupBarrier(); }}"), Some(2), "no barrier"),
        (format!("{good}\nfn max(a: Real, b: Real) -> Real {{ return a; }}"), Some(2), "built in"),
        (format!("{good}\nfn f() {{ halocline_next[0] = 1.0; }}"), Some(2), "are taken"),
    ];
    for (wgsl, expected_line, words) in cases {
        match periodic(&wgsl).parameter("given", 1.0).build(&small_grid()) {
            Err(Error::Wgsl { line, message, .. }) => {
                assert!(
                    line == expected_line && message.contains(words) && message.len() < 700,
                    "{wgsl}\n{line:?}: {message}"
                );
                println!("{message}");
            }
            other => panic!("{wgsl}\n{other:?}"),
        }
    }
}

#[test]
fn bad_settings_are_named() {
    needs!(F64);
    let (grid, good) = (small_grid(), || returning("at(0, 0)"));
    let single = grid.clone().precision(Precision::Single);
    let fixed = |value| good().variable("v", Sides::all(Boundary::Dirichlet(value)));
    assert_invalid(Stencil::new("").build(&grid), "1 to 16 variables");
    assert_invalid(
        good().variable("u", Sides::all(Boundary::Neumann)).build(&grid),
        "two variables",
    );
    assert_invalid(good().non_negative("h").build(&grid), "no variable `h`");
    assert_invalid(good().substeps(0).build(&grid), "1 to 16 substeps");
    assert_invalid(good().halo_depth([1]).build(&grid), "one number for each axis");
    assert_invalid(good().halo_depth([1, usize::MAX]).build(&grid), "0 to 64");
    assert_invalid(good().halo_depth([1, 4]).build(&grid), "each needs 4 cells");
    assert_invalid(good().safety(0.0).build(&grid), "safety factor");
    assert_invalid(good().parameter("g", 1e300).build(&single), "finite in single precision");
    assert_invalid(fixed(f64::NAN).build(&grid), "the fixed value of `v`");
    assert_invalid(good().build(&grid.clone().spacing([0.0, 1.0])), "spacing");
    for name in ["", "1st", "a b", "loop", "a: f32, b", "a /* */"] {
        assert_invalid(good().parameter(name, 1.0).build(&grid), "must be a WGSL identifier");
    }

    let mut simulator = good().parameter("g", 1.0).build(&single).unwrap();
    for dt in [0.0, -1.0, 1e-60, f64::NAN, f64::INFINITY] {
        assert_invalid(simulator.step(dt), "dt must be");
        assert_invalid(simulator.set_dt(Some(dt)), "dt must be");
    }
    assert_invalid(simulator.run_until(f64::NAN), "the end must lie");
    assert_invalid(simulator.write("u", &[0.0]), "needs 54 values");
    assert_invalid(simulator.download("v"), "the stencil has [\"u\"]");
    assert_invalid(simulator.set_parameter("h", 1.0), "no parameter `h`");
    assert_invalid(simulator.set_parameter("g", f64::NAN), "must be finite");
}

#[test]
fn tuning_changes_no_bit_and_later_steps_allocate_nothing() {
    needs!(F64);
    let (cache, gpus) = (tempfile::tempdir().unwrap(), Gpus::best().unwrap());
    let grid = Grid::new(&gpus, [70, 20]).unwrap().subdomains([2, 1]).unwrap();
    let [untuned, tuned] = [Effort::Off, Effort::Full].map(|effort| {
        let tuner = Tuner::new(effort).cache_dir(Some(cache.path().to_owned()));
        let stencil = returning("0.3 * at(1, 1) * at(-1, 0) + 0.7 * at(0, -1)").tuner(tuner);
        let mut simulator = stencil.build(&grid).unwrap();
        simulator.write("u", &noise(3, 1400)).unwrap();
        simulator.step(1.0).unwrap();
        let before = gpus.usage();
        (0..3).for_each(|_| simulator.step(1.0).and_then(|()| simulator.check()).unwrap());
        assert_eq!(gpus.usage(), before);
        simulator.download("u").unwrap()
    });
    assert!(untuned == tuned);
    assert!(std::fs::read_to_string(cache.path().join("tuning.json")).unwrap().contains("stencil"));
}

/// Each variable takes its neighbour's value of the next variable, through arrays of the user's own.
pub fn assert_awkward_text_runs(count: usize) {
    let each = |term: &dyn Fn(usize) -> String| (0..count).map(term).collect::<Vec<_>>().join(", ");
    let element = |v: usize| if count == 1 { "q".to_owned() } else { format!("q[{v}]") };
    let update = format!(
        "fn update() -> State {{
            let q = at(1, 0);
            var values = array({});
            return State({});
        }}",
        each(&element),
        each(&|v| format!("values[{}] + one(f32(cell.x))", (v + 1) % count)),
    );
    let stencil = Stencil::new(&[include_str!("awkward.wgsl"), &update].concat());
    let names: Vec<_> = (0..count).map(|v| format!("q{v}")).collect();
    let stencil =
        names.iter().fold(stencil, |it, name| it.variable(name, Sides::all(Boundary::Periodic)));
    let mut simulator = stencil.build(&small_grid().precision(Precision::Single)).unwrap();
    let start = |v: usize, cell: usize| (100 * v + cell) as f64;
    for (v, name) in names.iter().enumerate() {
        simulator.write(name, &(0..54).map(|cell| start(v, cell)).collect::<Vec<_>>()).unwrap();
    }
    (0..2).for_each(|_| simulator.step(1.0).unwrap());
    for (v, name) in names.iter().enumerate() {
        let expected = (0..54).map(|i| start((v + 2) % count, i / 9 * 9 + (i + 2) % 9) + 2.0);
        assert_eq!(simulator.download(name).unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn aliases_and_array_constructors_run_with_any_number_of_variables() {
    first_or_all(2, [2, 5, 1, 3, 4]).for_each(assert_awkward_text_runs);
}
