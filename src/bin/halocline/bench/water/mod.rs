//! The shallow-water benchmark: KP07 on a round dam break. `benches/exchange.rs` includes this file.

mod twin;

use halocline::stencil::{Edge, Scheme, ShallowWater, Simulator};
use halocline::{Grid, Precision, Result, Sides, Tuner};

use twin::Twin;

const VARIABLES: [&str; 3] = ["h", "hu", "hv"];

pub struct DamBreak {
    pub simulator: Simulator,
    cells: [usize; 2],
}

impl DamBreak {
    /// Every cell is wet and in motion, so that no branch is spared. The grid's spacing must be 1.
    pub fn new(grid: &Grid, tuner: Tuner) -> Result<Self> {
        let stencil = ShallowWater::new(Scheme::Kp07).stencil()?;
        let mut simulator = stencil.tuner(tuner).expected_steps(u64::MAX).build(grid)?;
        let [nx, ny, _] = grid.extent();
        simulator.write_rows("h", |[first, y, _], row| {
            for (x, h) in (first..).zip(row) {
                let radius = (x as f64 / nx as f64 - 0.5).hypot(y as f64 / ny as f64 - 0.5);
                let ripple = 0.1 * (0.05 * x as f64).sin() * (0.07 * y as f64).cos();
                *h = ripple + if radius < 0.25 { 2.0 } else { 1.0 };
            }
        })?;
        Ok(Self { simulator, cells: [nx, ny] })
    }

    /// Whether the state is healthy, and one more step and its dt are the CPU's in every cell. Only rank 0 compares.
    pub fn steps_rightly(&mut self, precision: Precision) -> Result<bool> {
        self.simulator.check()?;
        let (cells, edges) = (self.cells, Sides::all(Edge::Wall));
        let twin = Twin { scheme: Scheme::Kp07, cells, spacing: [1.0; 2], edges };
        let (before, dt) = (self.state()?, self.simulator.dt_limit()?);
        self.simulator.step(dt)?;
        let (Some(before), Some(after)) = (before, self.state()?) else { return Ok(true) };
        let is_close = |a: f64, b: f64| (a - b).abs() <= 256.0 * precision.epsilon();
        let expected = twin.step(&before, dt).into_iter().flatten();
        Ok(is_close(twin.dt(&before) / dt, 1.0)
            && after.into_iter().flatten().zip(expected).all(|(a, b)| is_close(a, b)))
    }

    fn state(&self) -> Result<Option<Vec<[f64; 3]>>> {
        let [h, hu, hv] = VARIABLES.map(|name| self.simulator.gather(name));
        let (Some(h), Some(hu), Some(hv)) = (h?, hu?, hv?) else { return Ok(None) };
        Ok(Some(h.into_iter().zip(hu).zip(hv).map(|((h, hu), hv)| [h, hu, hv]).collect()))
    }
}
