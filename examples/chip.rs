//! A processor on its package, with a heat sink above it and a copper post below that is held at 40 °C.
//!
//! The layers' cells are 2 to 400 µm thick. Silicon conducts worse as it warms, so a Picard loop solves again with the
//! conductivity of the last answer. No array leaves the device until the picture is drawn.

mod picture;

use halocline::{
    Axis, Boundary, CellKernel, Condition, Diffusion, Field, Flow, Gpus, Grid, Result, Sides,
    Solver, Stop,
};

/// From the bottom: the cells, their thickness in µm, and k in W/(m·K). The die's k is that at 300 K.
const LAYERS: [(usize, f64, f64); 6] = [
    (3, 400.0, 15.0),  // substrate
    (2, 40.0, 2.0),    // bumps and underfill
    (2, 2.0, 148.0),   // transistors
    (4, 100.0, 148.0), // die
    (2, 12.0, 4.0),    // paste
    (3, 400.0, 390.0), // lid
];
const SIDE: f64 = 0.02;
/// Where the cores are in the unit square, and their watts. Each is a fifth of the side wide.
const CORES: [(f64, f64, f64); 4] =
    [(0.2, 0.2, 40.0), (0.2, 0.6, 15.0), (0.6, 0.6, 30.0), (0.6, 0.2, 5.0)];
const SINK: Condition = Condition::Robin { transfer: 8000.0, ambient: 298.0 };
const AIR: Condition = Condition::Robin { transfer: 25.0, ambient: 298.0 };

const CONDUCTIVITY: &str = "fn update() -> Real {
    let k = cold(0, 0, 0);
    return select(k, k * pow(300.0 / u(0, 0, 0), 1.3), k == 148.0);
}";

pub struct Chip {
    pub temperature: Field,
    pub source: Field,
    cold_k: Field,
    post: Field,
}

impl Chip {
    /// A chip of `across` cells along x and y, and `refined` times those of `LAYERS` along z.
    pub fn new(gpus: &Gpus, across: usize, refined: usize) -> Result<Self> {
        let layers: Vec<_> =
            (0..LAYERS.len()).flat_map(|at| vec![at; refined * LAYERS[at].0]).collect();
        let dz: Vec<_> = layers.iter().map(|&at| 1e-6 * LAYERS[at].1 / refined as f64).collect();
        let h = SIDE / across as f64;
        let grid =
            Grid::new(gpus, [across, across, dz.len()])?.spacing([h; 3]).widths(Axis::Z, dz)?;
        let field = |value: &dyn Fn(f64, f64, usize) -> f64| {
            let (mut field, at) =
                (grid.zeros()?, |cell: usize| (cell as f64 + 0.5) / across as f64);
            field.write_rows(|[first, y, z], row| {
                (first..).zip(row).for_each(|(x, cell)| *cell = value(at(x), at(y), layers[z]));
            })?;
            Result::Ok(field)
        };
        let watts = |x: f64, y: f64| -> f64 {
            let covers = |from: f64, at: f64| (from..from + 0.2).contains(&at);
            CORES
                .iter()
                .filter(|core| covers(core.0, x) && covers(core.1, y))
                .map(|core| core.2)
                .sum()
        };
        let core_volume = (0.2 * SIDE).powi(2) * 4e-6;
        Ok(Self {
            temperature: field(&|_, _, _| 300.0)?,
            source: field(&|x, y, layer| if layer == 2 { watts(x, y) / core_volume } else { 0.0 })?,
            cold_k: field(&|_, _, layer| LAYERS[layer].2)?,
            post: field(&|x, y, layer| f64::from(layer == 0 && (x - 0.5).hypot(y - 0.5) < 0.15))?,
        })
    }

    /// Repeats until no cell changes by a microkelvin. Returns the rounds, and where the heat goes.
    pub fn settle(&mut self) -> Result<(usize, Flow)> {
        let grid = self.temperature.grid().clone();
        let conductivity = CellKernel::new(CONDUCTIVITY).input("cold", Boundary::Neumann);
        let mut conductivity = conductivity.input("u", Boundary::Neumann).build(&grid)?;
        let operator = |k: &Field| {
            let sides = Sides::all(AIR).high(Axis::Z, SINK);
            Diffusion::new(&grid).conductivity(k).sides(sides).held(&self.post, 313.0).build()
        };
        let (mut k, mut change) = (grid.zeros()?, grid.zeros()?);
        let mut solver = Solver::auto(&operator(&self.cold_k)?)?;
        for round in 1.. {
            conductivity.run(&[&self.cold_k, &self.temperature], &mut [&mut k])?;
            let heat = operator(&k)?;
            solver.set_operator(&heat)?;
            change.copy_from(&self.temperature)?;
            solver.solve(&self.source, &mut self.temperature, Stop::error(1e-9))?;
            change.axpy(-1.0, &self.temperature)?;
            if change.norm_max()? < 1e-6 {
                return Ok((round, heat.flow(&self.temperature)?));
            }
        }
        unreachable!("the rounds have no end")
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    const ACROSS: usize = 80;
    let mut chip = Chip::new(&Gpus::best()?, ACROSS, 1)?;
    let (rounds, flow) = chip.settle()?;
    let (coolest, hottest) = (chip.temperature.min()?, chip.temperature.max()?);
    println!("after {rounds} rounds the hottest cell has {:.1} °C", hottest - 273.15);
    println!(
        "of {:.3} W, {:.3} go to the heat sink and {:.3} to the post, and {:.3} leave in all",
        chip.source.integral()?,
        flow.high(Axis::Z),
        flow.held,
        flow.total()
    );
    // The transistors from above, over a cut through two cores that is drawn twice as tall.
    let (u, edges) = (chip.temperature.download()?, chip.temperature.grid().edges(Axis::Z));
    let (scale, cut) = (6, 150);
    picture::save("chip.png", [scale * ACROSS, scale * ACROSS + cut + 8], |x, y| {
        let height = edges[edges.len() - 1] * y as f64 / cut as f64;
        let (row, level) = match y.checked_sub(cut + 8) {
            Some(y) => (y / scale, LAYERS[0].0 + LAYERS[1].0),
            None if y < cut => (3 * ACROSS / 10, edges.partition_point(|&edge| edge <= height) - 1),
            None => return colorous::GREYS.eval_continuous(0.0),
        };
        let value = u[x / scale + ACROSS * (row + ACROSS * level)];
        colorous::INFERNO.eval_continuous((value - coolest) / (hottest - coolest))
    })?;
    println!("saved chip.png");
    Ok(())
}
