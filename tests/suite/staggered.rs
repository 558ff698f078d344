//! Diffusion with values on faces, and beside kernels.

use halocline::column::ColumnSolver;
use halocline::stencil::Stencil;
use halocline::{
    Axis, Boundary, CellKernel, Condition, Corners, CustomOperator, Diffusion, Field, Grid,
    HaloArray, HaloExchange, Sides, Solver, Stop,
};

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::general::rough;
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::{GPUS, TWO_GPUS};

#[test]
fn fields_of_faces_give_conductivities_and_take_fluxes() {
    let problem = rough(&[21, 12], &[[Neumann, Dirichlet], [Periodic; 2]], 0.2, 2).balanced();
    let grid = problem.grid(&TWO_GPUS).subdomains([2, 2]).unwrap();
    let on_faces = |axis: usize| {
        grid.faces(Axis::ALL[axis]).unwrap().upload(&problem.face_conductivity(axis)).unwrap()
    };
    let mut faces = [0, 1].map(on_faces);
    let builder = problem.builder(&grid).conductivity(9.0);
    let operator = builder
        .conductivity_along(Axis::X, &faces[0])
        .conductivity_along(Axis::Y, &faces[1])
        .build()
        .unwrap();
    let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.zeros().unwrap());
    let mut solver = Solver::auto(&operator).unwrap();

    // A kernel leaves ghosts of its own behind.
    let sum = CellKernel::new("fn update() -> Real { return u(1, 1) + u(-1, -1); }")
        .input("u", Boundary::Periodic);
    let (mut sum, mut unused) = (sum.build(&grid).unwrap(), grid.zeros().unwrap());
    let mut read = |field: &Field| sum.run(&[field], &mut [&mut unused]).unwrap();
    u.fill(3.0).unwrap();
    [&f, &u].into_iter().for_each(&mut read);
    solver.solve(&f, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
    assert_close(&u.download().unwrap(), &problem.answer(), 1e-9);
    read(&u);
    for (axis, fluxes) in faces.iter_mut().enumerate() {
        operator.face_fluxes(&u, Axis::ALL[axis], fluxes).unwrap();
        assert_close(
            &fluxes.download().unwrap(),
            &problem.fluxes(&u.download().unwrap(), axis),
            1e-11,
        );
    }
}

/// As the viscous step of a velocity is.
#[test]
fn a_grid_of_faces_can_have_an_operator_of_its_own() {
    let faces =
        Grid::new(&TWO_GPUS, [20, 12]).unwrap().subdomains([2, 2]).unwrap().faces(Axis::X).unwrap();
    let problem = rough(&[21, 12], &[[Neumann; 2], [Dirichlet, Neumann]], 0.0, 3);
    let faces = faces.spacing(&problem.spacing);
    let operator = problem.builder(&faces).build().unwrap();
    let (f, mut u) = (faces.upload(&problem.f).unwrap(), faces.zeros().unwrap());
    Solver::auto(&operator).unwrap().solve(&f, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
    assert_close(&u.download().unwrap(), &problem.answer(), 1e-9);
    for axis in 0..2 {
        assert_close(
            &operator.fluxes(&u, Axis::ALL[axis]).unwrap(),
            &problem.fluxes(&u.download().unwrap(), axis),
            1e-11,
        );
    }
}

#[test]
fn sides_that_would_miss_the_last_face_are_refused() {
    let faces = Grid::new(&GPUS, [3]).unwrap().reach(2).unwrap().faces(Axis::X).unwrap();
    let words = "half a cell beyond the grid's last face";
    for side in [Condition::Periodic, Condition::Dirichlet(0.0)] {
        assert_invalid(Diffusion::new(&faces).sides(Sides::all(side)).build(), words);
    }
    assert_invalid(
        CustomOperator::new("fn apply() -> Real { return at(0); }").periodic(Axis::X).build(&faces),
        words,
    );
    for side in [Boundary::Periodic, Boundary::Reflective, Boundary::FaceValue(0.0)] {
        assert_invalid(Stencil::new("").variable("u", side.into()).build(&faces), words);
        let array = HaloArray::new(&faces, [1]).unwrap();
        assert_invalid(HaloExchange::new(&[(&array, side.into())], Corners::Filled), words);
    }
    let kernel =
        CellKernel::new("fn update() -> Real { return u(-2); }").input("u", Boundary::Periodic);
    assert_invalid(kernel.build(&faces.subdomains([2]).unwrap()), "cut the grid before");
}

#[test]
fn a_ring_of_faces_has_its_first_one_twice() {
    let faces = Grid::new(&GPUS, [3]).unwrap().faces(Axis::X).unwrap();
    let [ties, diagonal, mut x] =
        [[-1.0; 4], [3.0; 4], [-2.0, 2.0, 6.0, f64::NAN]].map(|it| faces.upload(&it).unwrap());
    ColumnSolver::cyclic(&faces, Axis::X)
        .unwrap()
        .solve([&ties, &diagonal, &ties], &mut x)
        .unwrap();
    assert_close(&x.download().unwrap(), &[1.0, 2.0, 3.0, 1.0], 1e-15);
}

#[test]
fn a_bad_face_is_named() {
    let grid = Grid::new(&GPUS, [3, 2]).unwrap();
    let periodic = Sides::all(Condition::Periodic);
    for (face, value, words) in [
        (6, -1.0, "face (2, 1) across x is -1"),
        (7, f64::NAN, "face (3, 1) across x is NaN"),
        (3, 2.0, "that of the first face"),
    ] {
        let mut k = [1.0; 8];
        k[face] = value;
        let k = grid.faces(Axis::X).unwrap().upload(&k).unwrap();
        assert_invalid(
            Diffusion::new(&grid).conductivity_along(Axis::X, &k).sides(periodic).build(),
            words,
        );
        assert_invalid(
            Diffusion::new(&grid).conductivity_along(Axis::Y, &k).build(),
            "another grid",
        );
    }
}
