//! Smoke from a chimney, in a wind that grows with height and carries a standing wave.
//!
//! The cells are finest at the ground, which takes some of the smoke up. The steady plume is one solve.

mod picture;

use std::f64::consts::TAU;

use halocline::{
    Axis, Condition, Diffusion, Field, Flow, Gpus, Grid, Report, Result, Sides, Solver, Stop,
};

/// In metres.
const LENGTH: f64 = 2000.0;
const HEIGHT: f64 = 500.0;
const CHIMNEY: [f64; 2] = [150.0, 90.0];

/// The air that passes below a point, in m²/s. A wind that is made of its differences has no divergence.
fn stream(x: f64, y: f64) -> f64 {
    let wave = 250.0 * (TAU * x / 700.0).sin() * (TAU / 2.0 * y / HEIGHT).sin().powi(2);
    3.0 * y * (1.0 + y / 10.0).powf(0.2) - wave
}

/// The concentration for a source of 1 a second, how it was found, and where the smoke goes.
pub fn plume(gpus: &Gpus, [nx, ny]: [usize; 2]) -> Result<(Field, Report, Flow)> {
    let level = |face: usize| HEIGHT * (3.0 * face as f64 / ny as f64).sinh() / 3.0_f64.sinh();
    let (dx, dy): (_, Vec<_>) =
        (LENGTH / nx as f64, (0..ny).map(|y| level(y + 1) - level(y)).collect());
    let grid = Grid::new(gpus, [nx, ny])?.spacing([dx, 1.0]).widths(Axis::Y, &dy)?;
    let [xs, ys] = [Axis::X, Axis::Y].map(|axis| grid.edges(axis));
    let table = |[columns, rows]: [usize; 2], value: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
        (0..columns * rows).map(|i| value(i % columns, i / columns)).collect()
    };
    let vx = table([nx + 1, ny], &|x, y| (stream(xs[x], ys[y + 1]) - stream(xs[x], ys[y])) / dy[y]);
    let vy = table([nx, ny + 1], &|x, y| (stream(xs[x], ys[y]) - stream(xs[x + 1], ys[y])) / dx);
    // Eddies mix better as they grow with height.
    let k = table([nx, ny], &|_, y| 0.3 + 0.02 * ys[y]);
    let mut source = grid.upload(&table([nx, ny], &|x, y| {
        (-((xs[x] - CHIMNEY[0]).hypot(ys[y] - CHIMNEY[1]) / 10.0).powi(2)).exp()
    }))?;
    source.scale(source.integral()?.recip())?;

    let sides = Sides::all(Condition::Neumann(0.0))
        .low(Axis::X, Condition::Dirichlet(0.0))
        .low(Axis::Y, Condition::Robin { transfer: 0.05, ambient: 0.0 });
    let air = Diffusion::new(&grid).conductivity(&k).sides(sides);
    let air = air.velocity(Axis::X, &vx).velocity(Axis::Y, &vy).build()?;
    let mut smoke = grid.zeros()?;
    let report = Solver::auto(&air)?.solve(&source, &mut smoke, Stop::relative_to_rhs(1e-10))?;
    let flow = air.flow(&smoke)?;
    Ok((smoke, report, flow))
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let [nx, ny] = [800, 200];
    let (smoke, report, flow) = plume(&Gpus::best()?, [nx, ny])?;
    println!(
        "after {} iterations, {:.2} % of the smoke settles and {:.2} % blows away",
        report.iterations,
        100.0 * flow.low(Axis::Y),
        100.0 * flow.high(Axis::X)
    );
    let (u, most, edges) = (smoke.download()?, smoke.max()?, smoke.grid().edges(Axis::Y));
    picture::save("plume.png", [nx, ny], |x, y| {
        let row = edges.partition_point(|&edge| edge <= HEIGHT * y as f64 / ny as f64) - 1;
        colorous::MAGMA.eval_continuous((u[x + nx * row] / most).max(0.0).sqrt())
    })?;
    println!("saved plume.png");
    Ok(())
}
