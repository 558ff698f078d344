//! Numbers at the small end of single precision.

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::{
    Condition, Diffusion, DiffusionBuilder, Grid, Method, Precision, Preconditioner, Result, Sides,
    Solver, Stop,
};

use crate::GPUS;
use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::solvers::options;

fn line(cells: usize) -> Grid {
    Grid::new(&GPUS, [cells]).unwrap().precision(Precision::Single)
}

fn solved(builder: DiffusionBuilder<'_>, f: &[f64]) -> Result<Vec<f64>> {
    let operator = builder.build()?;
    let (b, mut u) = (operator.grid().upload(f)?, operator.grid().zeros()?);
    let mut solver = Solver::new(&operator, &options(Method::Cg, Preconditioner::Diagonal))?;
    solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-7))?;
    u.download()
}

#[test]
fn the_squared_spacing_need_not_be_in_range() {
    for (h, k) in [(3e21, 1e30), (2e22, 1e30), (1e30, 1e37), (1e-25, 1e-30)] {
        let grid = line(1).spacing([h]);
        let rod =
            Diffusion::new(&grid).conductivity(k).sides(Sides::all(Condition::Dirichlet(0.0)));
        assert_close(&solved(rod, &[1.0]).unwrap(), &[h * h / (4.0 * k)], 1e-6);
    }
}

#[test]
fn coefficients_that_would_vanish_are_refused_unless_they_do_not_matter() {
    let (grid, wide, f) = (line(4), line(4).spacing([1e10]), [1.0, 2.0, 3.0, 4.0]);
    let (held, gap) = (Sides::all(Condition::Dirichlet(0.0)), [1.0, 1e-50, 1.0, 1.0]);
    assert_invalid(
        Diffusion::new(&wide).conductivity(1e-30).sides(held).build(),
        "over squared spacing is too small",
    );
    assert_invalid(
        Diffusion::new(&grid).conductivity(&gap).sides(held).build(),
        "conductivity is too small",
    );
    assert_invalid(Diffusion::new(&grid).shift(1e-50).build(), "shift is too small");
    assert_close(
        &solved(Diffusion::new(&wide).conductivity(1e-30).shift(1.0), &f).unwrap(),
        &f,
        1e-6,
    );
    let tail = solved(Diffusion::new(&grid).shift(&gap), &[1.0, 0.0, 1.0, 1.0]);
    assert_close(&tail.unwrap(), &[1.0; 4], 1e-6);

    for (k, side) in [
        (1.0, Condition::Dirichlet(1e-50)),
        (1e-30, Condition::Dirichlet(1e-20)),
        (1.0, Condition::Neumann(1e-50)),
    ] {
        let rod = Diffusion::new(&grid).conductivity(k).shift(k).sides(Sides::all(side));
        assert_invalid(solved(rod, &[0.0; 4]), "rescale");
    }
}

/// The array is long enough for two threads to share the search.
#[test]
fn one_vanishing_conductivity_is_found_anywhere_in_a_long_array() {
    let grid = Grid::new(&GPUS, [1031, 1021]).unwrap().precision(Precision::Single);
    let held = Sides::all(Condition::Dirichlet(0.0));
    let mut k = vec![1.0; grid.cells()];
    for cell in [0, k.len() / 2, k.len() - 1] {
        k[cell] = 1e-50;
        assert_invalid(
            Diffusion::new(&grid).conductivity(&k).sides(held).build(),
            "conductivity is too small",
        );
        k[cell] = 1.0;
    }
    Diffusion::new(&grid).conductivity(&k).sides(held).build().unwrap();
}

#[test]
fn an_array_that_rounds_to_zeros_is_refused_and_replaces_nothing() {
    let mut field = line(4).upload(&[1.0, 1e-50, 0.0, 2.0]).unwrap();
    for values in [[1e-50; 4], [0.0, -1e-40, 0.0, 0.0], [2e-38, 1e-38, 1e-38, 1e-38]] {
        assert_invalid(field.write(&values), "single precision");
        assert_invalid(field.scatter(&values), "single precision");
    }
    assert_eq!(field.download().unwrap(), [1.0, 0.0, 0.0, 2.0]);
    assert_invalid(field.write_rows(|_, row| row.fill(1e-50)), "single precision");
    field.write(&[0.0; 4]).and_then(|()| field.write(&[1e-37; 4])).unwrap();

    let columns = Columns::new(&GPUS, 4, 1).unwrap().precision(Precision::Single);
    assert_invalid(
        Tridiagonal::new(&columns, Order::LevelFastest).unwrap().upload(&[1e-50; 4]),
        "single precision",
    );
}

/// The flux through the middle cells is under 1e-38, so a device may see no residual there.
#[test]
fn a_residual_that_underflows_is_not_taken_for_none() {
    let (grid, k) = (line(5), [1.0, 1e-25, 1.0, 1e-25, 1.0]);
    let sides =
        Sides::all(Condition::Dirichlet(0.0)).low(halocline::Axis::X, Condition::Dirichlet(1e-25));
    match solved(Diffusion::new(&grid).conductivity(&k).sides(sides), &[0.0; 5]) {
        Ok(u) => assert_close(&u, &[1e-25, 0.75e-25, 0.5e-25, 0.25e-25, 0.0], 1e-3),
        Err(error) => assert!(error.to_string().contains("underflow"), "{error}"),
    }
}
