//! Steady Darcy flow through a cube of layered rock with solid grains, and its effective permeability.

use halocline::{Axis, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop};

const N: usize = 64;
const H: f64 = 1.0 / N as f64;

/// Wavy beds that differ by a factor of 400. The grains let nothing through.
fn permeability([x, y, z]: [f64; 3]) -> f64 {
    let grain = (23.0 * x + 2.0 * z).sin() + (19.0 * y + 3.0 * x).sin() + (21.0 * z + y).sin();
    let bed = (17.0 * (z + 0.4 * x) + 2.0 * (7.0 * y).sin()).sin();
    if grain > 1.3 { 0.0 } else { (3.0 * bed).exp() }
}

fn main() -> halocline::Result<()> {
    let centre = |i: usize| [i % N, i / N % N, i / N / N].map(|index| (index as f64 + 0.5) * H);
    let k: Vec<_> = (0..N * N * N).map(|i| permeability(centre(i))).collect();

    // The pressure falls by 1 along x, and the other sides are sealed.
    let sides = Sides::all(Condition::Neumann(0.0))
        .low(Axis::X, Condition::Dirichlet(1.0))
        .high(Axis::X, Condition::Dirichlet(0.0));
    let grid = Grid::new(&Gpus::all()?, [N; 3])?.spacing([H; 3]);
    let darcy = Diffusion::new(&grid).conductivity(&k).sides(sides).build()?;
    let (no_wells, mut pressure) = (grid.zeros()?, grid.zeros()?);
    let mut solver = Solver::auto(&darcy)?;
    let report = solver.solve(&no_wells, &mut pressure, Stop::relative_to_rhs(1e-10))?;

    // The fluid moves against k·∂p/∂x. Each row has N + 1 faces.
    let fluxes = darcy.fluxes(&pressure, Axis::X)?;
    let [inflow, outflow] =
        [0, N].map(|face| fluxes.chunks(N + 1).map(|row| -row[face] * H * H).sum::<f64>());
    let mean = k.iter().sum::<f64>() / k.len() as f64;
    println!("after {} iterations, {inflow:.8} flows in and {outflow:.8} out", report.iterations);
    println!("the effective permeability is {:.0} % of the cells' mean", 100.0 * outflow / mean);
    Ok(())
}
