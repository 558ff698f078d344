//! Steady Darcy flow through a cube of layered rock with solid grains, and its effective permeability.

use halocline::{Axis, CellKernel, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop, copy};

const N: usize = 64;
const H: f64 = 1.0 / N as f64;

/// Wavy beds that differ by a factor of 400. The grains let nothing through.
const PERMEABILITY: &str = "
    fn update() -> Real {
        let grains = sin(vec3(23.0, 19.0, 21.0) * position + vec3(2.0, 3.0, 1.0) * position.zxy);
        let bed = sin(17.0 * (position.z + 0.4 * position.x) + 2.0 * sin(7.0 * position.y));
        return select(exp(3.0 * bed), 0.0, grains.x + grains.y + grains.z > 1.3);
    }";

fn main() -> halocline::Result<()> {
    let gpus = Gpus::all()?;
    let grid = Grid::new(&gpus, [N; 3])?.spacing([H; 3]);
    let (mut k, no_wells, mut pressure) = (grid.zeros()?, grid.zeros()?, grid.zeros()?);
    CellKernel::new(PERMEABILITY).build(&grid)?.run(&[], &mut [&mut k])?;

    // The pressure falls by 1 along x, and the other sides are sealed.
    let sides = Sides::all(Condition::Neumann(0.0))
        .low(Axis::X, Condition::Dirichlet(1.0))
        .high(Axis::X, Condition::Dirichlet(0.0));
    let darcy = Diffusion::new(&grid).conductivity(&k).sides(sides).build()?;
    let mut solver = Solver::auto(&darcy)?;
    let report = solver.solve(&no_wells, &mut pressure, Stop::relative_to_rhs(1e-10))?;

    // The fluid moves against k·∂p/∂x.
    let (mut fluxes, mut side) =
        (grid.faces(Axis::X)?.zeros()?, Grid::new(&gpus, [1, N, N])?.zeros()?);
    darcy.face_fluxes(&pressure, Axis::X, &mut fluxes)?;
    let mut flow_through = |face: usize| {
        copy(fluxes.view().slice(Axis::X, face..face + 1)?, &mut side)?;
        side.sum().map(|sum| -sum * H * H)
    };
    let (inflow, outflow) = (flow_through(0)?, flow_through(N)?);
    let mean = k.sum()? / grid.cells() as f64;
    println!("after {} iterations, {inflow:.8} flows in and {outflow:.8} out", report.iterations);
    println!("the effective permeability is {:.0} % of the cells' mean", 100.0 * outflow / mean);
    Ok(())
}
