//! Backward Euler for a cooling cosine mode, beside the rate that the scheme should give it.

use std::f64::consts::PI;

use halocline::{CellKernel, Diffusion, Gpus, Grid, Solver, Stop};

const MODE: &str = "
    fn update() -> Real {
        let cosines = cos(3.141592653589793 * position.xy);
        return cosines.x * cosines.y;
    }";

fn main() -> halocline::Result<()> {
    let (n, dt, steps) = (128, 1e-3, 10);
    let h = 1.0 / n as f64;
    let grid = Grid::new(&Gpus::best()?, [n, n])?.spacing([h, h]);
    let (mut b, mut u) = (grid.zeros()?, grid.zeros()?);
    CellKernel::new(MODE).build(&grid)?.run(&[], &mut [&mut u])?;
    let start = u.max()?;

    // u/Δt − ∇²u = the u before, over Δt.
    let heat = Diffusion::new(&grid).shift(1.0 / dt).build()?;
    let mut solver = Solver::auto(&heat)?;
    for _ in 0..steps {
        b.copy_from(&u)?;
        b.scale(1.0 / dt)?;
        solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12))?;
    }

    let eigenvalue = 2.0 * (2.0 / h * (PI * h / 2.0).sin()).powi(2);
    let expected = (1.0 + dt * eigenvalue).powi(-steps);
    println!("the mode is down to {:.10}; expected {expected:.10}", u.max()? / start);
    Ok(())
}
