//! Each fault ends in a typed error or a right answer. The unit tests have the device that drops work.

use std::time::Duration;

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::stencil::Scheme;
use halocline::transpose::Pencils;
use halocline::*;

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, needs};
use crate::solvers::{Case, WITH_MULTIGRID, options};
use crate::{GPUS, devices, noise, water};

const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

#[track_caller]
fn assert_device_failed<T: std::fmt::Debug>(outcome: Result<T>) {
    assert!(matches!(outcome, Err(Error::Device(_))), "{outcome:?}");
}

/// A new device: alone, as the first of two, and as the second.
fn with_a_doomed_device() -> [(Gpus, wgpu::Device); 3] {
    [0, 1, 2].map(|place| {
        let doomed = devices::open();
        let gpus = [Ok(doomed.clone()), doomed.and(&GPUS), GPUS.and(&doomed)];
        (gpus[place].clone().unwrap(), doomed.devices()[0].0.clone())
    })
}

#[test]
fn a_device_that_is_destroyed_in_mid_solve_is_an_error() {
    for (gpus, doomed) in with_a_doomed_device() {
        let (case, stop) =
            (Case::new(&gpus, [45, 38], Precision::Single, 3e3, 100.0), Stop::absolute(0.0));
        let mut solves =
            WITH_MULTIGRID.map(|method| (case.solver(method, Preconditioner::None), case.fields()));
        for (solver, (b, u)) in &mut solves {
            solver.start(b, u, stop).unwrap();
            (0..2).for_each(|_| _ = solver.advance_for(Duration::ZERO).unwrap());
        }
        doomed.destroy();
        for (solver, (b, u)) in &mut solves {
            let mut outcomes = std::iter::repeat_with(|| solver.advance()).take(100);
            assert_device_failed(
                outcomes.find(|it| !matches!(it, Ok(Status::Running(_)))).unwrap(),
            );
            assert_device_failed(solver.solve(b, u, stop));
            assert_device_failed(u.download());
            assert_device_failed(u.sum());
        }
        assert_device_failed(Diffusion::new(&case.grid).build());
        assert_device_failed(
            Solver::auto(&case.operator).and_then(|mut solver| case.solve(&mut solver, stop)),
        );
    }
    // The other device has come to no harm.
    let case = Case::easy([9, 7], Precision::Single);
    case.assert_solved_by(
        &mut case.solver(Method::Cg, Preconditioner::None),
        Stop::relative_to_rhs(1e-6),
        1e-4,
    );
}

#[test]
fn a_destroyed_device_fails_every_other_kind_of_work() {
    for (gpus, doomed) in with_a_doomed_device() {
        let (mut water, _) = water::basin(&gpus, Scheme::Hll, [2, 1]);
        let pencils = Pencils::<f32>::new(&gpus, [8, 6, 4]).build().unwrap();
        let (x, z) = (pencils.zeros(Axis::X).unwrap(), pencils.zeros(Axis::Z).unwrap());
        let mut transpose = pencils.transpose(&x, &z).unwrap();
        let mut systems =
            Tridiagonal::new(&Columns::new(&gpus, 4, 6).unwrap(), Order::LevelFastest).unwrap();
        systems.set_matrix(&[0.0; 24], &[1.0; 24], &[0.0; 24]).unwrap();
        water.run(2).and_then(|()| transpose.run()).unwrap();
        doomed.destroy();
        assert_device_failed(water.run(2));
        assert_device_failed(transpose.run().and_then(|()| z.gather()));
        assert_device_failed(z.gather());
        assert_device_failed(systems.factor());
        assert_device_failed(
            Grid::new(&gpus, [8, 8]).and_then(|grid| grid.upload(&[1.0; 64])?.download()),
        );
    }
}

#[test]
fn values_that_are_not_finite_are_errors_wherever_they_are() {
    for precision in first_or_all(1, [Precision::Single, Precision::Double]) {
        let (case, stop) = (Case::easy([9, 7], precision), Stop::relative_to_rhs(1e-6));
        let mut solvers = WITH_MULTIGRID.map(|method| case.solver(method, Preconditioner::None));
        for (bad, cell) in NOT_FINITE.into_iter().zip([0, 31, 62]) {
            let spoilt = |count: usize| {
                (0..count).map(|at| if at == cell % count { bad } else { 1.0 }).collect::<Vec<_>>()
            };
            let (cells, grid) = (spoilt(63), &case.grid);
            for solver in &mut solvers {
                let (b, mut u) = case.fields();
                let mut field = grid.upload(&cells).unwrap();
                for outcome in
                    [solver.solve(&field, &mut u, stop), solver.solve(&b, &mut field, stop)]
                {
                    assert!(matches!(outcome, Err(Error::NotFinite { .. })), "{bad}: {outcome:?}");
                }
                assert_invalid(solver.solve(&b, &mut u, Stop::absolute(bad)), "tolerance");
                case.assert_solved_by(solver, stop, 1e-4);
            }
            let (plain, field) = (Diffusion::new(grid).shift(1.0), grid.upload(&cells).unwrap());
            let (faces, stretched) =
                ([spoilt(70), vec![1.0; 72]], grid.clone().spacing([1.0, bad]));
            for builder in [
                plain.clone().conductivity(bad),
                plain.clone().conductivity(&cells),
                plain.clone().resistivity(&field),
                plain.clone().face_conductivity([&faces[0], &faces[1]]),
                plain.clone().shift(bad),
                plain.clone().shift(&cells),
                plain.clone().sides(Sides::all(Condition::Dirichlet(bad))),
                plain.clone().sides(Sides::all(Condition::Neumann(bad))),
                plain.clone().imbalance_tolerance(-bad.abs()),
                Diffusion::new(&stretched),
            ] {
                assert_invalid(builder.build(), &bad.abs().to_string());
            }
            let custom =
                CustomOperator::new("fn apply() -> Real { return mul(c(0, 0), at(0, 0)); }");
            assert_invalid(custom.clone().coefficient("c", &cells).build(grid), "finite");
            assert_invalid(custom.coefficient("c", 1.0).parameter("p", bad).build(grid), "finite");
            assert_invalid(GPUS.weighted(&[bad]), "positive numbers");
        }
    }
}

#[test]
fn an_operator_that_is_not_positive_definite_gives_an_error_or_the_answer() {
    // With a mass of 0 it is singular, and this right-hand side has no answer.
    let wgsl = "fn apply() -> Real {
        return (4.0 + params.mass) * at(0, 0) - at(-1, 0) - at(1, 0) - at(0, -1) - at(0, 1);
    }";
    for (precision, mass) in first_or_all(1, [Precision::Double, Precision::Single])
        .flat_map(|it| [0.0, -1e-3, -0.3, -2.9].map(|mass| (it, mass)))
    {
        let (grid, rhs) = (Grid::new(&GPUS, [12, 10]).unwrap().precision(precision), noise(1, 120));
        let builder =
            CustomOperator::new(wgsl).parameter("mass", mass).periodic(Axis::X).periodic(Axis::Y);
        let operator = builder.build(&grid).unwrap();
        for method in [Method::Cg, Method::Chebyshev, Method::Ppcg] {
            let (b, mut u) = (grid.upload(&rhs).unwrap(), grid.zeros().unwrap());
            let mut solver =
                Solver::new(&operator, &options(method, Preconditioner::None)).unwrap();
            match solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-5).max_iterations(2000)) {
                Err(Error::NotConverged { .. } | Error::NotFinite { .. }) => {}
                Err(error) => panic!("{error}"),
                Ok(report) => {
                    println!("{method} in {precision} with mass {mass}: {report:?}");
                    let u = u.download().unwrap();
                    let at =
                        |i: usize, x: usize, y: usize| u[(i + x) % 12 + (i / 12 + y) % 10 * 12];
                    let row = |i| {
                        (4.0 + mass) * u[i] - at(i, 1, 0) - at(i, 11, 0) - at(i, 0, 1) - at(i, 0, 9)
                    };
                    assert_close(&(0..120).map(row).collect::<Vec<_>>(), &rhs, 1e-2);
                }
            }
        }
    }
}

#[test]
fn fields_of_another_device_or_precision_are_refused() {
    let (case, stop) = (Case::easy([9, 7], Precision::Double), Stop::absolute(1.0));
    let mut solver = case.solver(Method::Cg, Preconditioner::None);
    for grid in [
        Grid::new(&devices::open(), [9, 7]).unwrap(),
        case.grid.clone().precision(Precision::Single),
    ] {
        let ((b, mut u), mut foreign) = (case.fields(), grid.zeros().unwrap());
        assert_invalid(solver.solve(&foreign, &mut u, stop), "another grid");
        assert_invalid(solver.solve(&b, &mut foreign, stop), "another grid");
        assert_invalid(
            solver.set_operator(&Diffusion::new(&grid).shift(1.0).build().unwrap()),
            "another grid",
        );
        assert_invalid(case.operator.apply(&b, &mut foreign), "another grid");
        assert_invalid(Diffusion::new(&case.grid).conductivity(&foreign).build(), "another grid");
        assert_invalid(Diffusion::new(&case.grid).shift(&foreign).build(), "another grid");
        assert_invalid(u.copy_from(&foreign), "another grid");
        assert_invalid(u.dot(&foreign), "another grid");
    }
    let adapter = devices::adapter();
    let [ours, theirs] =
        [(); 2].map(|()| devices::on(&adapter, wgpu::Features::empty(), wgpu::Limits::default()));
    let (grid, foreign) =
        (Grid::new(&ours, [9, 7]).unwrap(), devices::upload(&theirs, &[0.0; 256]));
    assert_device_failed(grid.zeros().unwrap().copy_to_buffer(&foreign));
    assert_device_failed(grid.zeros_in(&[&foreign]));
}

#[test]
fn threads_that_solve_on_one_device_get_the_bits_of_one_alone() {
    needs!(Threads);
    let (case, stop) = (Case::easy([45, 38], Precision::Double), Stop::relative_to_rhs(1e-12));
    let solve = |method| case.solve(&mut case.solver(method, Preconditioner::None), stop).unwrap();
    let alone = [Method::Cg, Method::Multigrid, Method::Ppcg].map(|method| (method, solve(method)));
    std::thread::scope(|scope| {
        for (method, expected) in &alone {
            assert_close(&expected.1, &case.answer(), 1e-10);
            scope.spawn(move || {
                (0..8).for_each(|_| assert!(solve(*method) == *expected, "{method}"))
            });
        }
    });
}
