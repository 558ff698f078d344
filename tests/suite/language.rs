//! Users' WGSL means the same in every precision.

use halocline::{Boundary, CellKernel, Grid, Precision};

use crate::needs::first_or_all;
use crate::{GPUS, noise};

const PRECISIONS: [Precision; 3] = [Precision::Emulated, Precision::Single, Precision::Double];

/// Each of `values` for each pair of `a` and `b`.
fn evaluated(
    precision: Precision,
    declarations: &str,
    values: &[&str],
    [a, b]: [&[f64]; 2],
) -> Vec<Vec<f64>> {
    let cases: String = values
        .iter()
        .enumerate()
        .map(|(n, value)| format!("case {n}: {{ return {value}; }}\n"))
        .collect();
    let wgsl = format!(
        "{declarations}
        fn update() -> Real {{
            let a = first(0, 0);
            let b = second(0, 0);
            switch cell.y {{ {cases} default: {{ return 0.0; }} }}
        }}"
    );
    let grid = Grid::new(&GPUS, [a.len(), values.len()]).unwrap().precision(precision);
    let kernel =
        CellKernel::new(&wgsl).input("first", Boundary::Neumann).input("second", Boundary::Neumann);
    let (inputs, mut output) =
        ([a, b].map(|it| grid.upload(&it.repeat(values.len())).unwrap()), grid.zeros().unwrap());
    kernel.build(&grid).unwrap().run(&inputs.each_ref(), &mut [&mut output]).unwrap();
    output.download().unwrap().chunks(a.len()).map(<[f64]>::to_vec).collect()
}

fn stored(precision: Precision, value: f64) -> f64 {
    if precision == Precision::Single { (value as f32).into() } else { value }
}

type Case = (&'static str, fn(f64, f64) -> f64);

fn assert_cases(precision: Precision, declarations: &str, cases: &[Case]) {
    let drawn = |seed| noise(seed, 40).into_iter().map(|x| stored(precision, 8.0 * x - 4.0));
    let a: Vec<_> = drawn(1).chain([0.0, 0.5, -1.5, 2.5, 1.0, -3.0]).collect();
    let b: Vec<_> = drawn(2).chain([1.0, 0.5, 2.0, -1.0, 1.0, 0.25]).collect();
    let values: Vec<_> = cases.iter().map(|(value, _)| *value).collect();
    for (got, (value, exact)) in
        evaluated(precision, declarations, &values, [&a, &b]).iter().zip(cases)
    {
        for ((got, &a), &b) in got.iter().zip(&a).zip(&b) {
            let exact = exact(a, b);
            let is_close = (got - exact).abs() <= 64.0 * precision.epsilon() * exact.abs().max(1.0);
            assert!(is_close, "{precision}: {value} of {a} and {b} is {got}, not {exact}");
        }
    }
}

#[test]
fn operators_and_functions_match_the_host() {
    let cases: &[Case] = &[
        ("a + b * 0.1 - a / b", |a, b| a + b * 0.1 - a / b),
        ("-a % b", |a, b| -a % b),
        ("Real(a < b) + 2.0 * Real(a <= b) + 4.0 * Real(a == b)", |a, b| {
            f64::from(a < b) + 2.0 * f64::from(a <= b) + 4.0 * f64::from(a == b)
        }),
        ("Real(a > b) + 2.0 * Real(a >= b) + 4.0 * Real(a != b)", |a, b| {
            f64::from(a > b) + 2.0 * f64::from(a >= b) + 4.0 * f64::from(a != b)
        }),
        ("min(a, b) + 3.0 * max(a, b) + clamp(a, -1.0, 2.0) + saturate(b)", |a, b| {
            a.min(b) + 3.0 * a.max(b) + a.clamp(-1.0, 2.0) + b.clamp(0.0, 1.0)
        }),
        ("abs(a) * sign(b) + step(a, b)", |a, b| a.abs() * b.signum() + f64::from(a <= b)),
        ("floor(a) + 10.0 * ceil(a) + 100.0 * trunc(a) + 1e3 * round(a + 0.125)", |a, _| {
            a.floor() + 10.0 * a.ceil() + 100.0 * a.trunc() + 1e3 * (a + 0.125).round()
        }),
        ("fract(a) + modf(b).fract + 3.0 * modf(b).whole", |a, b| {
            a - a.floor() + b.fract() + 3.0 * b.trunc()
        }),
        ("sqrt(abs(a)) + inverseSqrt(abs(b))", |a, b| a.abs().sqrt() + b.abs().sqrt().recip()),
        (
            "ldexp(b * Real(frexp(f32(cell.y)).fract), frexp(f32(cell.y)).exp + 2) + fma(a, b, a)",
            |a, b| 36.0 * b + a * b + a,
        ),
        ("mix(a, b, 0.3) + smoothstep(-1.0, 3.0, a)", |a, b| {
            let t = ((a + 1.0) / 4.0).clamp(0.0, 1.0);
            0.7 * a + 0.3 * b + t * t * (3.0 - 2.0 * t)
        }),
        ("Real(i32(1e3 * a)) + Real(u32(abs(b))) + Real(bool(a)) + Real(f32(b))", |a, b| {
            (1e3 * a).trunc() + b.abs().trunc() + f64::from(a != 0.0) + f64::from(b as f32)
        }),
        ("mul_add(a, neg(b), div(sub(a, b), real(4.0))) + add(a, mul(b, b))", |a, b| {
            -a * b + (a - b) / 4.0 + a + b * b
        }),
    ];
    first_or_all(1, PRECISIONS).for_each(|precision| assert_cases(precision, "", cases));
}

#[test]
fn vectors_and_matrices_match_the_host() {
    let cases: &[Case] = &[
        ("dot(vec3(a, b, 1.0).zxy, vec3(vec2(a), b) * 2.0)", |a, b| 2.0 * (a + a * a + b * b)),
        (
            "length(vec2(a, b)) + distance(vec2(a, 1.0), vec2(b)) + normalize(vec2(a, b)).y",
            |a, b| a.hypot(b) + (a - b).hypot(1.0 - b) + b / a.hypot(b),
        ),
        ("dot(cross(vec3(a, b, 1.0), vec3(2.0, a, b)), vec3(1.0, 2.0, 3.0))", |a, b| {
            b * b - a + 2.0 * (2.0 - a * b) + 3.0 * (a * a - 2.0 * b)
        }),
        ("select(vec2(a), -vec2(b), vec2(a, b) > vec2<Real>())[cell.y % 2]", |a, b| {
            if b > 0.0 { -b } else { a }
        }),
        (
            "(mat2x3(a, b, 1.0, 2.0, 3.0, a) * vec2(b, 5.0)).z + (vec3(a, b, 1.0) * mat2x3(a, b, 1.0, 2.0, 3.0, a)).y",
            |a, b| b + 5.0 * a + 3.0 * a + 3.0 * b,
        ),
        (
            "(transpose(mat2x3(a, b, 1.0, 2.0, 3.0, a)) * mat2x3(1.0, 0.0, b, a, 2.0, 0.0) * 2.0)[1].x",
            |a, b| 2.0 * (a * a + 2.0 * b),
        ),
        ("determinant(mat3x3(a, 1.0, 0.0, 2.0, b, 3.0, 1.0, 0.0, 4.0))", |a, b| 4.0 * a * b - 5.0),
        (
            "reflect(vec2(a, b), vec2(0.6, 0.8)).x + faceForward(vec2(a), vec2(b, 0.0), vec2(1.0)).x",
            |a, b| a - 1.2 * (0.6 * a + 0.8 * b) - a * b.signum(),
        ),
        ("refract(vec2(0.6, -0.8), vec2(0.0, 1.0), 0.25 * b).y", |_, b| {
            -(1.0 - 0.0225 * b * b).sqrt()
        }),
        ("vec2<Real>(vec2<i32>(vec2(a, b))).y + Real(all(vec2(a, b) < vec2(1.0)))", |a, b| {
            b.trunc() + f64::from(a < 1.0 && b < 1.0)
        }),
    ];
    first_or_all(1, PRECISIONS).for_each(|precision| assert_cases(precision, "", cases));
}

pub fn assert_stores_through_variable_indices(precision: Precision) {
    let declarations = "
        fn filled(a: Real, b: Real) -> mat3x2<Real> {
            var pair = array(mat3x2<Real>(), mat3x2<Real>());
            let row = u32(b > 0.0);
            for (var column = i32(a > 0.0); column < 3; column += 2) {
                pair[row][column][row] = a;
                pair[row][column].y += b;
            }
            return pair[row];
        }";
    let cases: &[Case] = &[("dot(filled(a, b) * vec3(1.0, 2.0, 4.0), vec2(1.0, 3.0))", |a, b| {
        let [columns, row] = [if a > 0.0 { 2.0 } else { 5.0 }, if b > 0.0 { 3.0 } else { 1.0 }];
        columns * (row * a + 3.0 * b)
    })];
    assert_cases(precision, declarations, cases);
}

#[test]
fn stores_through_variable_indices_reach_their_entries() {
    for precision in first_or_all(1, [Precision::Single, Precision::Double, Precision::Emulated]) {
        assert_stores_through_variable_indices(precision);
    }
}

/// `exp` has the text rewritten in every precision.
#[test]
fn statements_and_the_user_s_own_names_keep_their_meaning() {
    let chain: String =
        (1..40).map(|n| format!("else if x < {n}.0 {{ return {n}.0; }} ")).collect();
    let declarations = format!(
        "struct Pair {{ parts: array<vec2<Real>, 2>, count: u32 }}
        const TABLE = array<Pair, 2>(Pair(), Pair(array(vec2(0.1, 0.2), vec2(0.3)), 4u));
        alias Number = Real;
        fn sin(x: Number) -> Number {{ return 2.0 * x; }}
        fn add(x: Real) -> Real {{ return x + 1.0; }}
        const position = 7.0;
        fn double(x: ptr<function, Pair>, n: i32) {{ (*x).parts[n] *= 2.0; (*x).parts[n].y -= 1.0; (*x).count++; }}
        fn changed(a: Real) -> Real {{
            var pair = TABLE[i32(a > -9.0)];
            let before = pair.parts[1].y;
            pair.parts[1][cell.x / 999 + 1] = a;
            double(&pair, 1);
            return pair.parts[1].y + pair.parts[0].x + before * Real(pair.count);
        }}
        fn looped(a: Real) -> Real {{
            var total: Real;
            var n = 0;
            loop {{
                var fresh: Real;
                fresh += a;
                if n == 1 {{ continue; }}
                switch n {{ case 0, 3: {{ total += fresh; }} case 2: {{ break; }} default: {{ total -= 0.5; }} }}
                continuing {{ n++; break if n == 5; }}
            }}
            while total > 1.0 && n > 0 {{ total /= 2.0; n--; }}
            return total;
        }}
        fn above(x: Real) -> Real {{ if x < 0.0 {{ return 0.0; }} {chain} else {{ return 99.0; }} }}"
    );
    let cases: &[Case] = &[
        ("sin(a) + add(b) + position + exp(b)", |a, b| 2.0 * a + b + 8.0 + b.exp()),
        ("changed(a)", |a, _| 2.0 * a - 1.0 + 0.1 + 1.5),
        ("looped(a)", |a, _| {
            (0..5).fold(2.0 * a - 0.5, |total, _| if total > 1.0 { total / 2.0 } else { total })
        }),
        ("above(16.0 * a)", |a, _| {
            if a >= 39.0 / 16.0 { 99.0 } else { (16.0 * a + 1.0).floor().max(0.0) }
        }),
    ];
    first_or_all(2, PRECISIONS).for_each(|precision| assert_cases(precision, &declarations, cases));
}

#[test]
fn emulated_doubles_have_the_range_of_doubles_and_their_infinity() {
    let values = [
        "min(1.0 / a, b)",
        "1.0 / (1.0 / a) + Real(b * b > 1e300)",
        "a / a",
        "sqrt(-b)",
        "(b + 1.0) - b",
    ];
    let got = evaluated(Precision::Emulated, "", &values, [&[0.0, 1e-300], &[3.0, 1e153]]);
    assert_eq!(got[0], [3.0, 1e153]);
    assert_eq!([&got[1][..], &got[4]], [[0.0, 1.0], [1.0, 0.0]]);
    assert!(got[2][0].is_nan() && got[2][1] == 1.0 && got[3].iter().all(|it| it.is_nan()));
}

#[test]
fn emulated_infinities_and_ties_behave_as_on_the_host() {
    let cases: [Case; 7] = [
        ("round(a + b - 1.5)", |a, b| (a + b - 1.5).round_ties_even()),
        ("a * (b / a)", |a, b| a * (b / a)),
        ("(1.0 / a) / (b / a)", |a, b| (1.0 / a) / (b / a)),
        ("Real(1.0 / (1.0 / a + 1.0 / b) == 0.0)", |a, b| {
            f64::from(1.0 / (1.0 / a + 1.0 / b) == 0.0)
        }),
        ("1.0 / a - 1.0 / b", |a, b| 1.0 / a - 1.0 / b),
        ("fma(1.0 / a, b, 1.0 / a)", |a, b| (1.0 / a).mul_add(b, 1.0 / a)),
        ("(a * b) / b", |a, b| (a * b) / b),
    ];
    let (a, b) = ([0.0, 0.0, 0.0, 2.0, 1e200, 1e-200], [0.0, 1.0, -0.5, 0.0, 1e200, 1e-200]);
    for (got, (value, exact)) in
        evaluated(Precision::Emulated, "", &cases.map(|it| it.0), [&a, &b]).iter().zip(cases)
    {
        for ((&got, a), b) in got.iter().zip(a).zip(b) {
            let exact = exact(a, b);
            let is_right =
                got == exact || (got / exact - 1.0).abs() < 1e-15 || got.is_nan() && exact.is_nan();
            assert!(is_right, "{value} of {a:e} and {b:e} is {got:e}, not {exact:e}");
        }
    }
}

pub fn assert_functions_are_accurate(precision: Precision) {
    let (most, least) = match precision {
        Precision::Single => (f32::MAX.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::MAX, f64::MIN_POSITIVE),
    };
    let count = crate::needs::usual_or_thorough(300, 20_000);
    let spread =
        |seed, width: f64| noise(seed, count).into_iter().map(move |x| width * (2.0 * x - 1.0));
    let range = 0.999 * f64::ln(most);
    let near_one = spread(5, 12.0).map(|x| 1.0 + (x.abs() - 14.0).exp().copysign(x));
    let right_angles = (0..count).map(|n| (n * n) as f64 * std::f64::consts::FRAC_PI_2);
    let a = spread(1, 4.0)
        .chain(spread(2, range))
        .chain(spread(3, range - 2.0).map(f64::exp))
        .chain(near_one)
        .chain(right_angles);
    let a: Vec<_> = a.chain([0.0, 1.0, -1.0, -2.0, 1e-30]).map(|a| stored(precision, a)).collect();
    // Powers whose results cover the range, and whole ones.
    let powers = a.iter().zip(noise(4, a.len())).map(|(&a, x)| match a > 0.0 && a != 1.0 {
        true => x.powi(3) * range / a.ln() * (1e3 * x).sin().signum(),
        false => (9.0 * x - 4.0).floor(),
    });
    let b: Vec<_> = powers.map(|b| stored(precision, b)).collect();
    let cases: [Case; 6] = [
        ("exp(a)", |a, _| a.exp()),
        ("log(a)", |a, _| a.ln()),
        ("pow(a, b)", f64::powf),
        ("sin(a)", |a, _| a.sin()),
        ("cos(vec2(b, a)).y", |a, _| a.cos()),
        ("tanh(a)", |a, _| a.tanh()),
    ];
    for (got, (value, exact)) in
        evaluated(precision, "", &cases.map(|it| it.0), [&a, &b]).iter().zip(cases)
    {
        let mut worst: f64 = 0.0;
        for ((&got, &a), &b) in got.iter().zip(&a).zip(&b) {
            let exact = exact(a, b);
            let unit = precision.epsilon() * exact.abs().log2().floor().exp2();
            let is_right = match exact.abs() {
                size if size < least => (got - exact).abs() <= least,
                size if size <= most => {
                    worst = worst.max((got - exact).abs() / unit);
                    (got - exact).abs() <= 4.0 * unit
                }
                _ => !got.is_finite(),
            };
            assert!(is_right, "{precision}: {value} of {a:e} and {b:e} is {got:e}, not {exact:e}");
        }
        println!("{precision}: {value} is within {worst:.2} units");
    }
}

#[test]
fn the_supplied_functions_are_good_to_four_units_in_the_last_place() {
    PRECISIONS.into_iter().for_each(assert_functions_are_accurate);
}
