//! Makes a uniform stream free of divergence round a cylinder, as a step of an incompressible solver does.
//!
//! Velocities lie on faces. With −∇²p = −∇·v in the fluid, v − ∇p has no divergence.

use halocline::{Axis, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop};

const NX: usize = 512;
const NY: usize = 256;
const H: f64 = 1.0 / NY as f64;

fn is_fluid(x: usize, y: usize) -> bool {
    ((x as f64 + 0.5) * H - 0.7).hypot((y as f64 + 0.5) * H - 0.5) > 0.1
}

/// Faces are in the order of cells, with one more along their own axis.
fn divergence(vx: &[f64], vy: &[f64]) -> Vec<f64> {
    let in_cell = |i: usize| (vx[i + i / NX + 1] - vx[i + i / NX] + vy[i + NX] - vy[i]) / H;
    (0..NX * NY).map(in_cell).collect()
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| most.max(value.abs()))
}

fn main() -> halocline::Result<()> {
    // k = 0 makes a wall. The stream leaves at x-high, and the other sides keep their velocity.
    let k: Vec<_> = (0..NX * NY).map(|i| f64::from(is_fluid(i % NX, i / NX))).collect();
    let sides = Sides::all(Condition::Neumann(0.0)).high(Axis::X, Condition::Dirichlet(0.0));
    let grid = Grid::new(&Gpus::best()?, [NX, NY])?.spacing([H; 2]);
    let poisson = Diffusion::new(&grid).conductivity(&k).sides(sides).build()?;

    let is_open = |x: usize, y| is_fluid(x.saturating_sub(1), y) && is_fluid(x, y);
    let stream = (0..(NX + 1) * NY).map(|i| f64::from(is_open(i % (NX + 1), i / (NX + 1))));
    let (mut vx, mut vy) = (stream.collect::<Vec<_>>(), vec![0.0; NX * (NY + 1)]);
    let sinks: Vec<_> = divergence(&vx, &vy).iter().map(|d| -d).collect();

    let (rhs, mut pressure) = (grid.upload(&sinks)?, grid.zeros()?);
    let report =
        Solver::auto(&poisson)?.solve(&rhs, &mut pressure, Stop::relative_to_rhs(1e-10))?;
    for (velocity, axis) in [(&mut vx, Axis::X), (&mut vy, Axis::Y)] {
        let gradient = poisson.fluxes(&pressure, axis)?;
        velocity.iter_mut().zip(gradient).for_each(|(v, gradient)| *v -= gradient);
    }

    let (before, after) = (largest(&sinks), largest(&divergence(&vx, &vy)));
    println!("{} iterations took the divergence from {before} to {after:.1e}", report.iterations);
    let outflow: f64 = vx.iter().skip(NX).step_by(NX + 1).map(|v| v * H).sum();
    println!("1 flows in and {outflow:.9} out, at speeds of up to {:.2}", largest(&vx));
    Ok(())
}
