//! Two round dams break in a dry basin. It saves eight pictures of the depth.

use halocline::stencil::{Scheme, ShallowWater};
use halocline::{Gpus, Grid, Precision};

const CELLS: [usize; 2] = [480, 300];
const SPACING: f64 = 0.1;
/// The centre, the radius and the depth, in metres.
const RESERVOIRS: [([f64; 2], f64, f64); 2] = [([13.0, 12.0], 7.0, 1.0), ([36.0, 19.0], 5.0, 0.8)];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let grid = Grid::new(&Gpus::all()?, CELLS)?.spacing([SPACING; 2]).precision(Precision::Single);
    let mut water = ShallowWater::new(Scheme::Kp07).dry_depth(1e-4).stencil()?.build(&grid)?;
    water.write_rows("h", |[first, y, _], row| {
        for (x, h) in (first..).zip(row) {
            let [x, y] = [x, y].map(|index| (index as f64 + 0.5) * SPACING);
            let holds =
                |&&([cx, cy], radius, _): &&([f64; 2], f64, f64)| (x - cx).hypot(y - cy) < radius;
            *h = RESERVOIRS.iter().find(holds).map_or(0.0, |&(_, _, depth)| depth);
        }
    })?;

    for frame in 0..8 {
        water.run_until(frame.into())?;
        water.check()?;
        let h = water.download("h")?;
        let volume = h.iter().sum::<f64>() * SPACING * SPACING;
        let name = format!("dam_break_{frame}.png");
        save(&name, &h)?;
        println!("saved {name}: {} s, {} steps, {volume:.3} m³", water.time(), water.steps());
    }
    Ok(())
}

fn save(name: &str, h: &[f64]) -> Result<(), Box<dyn std::error::Error>> {
    let colour = |h: &f64| colorous::BLUES.eval_continuous((h / 0.6).sqrt()).as_array();
    let pixels: Vec<_> = h.chunks(CELLS[0]).rev().flatten().flat_map(colour).collect();
    let file = std::fs::File::create(name)?;
    let mut encoder = png::Encoder::new(file, CELLS[0] as u32, CELLS[1] as u32);
    encoder.set_color(png::ColorType::Rgb);
    Ok(encoder.write_header()?.write_image_data(&pixels)?)
}
