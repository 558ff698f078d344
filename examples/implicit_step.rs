//! Backward Euler for a cooling cosine mode, beside the rate that the scheme should give it.

use std::f64::consts::PI;

use halocline::{Diffusion, Gpus, Grid, Solver, Stop};

fn main() -> halocline::Result<()> {
    let (n, dt, steps) = (128, 1e-3, 10);
    let h = 1.0 / n as f64;
    let mode = |i: usize| (PI * (i as f64 + 0.5) * h).cos();
    let start: Vec<f64> = (0..n * n).map(|i| mode(i % n) * mode(i / n)).collect();

    let gpus = Gpus::best()?;
    let grid = Grid::new(&gpus, [n, n])?.spacing([h, h]);
    // u − Δt·∇²u = the u before.
    let heat = Diffusion::new(&grid).conductivity(dt).shift(1.0).build()?;
    let mut solver = Solver::auto(&heat)?;
    let (mut before, mut u) = (grid.zeros()?, grid.upload(&start)?);
    for _ in 0..steps {
        before.copy_from(&u)?;
        solver.solve(&before, &mut u, Stop::relative_to_rhs(1e-12))?;
    }

    let eigenvalue = 2.0 * (2.0 / h * (PI * h / 2.0).sin()).powi(2);
    let expected = (1.0 + dt * eigenvalue).powi(-steps);
    println!("the mode is down to {:.10}; expected {expected:.10}", u.download()?[0] / start[0]);
    Ok(())
}
