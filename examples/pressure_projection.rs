//! Makes a uniform stream free of divergence round a cylinder, as a step of an incompressible solver does.
//!
//! Velocities lie on faces. With −∇²p = −∇·v in the fluid, v − ∇p has no divergence.

use halocline::Axis::{X, Y};
use halocline::{Boundary, CellKernel, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop};

/// k = 0 makes a wall.
const FLUID: &str =
    "fn update() -> Real { return Real(distance(position.xy, vec2(0.7, 0.5)) > 0.1); }";
const STREAM: &str = "fn update() -> Real { return fluid(-1, 0) * fluid(0, 0); }";
const CONVERGENCE: &str = "
    fn update() -> Real { return (u(0, 0) - u(1, 0)) / spacing.x + (v(0, 0) - v(0, 1)) / spacing.y; }";

fn main() -> halocline::Result<()> {
    let grid = Grid::new(&Gpus::best()?, [512, 256])?.spacing([1.0 / 256.0; 2]);
    let (x_faces, y_faces, open) = (grid.faces(X)?, grid.faces(Y)?, Boundary::Neumann);
    let (mut fluid, mut u, mut v) = (grid.zeros()?, x_faces.zeros()?, y_faces.zeros()?);
    CellKernel::new(FLUID).build(&grid)?.run(&[], &mut [&mut fluid])?;
    let stream = CellKernel::new(STREAM).input("fluid", open).output_on("u", &x_faces);
    stream.build(&grid)?.run(&[&fluid], &mut [&mut u])?;

    let convergence =
        CellKernel::new(CONVERGENCE).input_on("u", &x_faces, open).input_on("v", &y_faces, open);
    let (mut convergence, mut rhs, mut pressure) =
        (convergence.build(&grid)?, grid.zeros()?, grid.zeros()?);
    convergence.run(&[&u, &v], &mut [&mut rhs])?;
    let before = rhs.norm_max()?;

    // The stream leaves at x-high, and the other sides keep their velocity.
    let sides = Sides::all(Condition::Neumann(0.0)).high(X, Condition::Dirichlet(0.0));
    let poisson = Diffusion::new(&grid).conductivity(&fluid).sides(sides).build()?;
    let report =
        Solver::auto(&poisson)?.solve(&rhs, &mut pressure, Stop::relative_to_rhs(1e-10))?;
    for (velocity, axis) in [(&mut u, X), (&mut v, Y)] {
        let mut gradient = velocity.grid().zeros()?;
        poisson.face_fluxes(&pressure, axis, &mut gradient)?;
        velocity.axpy(-1.0, &gradient)?;
    }

    convergence.run(&[&u, &v], &mut [&mut rhs])?;
    let (iterations, after) = (report.iterations, rhs.norm_max()?);
    println!("{iterations} iterations took the divergence from {before} to {after:.1e}");
    println!("a stream of 1 passes the cylinder at up to {:.2}", u.max()?);
    Ok(())
}
