//! Two round dams break in a dry basin. It saves eight pictures of the depth.

mod picture;

use halocline::stencil::{Scheme, ShallowWater};
use halocline::{CellKernel, Gpus, Grid, Precision, copy};

const CELLS: [usize; 2] = [480, 300];
const SPACING: f64 = 0.1;

/// In metres.
const RESERVOIRS: &str = "
    fn reservoir(centre: vec2<Real>, radius: Real, depth: Real) -> Real {
        return select(0.0, depth, distance(position.xy, centre) < radius);
    }
    fn update() -> Real { return reservoir(vec2(13.0, 12.0), 7.0, 1.0) + reservoir(vec2(36.0, 19.0), 5.0, 0.8); }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let grid = Grid::new(&Gpus::all()?, CELLS)?.spacing([SPACING; 2]).precision(Precision::Single);
    let mut water = ShallowWater::new(Scheme::Kp07).dry_depth(1e-4).stencil()?.build(&grid)?;
    let mut start = grid.zeros()?;
    CellKernel::new(RESERVOIRS).build(&grid)?.run(&[], &mut [&mut start])?;
    copy(&start, water.view_mut("h")?)?;

    for frame in 0..8 {
        water.run_until(frame.into())?;
        water.check()?;
        let h = water.download("h")?;
        let volume = h.iter().sum::<f64>() * SPACING * SPACING;
        let name = format!("dam_break_{frame}.png");
        picture::save(&name, CELLS, |x, y| {
            colorous::BLUES.eval_continuous((h[x + CELLS[0] * y] / 0.6).sqrt())
        })?;
        println!("saved {name}: {} s, {} steps, {volume:.3} m³", water.time(), water.steps());
    }
    Ok(())
}
