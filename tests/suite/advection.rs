//! Velocities, and BiCGStab.

use std::f64::consts::PI;

use halocline::{
    Advection, Axis, Condition, CustomOperator, Cycle, Diffusion, Error, Gpus, Grid, Method,
    Precision, Preconditioner, Sides, Solver, Stop,
};

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::first_or_all;
use crate::solvers::options;
use crate::transport::{Side, Transport, clustered, solve_directly};
use crate::uneven::{assert_random_problems_are_solved, assert_solved, auto, awkward};
use crate::{GPUS, TWO_GPUS, noise};

fn even(extent: &[usize]) -> Vec<Vec<f64>> {
    extent.iter().map(|&cells| vec![1.0 / cells as f64; cells]).collect()
}

fn vortex(speed: f64) -> impl Fn(f64, f64) -> f64 {
    move |x, y| speed * (PI * x).sin() * (PI * y).sin() / PI
}

pub fn assert_an_awkward_flow_is_solved(precision: Precision) {
    let problem = awkward(&[clustered(21, 30.0), clustered(18, 10.0)], "DNRD");
    let problem = problem.streaming(|x, y| 5.0 * y - 0.2 * x + vortex(8.0)(x, y));
    let grid = problem.grid(&GPUS).precision(precision).subdomains([1, 2]).unwrap();
    let report = assert_solved(&problem, &grid, &auto(), precision == Precision::Single);
    assert!(report.iterations <= 30 && report.cycle == Some(Cycle::Algebraic), "{report:?}");
}

#[test]
fn a_flow_past_held_cells_and_through_every_kind_of_side_matches_the_direct_solve() {
    for precision in first_or_all(2, [Precision::Double, Precision::Single, Precision::Emulated]) {
        assert_an_awkward_flow_is_solved(precision);
    }
}

#[test]
fn it_does_so_in_one_and_three_dimensions_and_across_periodic_sides() {
    let cases = [
        (vec![clustered(7, 10.0), clustered(8, 2.0), clustered(9, 20.0)], "DNPPDR", vec![2, 2, 1]),
        (vec![clustered(700, 1000.0)], "DN", vec![3]),
        (vec![clustered(19, 5.0), vec![0.05]], "PP", vec![2, 1]),
        (vec![clustered(2, 5.0), clustered(300, 5.0)], "PPDR", vec![1, 2]),
    ];
    for (widths, kinds, split) in first_or_all(1, cases) {
        let problem = awkward(&widths, kinds).drifting(3.0, 2.0);
        assert_solved(
            &problem,
            &problem.grid(&TWO_GPUS).subdomains(split).unwrap(),
            &auto(),
            false,
        );
    }
}

#[test]
fn random_flows_match_the_direct_solve() {
    assert_random_problems_are_solved(true);
}

#[test]
fn the_iterations_are_few_at_any_peclet_number() {
    for (peclet, advection) in [
        (1e-3, Advection::Exponential),
        (1e2, Advection::Upwind),
        (1e4, Advection::Exponential),
        (1e7, Advection::Upwind),
    ] {
        let plain = Transport {
            advection,
            ..Transport::new(&[clustered(41, 1000.0), clustered(37, 10.0)], "D")
        };
        for problem in [
            plain.clone().streaming(vortex(peclet)),
            plain.streaming(|x, y| peclet * (y - 0.6 * x)),
        ] {
            let (report, u) =
                problem.solve(&problem.grid(&GPUS), &auto(), Stop::relative_to_rhs(1e-10)).unwrap();
            assert!(report.iterations <= 30, "{peclet}: {report:?}");
            assert_close(&u, &problem.answer(), 1e-8);
        }
    }
}

/// The walls then hardly tie the fluid down, and its level is a billion times its variation.
#[test]
fn a_closed_flow_finds_its_level_at_a_peclet_number_of_1e11() {
    let mut problem = Transport::new(&even(&[42, 38]), "D").streaming(vortex(1e11));
    problem.sides = vec![
        [38, 38].map(|cells| Side::Dirichlet(vec![0.0; cells])),
        [42, 42].map(|cells| Side::Dirichlet(vec![0.0; cells])),
    ];
    problem.f.fill(1.0);
    let (report, u) = problem.solve(&problem.grid(&GPUS), &auto(), Stop::error(1e-6)).unwrap();
    assert!(report.iterations <= 30, "{report:?}");
    // All of the source leaves through the walls, whose conductance is 2/h.
    assert_close(&u, &vec![1.0 / (4.0 * (42.0 + 38.0)); u.len()], 1e-4);
}

#[test]
fn the_exponential_flux_is_exact_along_a_line() {
    let widths = clustered(40, 20.0);
    let grid = Grid::new(&GPUS, [40]).unwrap().widths(Axis::X, widths).unwrap();
    let ends = Sides::all(Condition::Dirichlet(0.0)).high(Axis::X, Condition::Dirichlet(1.0));
    for v in [1e-9, 3.0, -40.0, 600.0] {
        let line = Diffusion::new(&grid).velocity(Axis::X, v).sides(ends).build().unwrap();
        let mut u = grid.zeros().unwrap();
        Solver::new(&line, &auto())
            .unwrap()
            .solve(&grid.zeros().unwrap(), &mut u, Stop::error(1e-11))
            .unwrap();
        let exact: Vec<_> =
            grid.centres(Axis::X).iter().map(|x| (v * x).exp_m1() / v.exp_m1()).collect();
        assert_close(&u.download().unwrap(), &exact, 1e-10);
    }
}

#[test]
fn each_flux_has_its_order() {
    for (advection, expected) in [(Advection::Exponential, 2.0), (Advection::Upwind, 1.0)] {
        let error = |cells: usize| {
            let edge = |face: usize| (face as f64 / cells as f64).exp_m1() / 1_f64.exp_m1();
            let widths: Vec<_> = (0..cells).map(|cell| edge(cell + 1) - edge(cell)).collect();
            let problem =
                Transport::new(&[widths.clone(), widths], "D").streaming(|x, y| 4.0 * y - 3.0 * x);
            let sides = vec![[(); 2].map(|()| Side::Dirichlet(vec![0.0; cells])); 2];
            let mut problem = Transport { advection, sides, ..problem };
            problem.f = problem.each_cell(|at| {
                let [(sx, cx), (sy, cy)] = [0, 1].map(|axis| (PI * at[axis]).sin_cos());
                PI * (4.0 * cx * sy + 3.0 * sx * cy + 2.0 * PI * sx * sy)
            });
            let exact = problem.each_cell(|at| (PI * at[0]).sin() * (PI * at[1]).sin());
            let (_, u) = problem.solve(&problem.grid(&GPUS), &auto(), Stop::error(1e-9)).unwrap();
            u.iter().zip(exact).map(|(u, exact)| (u - exact).abs()).fold(0.0, f64::max)
        };
        let order = (error(40) / error(80)).log2();
        assert!((order - expected).abs() < 0.15, "{advection:?}: {order}");
    }
}

#[test]
fn a_solver_follows_velocities_that_are_fields() {
    let mut problem = Transport::new(&even(&[21, 18]), "DNPP");
    problem.shift.fill(10.0);
    let grid = problem.grid(&GPUS).subdomains([1, 2]).unwrap();
    let (f, mut u, mut solver) = (grid.upload(&problem.f).unwrap(), grid.zeros().unwrap(), None);
    for speed in [0.0, 30.0, -3.0] {
        problem = problem.drifting(speed, speed / 3.0);
        let [vx, vy] = [Axis::X, Axis::Y].map(|axis| {
            grid.faces(axis).unwrap().upload(&problem.velocity[axis as usize]).unwrap()
        });
        let operator =
            problem.builder(&grid).velocity(Axis::X, &vx).velocity(Axis::Y, &vy).build().unwrap();
        let solver = solver.get_or_insert_with(|| Solver::new(&operator, &auto()).unwrap());
        solver.set_operator(&operator).unwrap();
        solver.solve(&f, &mut u, Stop::error(1e-9)).unwrap();
        assert_eq!(solver.method(), Method::Bicgstab);
        assert_close(&u.download().unwrap(), &problem.answer(), 1e-8);
    }
    let still = Transport { velocity: Vec::new(), ..problem };
    assert_invalid(
        solver.unwrap().set_operator(&still.builder(&grid).build().unwrap()),
        "a velocity",
    );
}

/// With a Neumann inflow, u is fixed only by what diffuses against the stream. It is 1 throughout.
#[test]
fn an_error_upstream_is_found_or_the_solve_fails() {
    let grid = Grid::new(&GPUS, [60, 20]).unwrap().spacing([1.0 / 60.0; 2]);
    let sides = Sides::all(Condition::Neumann(0.0)).high(Axis::X, Condition::Dirichlet(1.0));
    for peclet in [5.0, 12.0, 18.0, 25.0, 40.0, 300.0] {
        let operator =
            Diffusion::new(&grid).velocity(Axis::X, peclet).sides(sides).build().unwrap();
        for tolerance in [1e-4, 1e-10] {
            let (f, mut u) = (grid.zeros().unwrap(), grid.zeros().unwrap());
            match Solver::new(&operator, &auto()).unwrap().solve(
                &f,
                &mut u,
                Stop::relative_to_rhs(tolerance),
            ) {
                Ok(report) => {
                    let most =
                        (100.0 * tolerance).min(30.0 * report.error_estimate.unwrap() + 1e-12);
                    assert_close(&u.download().unwrap(), &[1.0; 1200], most);
                }
                Err(error @ Error::NotConverged { .. }) if peclet > 12.0 => {
                    assert!(error.to_string().contains("Dirichlet side"), "{error}");
                }
                Err(error) => panic!("{peclet}: {error}"),
            }
        }
    }
}

#[test]
fn a_flow_that_leaves_the_problem_singular_is_named_with_a_cell() {
    let grid = Grid::new(&GPUS, [4, 2]).unwrap();
    let inlet = Sides::all(Condition::Neumann(0.0)).low(Axis::X, Condition::Dirichlet(1.0));
    let (plain, dead_end) =
        (Diffusion::new(&grid), [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
    let (mut uneven_ends, boxed) = ([1.0; 10], [0.0, 1.0, 1.0, 1.0, 0.0].repeat(2));
    uneven_ends[9] = 2.0;
    let faces = |values: &[f64]| grid.faces(Axis::X).unwrap().upload(values).unwrap();
    let (lost, wrapped) = (faces(&dead_end.map(|v| 1.0 / v)), faces(&uneven_ends));
    let periodic = plain.clone().shift(1.0).sides(Sides::all(Condition::Periodic));
    for (builder, message) in [
        (
            plain.clone().velocity(Axis::X, 1.0),
            "vx leaves the problem singular: nothing upstream fixes u in cell (0, 0)",
        ),
        (plain.clone().velocity(Axis::X, &boxed), "what enters cell (0, 0) has no way out"),
        (
            plain.clone().conductivity(0.0).sides(inlet).velocity(Axis::X, &dead_end),
            "what enters cell (0, 1) has no way out",
        ),
        (
            plain.clone().sides(Sides::all(Condition::Periodic)).velocity(Axis::Y, 1.0),
            "vy leaves the problem singular",
        ),
        (
            plain.clone().velocity(Axis::X, &[1.0; 8]),
            "velocity vx, a grid of 4 x 2 cells has 10 faces",
        ),
        (plain.clone().velocity(Axis::X, &lost), "vx on face (2, 1) across x is inf"),
        (plain.clone().velocity(Axis::Z, 1.0), "no axis z"),
        (periodic.clone().velocity(Axis::X, &uneven_ends), "face (4, 1) across x is 2"),
        (periodic.velocity(Axis::X, &wrapped), "face (4, 1) across x is 2"),
    ] {
        assert_invalid(builder.build(), message);
    }
}

/// With no diffusion, one stream winds through all cells: along x in even rows, and back in odd ones.
pub fn assert_a_winding_flow_is_followed(gpus: &Gpus) {
    let mut problem = Transport::new(&even(&[9, 9]), "DNNN");
    problem.k.fill(0.0);
    let along = |face: usize| match (face % 10, face / 10) {
        (0, 0) | (9, 8) => 1.0,
        (0 | 9, _) => 0.0,
        (_, y) => [1.0, -1.0][y % 2],
    };
    let across = |face: usize| (1..9).contains(&(face / 9)) && face % 9 == face / 9 % 2 * 8;
    problem.velocity =
        vec![(0..90).map(along).collect(), (0..90).map(|face| across(face).into()).collect()];
    let grid = problem.grid(gpus).subdomains([3, 2]).unwrap();
    let (_, u) = problem.solve(&grid, &auto(), Stop::relative_to_rhs(1e-12)).unwrap();
    assert_close(&u, &problem.answer(), 1e-8);

    // Only what has passed this cell is trapped by a closed outlet.
    let mut closed = problem.clone();
    (closed.shift[9 * 4 + 6], closed.velocity[0][89]) = (1.0, 0.0);
    assert_invalid(closed.builder(&grid).build(), "what enters cell (7, 4) has no way out");
    problem.sides[0][0] = Side::Neumann(vec![0.0; 9]);
    problem.shift[9 * 4 + 6] = 1.0;
    assert_invalid(problem.builder(&grid).build(), "nothing upstream fixes u in cell (0, 0)");
}

#[test]
fn a_flow_is_followed_to_and_fro_across_the_cuts() {
    assert_a_winding_flow_is_followed(&GPUS);
}

#[test]
fn still_pockets_and_walls_can_lie_beside_a_flow() {
    let mut problem =
        Transport::new(&even(&[21, 18]), "DNNN").streaming(|_, y| 50.0 * (y - 0.5).max(0.0));
    let row = |cell: usize| cell / 21;
    let mut exact = noise(2, 21 * 18);
    for (cell, u) in exact.iter_mut().enumerate() {
        problem.k[cell] =
            f64::from(row(cell) != 4 && (row(cell) > 4 || cell % 21 > 0) && row(cell) < 15);
        *u *= f64::from(problem.k[cell] > 0.0 || row(cell) >= 15);
    }
    let pocket: Vec<_> = (0..4 * 21).filter(|cell| cell % 21 > 0).collect();
    let mean = pocket.iter().map(|&cell| exact[cell]).sum::<f64>() / pocket.len() as f64;
    pocket.into_iter().for_each(|cell| exact[cell] -= mean);
    problem.f = problem.source_of(&exact);
    assert_close(
        &problem.solve(&problem.grid(&GPUS), &auto(), Stop::error(1e-9)).unwrap().1,
        &exact,
        1e-8,
    );
}

#[test]
fn methods_for_symmetric_operators_refuse_others_by_name() {
    let mut problem = Transport::new(&even(&[21, 18]), "D");
    problem.shift.fill(1e3);
    let grid = problem.grid(&GPUS);
    assert_solved(&problem, &grid, &options(Method::Bicgstab, Preconditioner::Block), false);
    let problem = problem.streaming(vortex(20.0));
    let operator = problem.builder(&grid).build().unwrap();
    for method in [Method::Cg, Method::Chebyshev, Method::Ppcg] {
        let refused = Solver::new(&operator, &options(method, Preconditioner::None));
        assert_invalid(refused, &format!("{method} needs a symmetric operator"));
    }
    assert_invalid(
        Solver::new(&operator, &auto().cycle(Cycle::Geometric)),
        "geometric cycle takes no velocity",
    );
    for method in [Method::Multigrid, Method::Jacobi] {
        assert_solved(&problem, &grid, &options(method, Preconditioner::None), false);
    }
}

#[test]
fn a_custom_operator_may_be_non_symmetric_and_take_a_multigrid() {
    let wgsl = "fn apply() -> Real {
        let around = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) + 0.25 * (at(-1, -1) + at(1, 1));
        return params.scale * (4.5 * at(0, 0) - around + params.v * (at(1, 0) - at(-1, 0)));
    }";
    let grid = Grid::new(&GPUS, [33, 30]).unwrap().subdomains([1, 2]).unwrap();
    let (b, walls) = (noise(1, grid.cells()), Sides::all(Condition::Dirichlet(0.0)));
    let custom =
        |v: f64, scale: f64| CustomOperator::new(wgsl).parameter("v", v).parameter("scale", scale);
    let similar = Diffusion::new(&grid).sides(walls).velocity(Axis::X, 0.6).build().unwrap();
    let still = Diffusion::new(&grid).sides(walls).build().unwrap();
    for (operator, (v, scale), preconditioner, (method, most)) in [
        (
            custom(0.3, 1e-200).non_symmetric(),
            (0.3, 1e-200),
            Preconditioner::None,
            (Method::Bicgstab, 150),
        ),
        (
            custom(0.3, 1.0).non_symmetric(),
            (0.3, 1.0),
            Preconditioner::Diagonal,
            (Method::Bicgstab, 150),
        ),
        (
            custom(0.3, 1.0).non_symmetric().preconditioned_by(&similar),
            (0.3, 1.0),
            Preconditioner::None,
            (Method::Bicgstab, 16),
        ),
        (
            custom(0.0, 1.0).preconditioned_by(&still),
            (0.0, 1.0),
            Preconditioner::None,
            (Method::Multigrid, 22),
        ),
    ] {
        let mut solver =
            Solver::new(&operator.build(&grid).unwrap(), &options(Method::Auto, preconditioner))
                .unwrap();
        let mut u = grid.zeros().unwrap();
        let report =
            solver.solve(&grid.upload(&b).unwrap(), &mut u, Stop::relative_to_rhs(1e-12)).unwrap();
        assert!(
            solver.method() == method
                && report.iterations <= most
                && report.error_estimate.is_none(),
            "{report:?}"
        );
        let taps = [
            (0, 0, 4.5),
            (-1, 0, -1.0 - v),
            (1, 0, v - 1.0),
            (0, -1, -1.0),
            (0, 1, -1.0),
            (-1, -1, -0.25),
            (1, 1, -0.25),
        ];
        let equation = |cell: usize| {
            let near =
                taps.map(|(x, y, weight)| (cell as i32 % 33 + x, cell as i32 / 33 + y, weight));
            let inside =
                near.into_iter().filter(|(x, y, _)| (0..33).contains(x) && (0..30).contains(y));
            (
                inside.map(|(x, y, weight)| ((x + 33 * y) as usize, scale * weight)).collect(),
                -b[cell],
            )
        };
        assert_close(
            &u.download().unwrap(),
            &solve_directly(&(0..b.len()).map(equation).collect::<Vec<_>>()),
            1e-9,
        );
    }
    assert_invalid(custom(0.3, 1.0).build(&grid), "declare it `non_symmetric`");
    let declared = custom(0.3, 1.0).non_symmetric().build(&grid).unwrap();
    assert_invalid(
        Solver::new(&declared, &options(Method::Cg, Preconditioner::None)),
        "cg needs a symmetric",
    );
    let closed = Diffusion::new(&grid).build().unwrap();
    assert_invalid(custom(0.0, 1.0).preconditioned_by(&closed).build(&grid), "is singular");
    let affine = CustomOperator::new("fn apply() -> Real { return at(0, 0) + 1.0; }");
    assert_invalid(affine.non_symmetric().build(&grid), "not linear");
}

/// A·r is at right angles to r for a skew matrix, and so ω vanishes however often it starts again.
#[test]
fn a_breakdown_that_lasts_is_an_error_and_keeps_the_guess() {
    let wgsl = "fn apply() -> Real { return select(-at(-1), at(1), cell.x % 2 == 0); }";
    let (grid, guess) = (Grid::new(&GPUS, [40]).unwrap(), [0.0; 40]);
    let operator = CustomOperator::new(wgsl).non_symmetric().build(&grid).unwrap();
    let b: Vec<_> = (0..40).map(|cell| f64::from(cell == 3)).collect();
    let (b, mut u) = (grid.upload(&b).unwrap(), grid.upload(&guess).unwrap());
    let stop = Stop::relative_to_rhs(1e-13).max_iterations(200);
    let outcome = Solver::new(&operator, &auto()).unwrap().solve(&b, &mut u, stop);
    assert!(matches!(outcome, Err(Error::NotConverged { .. })), "{outcome:?}");
    assert_eq!(u.download().unwrap(), guess);
}
