//! Singular problems whose right-hand side balances only to rounding.

use halocline::{Axis, Diffusion, Error, Grid, Method, Precision, Preconditioner, Solver, Stop};

use crate::command::{Sandbox, assert_close, read_npy};
use crate::needs::first_or_all;
use crate::npz::{self, Npz, Style};
use crate::solve_cli::words;
use crate::solvers::options;
use crate::{GPUS, noise};

const N: usize = 24;

/// Of velocities on the faces across x and y.
fn divergence([vx, vy]: &[Vec<f64>; 2], round: impl Fn(f64) -> f64) -> Vec<f64> {
    let cell =
        |i: usize| round(round(vx[i + i / N + 1] - vx[i + i / N]) + round(vy[i + N] - vy[i]));
    (0..N * N).map(cell).collect()
}

#[test]
fn a_kept_solver_forgives_the_rounding_of_what_it_has_seen_and_no_more() {
    for precision in first_or_all(2, [Precision::Double, Precision::Single, Precision::Emulated]) {
        let round = |value: f64| {
            if precision == Precision::Single { f64::from(value as f32) } else { value }
        };
        let grid = Grid::new(&GPUS, [N, N]).unwrap().precision(precision);
        let solver_of = |operator: &Diffusion| {
            Solver::new(operator, &options(Method::Auto, Preconditioner::None)).unwrap()
        };
        let (closed, strict) = (
            Diffusion::new(&grid).build().unwrap(),
            Diffusion::new(&grid).imbalance_tolerance(1e-5).build().unwrap(),
        );
        let (mut kept, mut explicit) = (solver_of(&closed), solver_of(&strict));
        let solve = |solver: &mut Solver, f: &[f64]| {
            let mut p = grid.zeros()?;
            solver
                .solve(&grid.upload(f)?, &mut p, Stop::relative_to_rhs(1e-5))
                .map(|report| (report, p))
        };

        // Projecting again and again leaves a divergence of nothing but rounding.
        let is_inner =
            [|i: usize| !(i % (N + 1)).is_multiple_of(N), |i: usize| !(i / N).is_multiple_of(N)];
        let mut velocity = [0, 1].map(|axis| {
            let random = noise(axis as u64, N * (N + 1)).into_iter().enumerate();
            random
                .map(|(i, v)| if is_inner[axis](i) { round(v * v - 0.3) } else { 0.0 })
                .collect::<Vec<_>>()
        });
        solve(&mut explicit, &divergence(&velocity, round)).unwrap();
        for _ in 0..6 {
            let (_, p) = solve(&mut kept, &divergence(&velocity, round)).unwrap();
            for (v, axis) in velocity.iter_mut().zip([Axis::X, Axis::Y]) {
                v.iter_mut()
                    .zip(closed.fluxes(&p, axis).unwrap())
                    .for_each(|(v, flux)| *v = round(*v + flux));
            }
        }
        let (epsilon, left) = (precision.epsilon(), divergence(&velocity, round));
        assert!(left.iter().all(|f| f.abs() < 4.0 * epsilon));

        let offset = |mean: f64| left.iter().map(|f| f + mean).collect::<Vec<_>>();
        let mut resumed = solver_of(&closed);
        resumed.restore(
            &serde_json::from_str(&serde_json::to_string(&kept.state()).unwrap()).unwrap(),
        );
        kept.set_operator(&closed).unwrap();
        for solver in [&mut kept, &mut resumed] {
            assert_close(
                &[solve(solver, &offset(-8.0 * epsilon)).unwrap().0.dropped_mean],
                &[-8.0 * epsilon],
                0.01,
            );
        }
        for (solver, mean) in
            [(&mut kept, 100.0), (&mut explicit, 8.0), (&mut solver_of(&closed), 8.0)]
        {
            assert!(matches!(
                solve(solver, &offset(mean * epsilon)),
                Err(Error::Unbalanced { .. })
            ));
        }
    }
}

#[test]
fn the_command_judges_an_array_by_its_type_and_can_drop_any_mean() {
    let sandbox = Sandbox::new();
    let write = |mean: f64, single: bool| {
        let arrays = Npz::from([("rhs".into(), (vec![2], vec![mean + 1.0, mean - 1.0]))]);
        npz::write(&sandbox.path("in.npz"), &arrays, Style { single, ..Style::default() });
    };
    for (mean, single, options) in [(2e-6, true, ""), (5.0, false, "--imbalance drop")] {
        write(mean, false);
        sandbox.assert_fails(
            &words("solve in.npz --solver cg --save u.npy"),
            2,
            "--imbalance drop",
        );
        write(mean, single);
        let json =
            sandbox.json(&words(&format!("solve in.npz --solver cg --save u.npy {options}")), 0);
        assert_close(&[json["dropped_mean"].as_f64().unwrap()], &[mean], 0.05);
        assert_close(&read_npy(&sandbox.path("u.npy")).1, &[0.5, -0.5], 1e-6);
    }
}
