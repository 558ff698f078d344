//! What is said when a stencil's text or settings are wrong.

use halocline::stencil::Stencil;
use halocline::{Boundary, Corners, CustomOperator, Error, Precision, Sides};

use crate::fields::assert_invalid;
use crate::stencils::{holding, periodic, returning, small_grid};

#[test]
fn reading_beyond_the_halo_is_an_error() {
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
fn errors_point_to_the_user_s_line() {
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
            "fn update() -> State {\n  return tan(at(0, 0));\n}".to_owned(),
            Some(2),
            "no `tan` in f64",
        ),
        (
            "fn update() -> State {\n  return frexp(at(0, 0)).fract;\n}".to_owned(),
            Some(2),
            "no `frexp` in f64",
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
fn long_or_deep_text_is_compiled_or_refused_on_a_small_stack() {
    let update = |body: String| format!("fn update() -> State {{ {body} }}");
    let sum = move |terms| update(format!("let a = at(0, 0); return a{};", " + a".repeat(terms)));
    let chain = |count: usize, link: fn(usize) -> String| (0..count).map(link).collect::<String>();
    let calling = |count: usize, link| {
        let last = format!("fn g{count}(x: Real) -> Real {{ return x * x + 1.0; }}");
        chain(count, link) + &last + &update("return g0(at(0, 0));".to_owned())
    };
    let refused = [
        sum(200_000),
        update(format!("return at(0, 0){};", " + at(0, 0)".repeat(5000))),
        update("var table: array<Real, 50000000>; return table[cell.x];".to_owned()),
        update(format!("return at(0, 0){};", " + array<Real, 1>(1.0)[0]".repeat(20_000))),
        update(format!("return at(0, 0){};", " /* ; */ + // ;\n 1.0".repeat(20_000))),
        update(format!("return spacing{}.x;", ".xy".repeat(100_000))),
        update(format!("return {}dt;", "- ".repeat(50_000))),
        update(format!("return {}dt{};", "(".repeat(5000), ")".repeat(5000))),
        update(format!("{}{} return dt;", "{".repeat(200_000), "}".repeat(200_000))),
        update(format!("if dt > 1.0 {{}} {} return dt;", "else if dt > 1.0 {} ".repeat(20_000))),
        format!("alias T = {}f32{};", "array<".repeat(3000), ", 1>".repeat(3000)),
        chain(30_000, |n| format!("const c{n} = c{};", n + 1)),
        calling(5000, |n| format!("fn g{n}(x: Real) -> Real {{ return g{}(x); }}", n + 1)),
        calling(40, |n| {
            format!("fn g{n}(x: Real) -> Real {{ return g{0}(x) + g{0}(-x); }}", n + 1)
        }),
    ];
    let build = move || {
        let grid = small_grid().precision(Precision::Single);
        for text in &refused {
            let errors =
                [periodic(text).build(&grid).err(), CustomOperator::new(text).build(&grid).err()];
            assert!(
                errors.iter().all(|it| matches!(it, Some(Error::Wgsl { .. }))),
                "{:.70}: {errors:?}",
                text
            );
        }
        let mut long = periodic(&sum(2999)).build(&grid).unwrap();
        long.write("u", &vec![1.0; grid.cells()]).and_then(|()| long.step(1.0)).unwrap();
        assert_eq!(long.download("u").unwrap(), vec![3000.0; grid.cells()]);
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(build).unwrap().join().unwrap();
}
