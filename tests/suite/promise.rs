//! The promise of docs/solvers.md: a solve that succeeds has a small error, whatever the problem and the method.

use halocline::{Cycle, Error, Method, Norm, Precision, Preconditioner, Report, Solver, Stop};

use crate::materials::material;
use crate::needs::{is_thorough, usual_or_thorough};
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::problem::Problem;
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS, noise};

/// The most random numbers that a case takes.
const ROLLS: usize = 100;

struct Dice<'a>(std::slice::Iter<'a, f64>);

impl Dice<'_> {
    fn share(&mut self) -> f64 {
        *self.0.next().unwrap()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.share() * choices.len() as f64) as usize]
    }

    /// The first choice, unless there is time for the others' shaders.
    fn vary<T: Copy>(&mut self, choices: &[T]) -> T {
        self.pick(&choices[..usual_or_thorough(1, choices.len())])
    }

    fn power(&mut self, least: f64, most: f64) -> f64 {
        10.0_f64.powf(least + (most - least) * self.share())
    }
}

fn draw_material(dice: &mut Dice<'_>) -> Problem {
    let (axes, most) = dice.vary(&[(2, 30.0), (2, 30.0), (2, 30.0), (1, 700.0), (3, 9.0)]);
    let extent: Vec<_> = (0..axes).map(|_| most - (0.95 * most * dice.share().powi(2))).collect();
    // Other widths have shaders of their own.
    let least = |axis: usize| if axis == 0 { most as usize / 2 + 2 } else { 1 };
    let extent: Vec<_> = (0..axes).map(|axis| (extent[axis] as usize).max(least(axis))).collect();
    let (contrast, kind) = (dice.power(-14.0, 14.0), (10.0 * dice.share()) as u32);
    let from_centre =
        |cell: &[usize]| cell.iter().zip(&extent).map(|(at, n)| at.abs_diff(n / 2)).max();
    material(&extent, Neumann, |cell, random| {
        let is_other = match kind {
            0 => false,
            1 => cell.iter().all(|at| at % 9 < 5),
            2 => cell.iter().all(|at| (2..7).contains(&(at % 8))),
            3 => cell[0] % 8 == 5,
            4 => from_centre(cell) == Some(extent[0].min(20) / 4),
            5 => random < 0.3,
            6 => return contrast.powf(random - 0.5),
            // Barriers and bodies with no jump, which the geometric cycle takes on.
            8 => return contrast.powf(0.55 * (0.4 * cell[0] as f64).sin().powi(4)),
            9 => return contrast.powf(0.25 * f64::from(cell.iter().any(|at| at % 7 == 3))),
            _ => return f64::from(random > 0.15) * if cell[0] % 7 < 3 { contrast } else { 1.0 },
        };
        if is_other { contrast } else { 1.0 }
    })
}

fn draw_problem(dice: &mut Dice<'_>, precision: Precision) -> Problem {
    let mut problem = draw_material(dice);
    let (cells, offset) = (problem.k.len(), dice.pick(&[0.0, 0.0, 300.0, 1e6]));
    let is_closed = dice.share() < 0.35;
    for ends in &mut problem.sides {
        let wraps = dice.vary(&[false, false, false, false, true]);
        for (kind, values) in ends {
            let is_held = !is_closed && dice.share() < 0.6;
            *kind = if wraps {
                Periodic
            } else if is_held {
                Dirichlet
            } else {
                Neumann
            };
            let flux = dice.pick(&[0.0, 0.0, 0.0, 0.3]);
            values.fill(if is_held { offset + dice.pick(&[0.0, 1.0]) } else { flux });
            // Otherwise f could cancel a flux in every cell, and leave a problem of nothing but rounding.
            values[0] *= if is_held { 1.0 } else { 1.5 };
        }
    }
    match dice.pick(&[0, 1, 2, 3]) {
        0 if !is_closed => problem.f.fill(0.0),
        1 => problem.f.fill(0.7),
        2 => (problem.f = vec![0.0; cells], (problem.f[0], problem.f[cells / 2]) = (0.1, -0.1)).0,
        _ => {}
    }
    problem.f.iter_mut().zip(&problem.k).for_each(|(f, &k)| *f *= f64::from(k > 0.0));
    problem.spacing.iter_mut().for_each(|h| *h = dice.pick(&[1.0, 1.0, 0.3, 7.0]));
    // A tiny shift tells most where f balances without it.
    if dice.share() < 0.6 {
        problem = problem.balanced();
    }
    match dice.pick(&[0, 0, 1, 1, 2]) {
        1 => problem.shift.fill(dice.power(-18.0, 2.0)),
        2 if is_thorough() => {
            let (penalty, cell) = (dice.power(2.0, 14.0), (dice.share() * cells as f64) as usize);
            (problem.shift[cell], problem.f[cell]) = (penalty, penalty * (offset + 2.0));
        }
        _ => {}
    }
    let range = if precision == Precision::Single { 8.0 } else { 60.0 };
    let (k_unit, u_unit) = (dice.power(-range, range), dice.power(-range, range));
    problem.k.iter_mut().chain(&mut problem.shift).for_each(|it| *it *= k_unit);
    problem.f.iter_mut().for_each(|f| *f *= k_unit * u_unit);
    for (kind, values) in problem.sides.iter_mut().flatten() {
        values
            .iter_mut()
            .for_each(|it| *it *= if *kind == Dirichlet { u_unit } else { k_unit * u_unit });
    }
    problem.balanced()
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Rule {
    Rhs,
    Initial,
    MethodsNorm,
    Error,
}

#[derive(Debug, Clone, Copy)]
struct Setting {
    precision: Precision,
    method: Method,
    preconditioner: Preconditioner,
    cycle: Cycle,
    rule: Rule,
    tolerance: f64,
    is_split: bool,
    /// The first guess is the answer, with noise of this many times its largest value, or with an offset.
    guess: Option<(f64, bool)>,
}

impl Setting {
    fn draw(dice: &mut Dice<'_>) -> Self {
        use {Method::*, Precision::*};
        let methods = [Multigrid, Cg, Multigrid, Cg, Jacobi, Chebyshev, Ppcg];
        let guess = Some((dice.power(-9.0, 9.0), dice.share() < 0.5));
        Self {
            precision: dice.vary(&[Double, Double, Double, Single, Single, Emulated]),
            method: dice.pick(&methods[..usual_or_thorough(2, methods.len())]),
            preconditioner: dice.vary(&[Preconditioner::Diagonal, Preconditioner::None]),
            cycle: dice.pick(&[Cycle::Auto, Cycle::Auto, Cycle::Geometric, Cycle::Algebraic]),
            rule: dice.pick(&[Rule::Rhs, Rule::Rhs, Rule::Initial, Rule::MethodsNorm, Rule::Error]),
            tolerance: if dice.share() < 0.1 { 0.0 } else { dice.power(-14.0, -1.0) },
            is_split: dice.vary(&[false, false, false, false, true]),
            guess: dice.pick(&[None, None, guess]),
        }
    }

    fn solve(&self, problem: &Problem, answer: &[f64]) -> halocline::Result<(Report, Vec<f64>)> {
        let split = &[2, 1, 1][..problem.extent.len()];
        let grid = match self.is_split {
            true => problem.grid(&TWO_GPUS).subdomains(split)?,
            false => problem.grid(&GPUS),
        };
        let grid = grid.precision(self.precision);
        let operator = problem.builder(&grid).imbalance_tolerance(1.0).build()?;
        let mut solver = Solver::new(
            &operator,
            &options(self.method, self.preconditioner).cycle(self.cycle).inner_steps(3),
        )?;
        let mut u = grid.zeros()?;
        if let Some((size, is_offset)) = self.guess {
            let size = size * largest(answer.iter().copied());
            let noise =
                noise(1, answer.len()).into_iter().map(|it| if is_offset { 1.0 } else { it });
            u.write(
                &answer.iter().zip(noise).map(|(u, noise)| u + size * noise).collect::<Vec<_>>(),
            )?;
        }
        let stop = match self.rule {
            Rule::Rhs => Stop::relative_to_rhs(self.tolerance),
            Rule::Initial => Stop::relative_to_initial(self.tolerance),
            Rule::MethodsNorm => Stop::relative_to_rhs(self.tolerance).norm(Norm::Method),
            Rule::Error => Stop::error(self.tolerance),
        };
        let report = solver.solve(&grid.upload(&problem.f)?, &mut u, stop.max_iterations(3000))?;
        Ok((report, u.download()?))
    }

    fn promised(&self, report: &Report) -> f64 {
        let gained = if self.rule == Rule::Initial {
            report.initial_residual / report.rhs_norm
        } else {
            1.0
        };
        let (t, estimate) = (self.tolerance * gained, report.error_estimate.unwrap());
        let promised = match (self.rule, self.method) {
            (Rule::Error, _) => t,
            (_, Method::Multigrid) => 100.0 * t,
            _ if t > 0.1 => 1e4 * t,
            _ => (1e4 * t).min(0.1),
        };
        let floor = if self.precision == Precision::Single { 1e-3 } else { 1e-8 };
        promised.max(floor).min(30.0 * estimate + 1e-12)
    }
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).max_by(f64::total_cmp).unwrap()
}

/// `HALOCLINE_TEST_SEEDS=FIRST..END` runs other cases.
#[test]
fn a_solve_that_succeeds_is_within_its_bound() {
    let seeds =
        std::env::var("HALOCLINE_TEST_SEEDS").map_or(0..usual_or_thorough(24, 150), |seeds| {
            let (first, end) = seeds.split_once("..").unwrap();
            first.parse().unwrap()..end.parse().unwrap()
        });
    let (mut broken, mut failed) = (Vec::new(), Vec::new());
    let stream = noise(5, ROLLS * seeds.end);
    for seed in seeds.clone() {
        let mut dice = Dice(stream[ROLLS * seed..][..ROLLS].iter());
        let setting = Setting::draw(&mut dice);
        let problem = draw_problem(&mut dice, setting.precision);
        let answer = problem.answer();
        let spread = |values: &[f64]| {
            let least = values.iter().filter(|&&it| it > 0.0).fold(f64::MAX, |a, &b| a.min(b));
            (least, largest(values.iter().copied()))
        };
        let (extent, k, shift) = (&problem.extent, spread(&problem.k), spread(&problem.shift));
        let case = format!(
            "seed {seed}: {setting:?} on {extent:?}, k {:.0e} to {:.0e}, s to {:.0e}",
            k.0, k.1, shift.1
        );
        eprint!("{case}: ");
        match setting.solve(&problem, &answer) {
            Ok((report, u)) => {
                let error = largest(u.iter().zip(&answer).map(|(u, exact)| u - exact));
                let size = largest(u.iter().copied());
                let (error, promised) = (error / size, setting.promised(&report));
                // An answer of zeros is all that a rule which asks for nothing need give.
                let asks_nothing =
                    size == 0.0 && report.error_estimate >= Some(1.0) && promised >= 1.0;
                let is_kept = error <= promised || u == answer || asks_nothing;
                println!(
                    "{}, error {error:.1e} of {promised:.1e}, {report:?}",
                    if is_kept { "kept" } else { "BROKEN" }
                );
                broken.extend((!is_kept).then_some(seed));
            }
            Err(
                error @ (Error::NotConverged { .. } | Error::NotFinite { .. } | Error::Invalid(_)),
            ) => {
                println!("failed, {error}");
                let is_capable =
                    setting.method == Method::Multigrid && setting.cycle != Cycle::Geometric;
                failed
                    .extend((is_capable && setting.precision != Precision::Single).then_some(seed));
            }
            Err(error) => panic!("{error}"),
        }
    }
    assert!(broken.is_empty(), "the promise is broken for {broken:?}");
    assert!(
        failed.len() <= seeds.count().div_ceil(50),
        "multigrid in doubles failed on {failed:?}"
    );
}
